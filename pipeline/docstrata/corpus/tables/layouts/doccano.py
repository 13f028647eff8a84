"""doccano's JSON: a list of labels, or in early versions a list of who gave which label."""

from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.votes import Ballot, Verdict, as_ballot, majority, objects
from docstrata.corpus.tables.records import Record, Records, as_text

_TOOL_FIELDS = ("id", "Comments", "annotation_approver", "annotations")


def read(content: Content[Record]) -> Records | None:
    """Give each document its labels in one column, if the table is doccano's."""
    table = content.table
    has_comments = any(isinstance(cells.get("Comments"), list) for _, cells in content.sample)
    if "id" not in table.columns or not (has_comments or "annotation_approver" in table.columns):
        return None
    column = next((name for name in ("labels", "cats") if name in table.columns), "label")
    if "annotations" not in table.columns and column not in table.columns:
        return None

    # A document that nobody has opened is exported with an empty list, which so becomes no label.
    rows = ((number, cells | {column: cells.get(column) or _vote(cells)}) for number, cells in content.items)
    columns = list(dict.fromkeys([*table.columns, column]))
    return replace(
        table, columns=columns, rows=rows, layout="doccano", answers=[column], bookkeeping=_TOOL_FIELDS
    )


def _vote(cells: dict[str, Any]) -> Verdict:
    ballots: dict[str, Ballot] = {}  # by annotator
    for annotation in objects(cells.get("annotations")):
        if "start_offset" not in annotation:  # one with an offset is about a span
            ballot = ballots.setdefault(as_text(annotation.get("user")), [])
            ballot.extend(as_ballot(annotation.get("label")))
    return majority(list(ballots.values()))
