"""Label Studio: JSON has a task a record, and JSON-MIN and CSV have an annotation a row."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from docstrata.corpus.tables.cells import is_blank
from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.votes import Ballot, as_ballot, gather, objects, settle
from docstrata.corpus.tables.options import BETWEEN_LEVELS
from docstrata.corpus.tables.profiles import profile_column
from docstrata.corpus.tables.records import SAMPLE_ROWS, Record, Records, Skip, as_text

Annotation = dict[str, Ballot]  # one annotator's answers to one task, by question

_NAME = "Label Studio"
_CANCELLED = Skip("cancelled annotations")
# The controls that label a whole document. Each names the key of its value.
_CONTROLS = ("choices", "taxonomy", "rating", "number")
_CONTROL_JSON = re.compile(rf'\[?\{{"(?:{"|".join(_CONTROLS)})":')
_FLAT_FIELDS = {
    "id",
    "annotation_id",
    "annotator",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "was_cancelled",
}


def read_tasks(content: Content[Record]) -> Records | None:
    """Give each question a column of its settled answers, if the records are Label Studio's tasks."""
    table = content.table
    key = "completions" if "completions" in table.columns else "annotations"
    data = [column for column in table.columns if column.startswith("data.")]
    if not data or {key, "predictions"}.isdisjoint(table.columns):
        return None
    entries = (entry for _, cells in content.sample for entry in objects(cells.get(key)))
    if any("result" not in entry for entry in entries):
        return None

    tasks = list(content.items)
    annotated = [_annotations(cells, key) for _, cells in tasks]
    questions = _questions(annotated)
    for question in questions:
        verdicts = settle([_answers_to(question, annotations) for annotations in annotated])
        for (_, cells), verdict in zip(tasks, verdicts, strict=True):
            cells[question] = verdict
    bookkeeping = [column for column in table.columns if column not in data + questions]
    return replace(
        table,
        columns=data + questions + bookkeeping,
        rows=iter(tasks),
        layout=_NAME,
        answers=questions,
        bookkeeping=bookkeeping,
    )


def _annotations(task: dict[str, Any], key: str) -> list[Annotation] | Skip:
    entries = objects(task.get(key))
    done = [entry for entry in entries if not (entry.get("was_cancelled") or entry.get("skipped"))]
    if not done and (entries or task.get("cancelled_annotations") not in (None, "0")):
        return _CANCELLED
    return list(map(_annotation, done))


def _annotation(entry: dict[str, Any]) -> Annotation:
    answers = {}
    for result in objects(entry.get("result")):
        if ballot := _ballot(result.get("value")):
            answers[str(result.get("from_name", "label"))] = ballot
    return answers


def _questions(tasks: list[list[Annotation] | Skip]) -> list[str]:
    questions: Annotation = {}
    for annotations in tasks:
        if not isinstance(annotations, Skip):
            for annotation in annotations:
                questions.update(annotation)
    return list(questions)


def _answers_to(question: str, annotations: list[Annotation] | Skip) -> list[Ballot] | Skip:
    if isinstance(annotations, Skip):
        return annotations
    return [annotation.get(question, []) for annotation in annotations]


def _ballot(value: Any) -> Ballot:
    if not isinstance(value, dict) or "start" in value:  # a choice with a start is about a span
        return []
    paths = value.get("taxonomy")
    if isinstance(paths, list):
        return [BETWEEN_LEVELS.join(as_ballot(path)) for path in paths]
    return next((as_ballot(value[control]) for control in _CONTROLS if control in value), [])


def read_flat(content: Content[Record]) -> Records | None:
    """Join the rows of each task and settle their answers, if the table is Label Studio's CSV or JSON-MIN."""
    table = content.table
    columns = set(table.columns)
    if not {"annotation_id", "annotator"} <= columns or columns.isdisjoint({"id", "lead_time"}):
        return None

    tasks = gather(content.items, _task_key)
    every_row = [cells for _, rows in tasks for cells in rows]
    # JSON-MIN writes one choice as text and several as an object, so a question can have two keys.
    keys = dict.fromkeys(key.removesuffix(".choices") for cells in every_row for key in cells)
    fields = [key for key in keys if key not in _FLAT_FIELDS]
    documents = [(number, dict(rows[0])) for number, rows in tasks]
    unannotated = [cells for cells in every_row if is_blank(cells.get("annotation_id"))]
    questions = []
    for field in fields:
        # Nothing marks a column as an answer, but the task's own data is there before any annotation.
        if any(not is_blank(cells.get(field)) for cells in unannotated):
            continue
        is_control = any(_control_ballot(cells, field) for cells in every_row)
        varies = any(cells.get(field) != rows[0].get(field) for _, rows in tasks for cells in rows)
        profile = profile_column(field, documents[:SAMPLE_ROWS])
        if is_control or varies or (profile.repeats and not profile.holds_parts):
            verdicts = settle([_flat_ballots(rows, field) for _, rows in tasks])
            for (_, cells), verdict in zip(documents, verdicts, strict=True):
                cells[field] = verdict
            if is_control or varies or not profile.constant:
                questions.append(field)
    bookkeeping = [key for key in keys if key in _FLAT_FIELDS]
    return replace(
        table,
        columns=fields + bookkeeping,
        rows=iter(documents),
        layout=_NAME,
        answers=questions,
        bookkeeping=bookkeeping,
    )


def _task_key(record: Record) -> str | int:
    """A row with no id is a task of its own."""
    number, cells = record
    return as_text(cells["id"]) if cells.get("id") else number


def _is_cancelled(cells: dict[str, Any]) -> bool:
    return as_text(cells.get("was_cancelled")).lower() == "true"


def _flat_ballots(rows: list[dict[str, Any]], field: str) -> list[Ballot] | Skip:
    if all(map(_is_cancelled, rows)):
        return replace(_CANCELLED, cell=rows[0].get(field))
    done = [cells for cells in rows if not (_is_cancelled(cells) or is_blank(cells.get("annotation_id")))]
    return [_control_ballot(cells, field) or as_ballot(cells.get(field)) for cells in done]


def _control_ballot(cells: dict[str, Any], field: str) -> Ballot:
    """Read the answer in a cell such as {"choices": [...]} or [{"rating": 4}], which CSV has as text."""
    cell = cells.get(field)
    if isinstance(cell, str) and _CONTROL_JSON.match(cell):
        with suppress(json.JSONDecodeError, RecursionError):
            cell = json.loads(cell, parse_int=str, parse_float=str)
    values = objects(cell) or objects([cell])
    chosen = [label for value in values for label in _ballot(value)]
    return chosen or as_ballot(cells.get(f"{field}.choices"))
