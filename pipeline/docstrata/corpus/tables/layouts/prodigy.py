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
# fmt: off
_TOOL_FIELDS = {
    "answer", "accept", "options", "config", "score", "priority", "spans", "tokens", "versions", "sessions",
}
# fmt: on


def read(content: Content[Record]) -> Records | None:
    """Join the lines of each document and settle their answers, if the table is Prodigy's."""
    table = content.table
    if not _is_prodigy(content):
        return None

    gathered = gather(content.items, _document_key)
    documents = [answers for _, answers in gathered]
    lines = [cells for answers in documents for cells in answers]
    labels = {as_text(cells["label"]) for cells in lines if cells.get("label")}
    # `filled` are the columns that get a document's verdict.
    if any(cells.get("accept") or cells.get("options") for cells in lines):
        filled = ["label", "accept"]
        verdicts = settle(list(map(_choices, documents)))
    elif len(labels) > 1:
        filled = ["label"]
        verdicts = [_accepted(answers, labels) for answers in documents]
        n_partial = sum(_is_partly_asked(answers, labels) for answers in documents)
        if n_partial and any(cells.get("answer") == "reject" for cells in lines):
            table.problems.append(
                f"Not every label was asked about for {n_partial:,} of the documents, so the others count as "
                "absent there; annotate them too if a document can have several."
            )
    elif labels or "spans" not in table.columns:
        filled = ["label", "answer"]
        verdicts = list(map(_decision, documents))
    else:  # to accept some spans is no label of the document
        filled = []
        verdicts = [None for _ in documents]

    rows = (
        (number, answers[0] | dict.fromkeys(filled, verdict))
        for (number, answers), verdict in zip(gathered, verdicts, strict=True)
    )
    return replace(
        table,
        columns=list(dict.fromkeys(table.columns + filled)),
        rows=rows,
        layout="Prodigy",
        answers=filled[:1],
        bookkeeping=list(filter(_is_tool_field, table.columns)),
    )


def _is_prodigy(content: Content[Record]) -> bool:
    table = content.table
    answers = {as_text(cells["answer"]) for _, cells in content.sample if cells.get("answer")}
    if not answers or not answers <= {*_DECISIONS, "ignore"}:
        return False
    has_hashes = not {"_input_hash", "_task_hash"}.isdisjoint(table.columns)
    # Without the hashes, an ordinary table's column may happen to hold these words.
    has_question = table.marks_missing and not {"label", "accept"}.isdisjoint(table.columns)
    return has_hashes or has_question


def _is_tool_field(column: str) -> bool:
    return column.startswith("_") or column.partition(".")[0] in _TOOL_FIELDS


def _document_key(record: Record) -> Hashable:
    """The hash has only 32 bits, so different texts can share it."""
    number, cells = record
    identity = [cells.get("_input_hash"), cells.get("text")]
    return as_text(identity) if any(identity) else number


def _decided(answers: Answers) -> Answers:
    return [cells for cells in answers if cells.get("answer") in _DECISIONS]


def _is_partly_asked(answers: Answers, labels: set[str]) -> bool:
    asked = {as_text(cells.get("label")) for cells in _decided(answers)}
    return bool(asked) and asked < labels


def _passed_over(answers: Answers) -> Skip | None:
    given = [cells.get("answer") for cells in answers]
    if "reject" in given:
        return _REJECTED
    if "ignore" in given:
        return _IGNORED
    return None


def _choices(answers: Answers) -> list[Ballot] | Skip:
    ballots = [as_ballot(cells.get("accept")) for cells in answers if cells.get("answer") == "accept"]
    return ballots or _passed_over(answers) or []


def _decision(answers: Answers) -> Verdict:
    return majority([[cells["answer"]] for cells in _decided(answers)]) or _passed_over(answers)


def _accepted(answers: Answers, labels: set[str]) -> Verdict:
    asked = sorted({as_text(cells["label"]) for cells in _decided(answers) if cells.get("label")})
    accepted = []
    for label in asked:
        decision = _decision([cells for cells in answers if as_text(cells.get("label")) == label])
        if decision == TIE:
            return TIE
        if decision == "accept":
            accepted.append(label)
    if accepted or len(asked) == len(labels):
        return accepted
    # To reject some of the labels does not say which one applies.
    return _passed_over(answers)
