"""doccano's JSON: a list of labels, or in early versions a list of who gave which label."""

from collections.abc import Iterator
from dataclasses import replace

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.votes import Ballot, as_ballot, majority, objects
from docstrata.corpus.tables.records import Record, Records, as_text

_OWN_FIELDS = ("id", "Comments", "annotation_approver", "annotations")


def read(content: Content[Record]) -> Records | None:
    table = content.table
    has_comments = any(isinstance(cells.get("Comments"), list) for _, cells in content.sample)
    if "id" not in table.columns or not (has_comments or "annotation_approver" in table.columns):
        return None
    has_annotations = "annotations" in table.columns
    column = next((name for name in ("labels", "cats") if name in table.columns), "label")
    if not has_annotations and column not in table.columns:
        return None

    def rows() -> Iterator[Record]:
        for number, cells in content.items:
            ballots: dict[str, Ballot] = {}
            for each in objects(cells.get("annotations")):
                if "start_offset" not in each:
                    ballots.setdefault(as_text(each.get("user")), []).extend(as_ballot(each.get("label")))
            # A document that nobody has opened is exported with an empty list.
            yield number, cells | {column: cells.get(column) or majority(list(ballots.values()))}

    columns = list(dict.fromkeys([*table.columns, column]))
    return replace(
        table, columns=columns, rows=rows(), layout="doccano", answers=[column], bookkeeping=_OWN_FIELDS
    )
