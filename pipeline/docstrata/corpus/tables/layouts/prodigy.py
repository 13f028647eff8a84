"""Prodigy: a line for each question put to each annotator, answered with accept, reject or ignore."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.votes import TIE, Ballot, Verdict, as_ballot, gather, majority, settle
from docstrata.corpus.tables.records import Record, Records, Skip, as_text

Answers = list[dict[str, Any]]  # the lines of one document

_IGNORED = Skip("ignored tasks")
_REJECTED = Skip("rejected tasks")
_DECISIONS = ("accept", "reject")
_OWN_FIELDS = {
    "answer",
    "accept",
    "options",
    "config",
    "score",
    "priority",
    "spans",
    "tokens",
    "versions",
    "sessions",
}


def read(content: Content[Record]) -> Records | None:
    table = content.table
    answers = {as_text(cells["answer"]) for _, cells in content.sample if cells.get("answer")}
    has_hashes = not {"_input_hash", "_task_hash"}.isdisjoint(table.columns)
    # Without the hashes, an ordinary table's column may happen to hold these words.
    has_question = table.marks_missing and not {"label", "accept"}.isdisjoint(table.columns)
    if not answers or answers - {*_DECISIONS, "ignore"} or not (has_hashes or has_question):
        return None

    documents = gather(content.items, _document_key)
    groups = [rows for _, rows in documents]
    labels = {as_text(cells["label"]) for rows in groups for cells in rows if cells.get("label")}
    if any(cells.get("accept") or cells.get("options") for rows in groups for cells in rows):
        filled, verdicts = ["label", "accept"], settle(list(map(_choices, groups)))
    elif len(labels) > 1:
        filled, verdicts = ["label"], [_accepted(rows, labels) for rows in groups]
        asked = [{as_text(cells.get("label")) for cells in _decided(rows)} for rows in groups]
        n_partial = sum(bool(each) and each < labels for each in asked)
        if n_partial and any(cells.get("answer") == "reject" for rows in groups for cells in rows):
            table.problems.append(
                f"Not every label was asked about for {n_partial:,} of the documents, so the others count as "
                "absent there; annotate them too if a document can have several."
            )
    elif labels or "spans" not in table.columns:
        filled, verdicts = ["label", "answer"], list(map(_decision, groups))
    else:
        filled, verdicts = [], [None] * len(groups)  # to accept some spans is no label of the document

    rows = (
        (number, rows[0] | dict.fromkeys(filled, verdict))
        for (number, rows), verdict in zip(documents, verdicts, strict=True)
    )
    own = [column for column in table.columns if column[:1] == "_" or column.partition(".")[0] in _OWN_FIELDS]
    columns = list(dict.fromkeys(table.columns + filled))
    return replace(table, columns=columns, rows=rows, layout="Prodigy", answers=filled[:1], bookkeeping=own)


def _document_key(record: Record) -> Hashable:
    """The hash has only 32 bits, so different texts can share it."""
    number, cells = record
    identity = [cells.get("_input_hash"), cells.get("text")]
    return as_text(identity) if any(identity) else number


def _decided(rows: Answers) -> Answers:
    return [cells for cells in rows if cells.get("answer") in _DECISIONS]


def _passed_over(rows: Answers) -> Skip | None:
    answers = [cells.get("answer") for cells in rows]
    return _REJECTED if "reject" in answers else _IGNORED if "ignore" in answers else None


def _choices(rows: Answers) -> list[Ballot] | Skip:
    ballots = [as_ballot(cells.get("accept")) for cells in rows if cells.get("answer") == "accept"]
    return ballots or _passed_over(rows) or []


def _decision(rows: Answers) -> Verdict:
    return majority([[cells["answer"]] for cells in _decided(rows)]) or _passed_over(rows)


def _accepted(rows: Answers, labels: set[str]) -> Verdict:
    asked = sorted({as_text(cells["label"]) for cells in _decided(rows) if cells.get("label")})
    decisions = [
        _decision([cells for cells in rows if as_text(cells.get("label")) == label]) for label in asked
    ]
    if TIE in decisions:
        return TIE
    accepted = [label for label, decision in zip(asked, decisions, strict=True) if decision == "accept"]
    # To reject some of the labels does not say which one applies.
    return accepted if accepted or len(asked) == len(labels) else _passed_over(rows)
