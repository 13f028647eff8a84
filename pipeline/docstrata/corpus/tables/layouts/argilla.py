"""Argilla: a record a document, with each annotator's responses. Its suggestions are a model's."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.votes import Ballot, as_ballot, objects, settle
from docstrata.corpus.tables.records import Record, Records, Skip

Response = tuple[Any, Any]  # an annotator's value, and its status
Responses = dict[str, list[Response]]  # by question

_DISCARDED = Skip("discarded records")
# fmt: off
_TOOL_FIELDS = {
    "id", "status", "_server_id", "external_id", "inserted_at", "updated_at", "event_timestamp", "vectors",
    "metrics", "explanation", "multi_label", "annotation_agent", "prediction", "prediction_agent",
}
# fmt: on
_RESPONSE_WORDS = {"responses", "suggestion", "suggestions"}


def read(content: Content[Record]) -> Records | None:
    """Give each question a column of its settled answers, if the table is Argilla's."""
    table = content.table
    if not _is_argilla(set(table.columns)):
        return None

    records = list(content.items)
    responses = [_responses(cells) for _, cells in records]
    questions = []
    for question in dict.fromkeys(chain.from_iterable(responses)):
        ballots = [
            _ballots(cells, by_question.get(question, []))
            for (_, cells), by_question in zip(records, responses, strict=True)
        ]
        verdicts = settle(ballots)
        if any(verdict and not isinstance(verdict, Skip) for verdict in verdicts):
            questions.append(question)
        for (_, cells), verdict in zip(records, verdicts, strict=True):
            cells[question] = verdict

    bookkeeping = [
        column
        for column in table.columns
        if column not in questions and (column.partition(".")[0] in _TOOL_FIELDS or _is_response(column))
    ]
    return replace(
        table,
        columns=list(dict.fromkeys(table.columns + questions)),
        rows=iter(records),
        layout="Argilla",
        answers=questions,
        bookkeeping=bookkeeping,
    )


def _is_argilla(keys: set[str]) -> bool:
    is_nested = any(key.startswith("fields.") for key in keys) and any(map(_is_response, keys))
    has_users = any(f"{key}.users" in keys for key in keys if key.endswith(".responses"))
    is_flat = has_users or "_server_id" in keys
    has_suggestions = any(f"{key}-suggestion" in keys for key in keys)
    is_first_version = has_suggestions or {"annotation", "annotation_agent"} <= keys
    return is_nested or is_flat or is_first_version


def _is_response(key: str) -> bool:
    return not _RESPONSE_WORDS.isdisjoint(key.replace("-", ".").split("."))


def _responses(cells: dict[str, Any]) -> Responses:
    """Each branch reads the layout of one version or one way to export."""
    found: Responses = {}
    for key, cell in cells.items():
        values = _as_list(cell) if key.endswith((".responses", ".value")) else None
        if isinstance(values, list):
            question = key.rpartition(".")[0]
            statuses = _as_list(cells.get(f"{key}.status") or cells.get(f"{question}.status"))
            if not isinstance(statuses, list):
                statuses = []
            found[question] = list(zip(values, chain(statuses, repeat(None)), strict=False))
        elif key == "annotation" and "annotation_agent" in cells:
            found[key] = [] if cell is None else [(cell, None)]
        elif key.startswith("responses.") or f"{key}-suggestion" in cells:
            question = key.removeprefix("responses.")
            found[question] = [(response.get("value"), response.get("status")) for response in objects(cell)]
        elif key == "responses":
            for question, response in _by_annotator(cell):
                found.setdefault(question, []).append(response)
    return {question: responses for question, responses in found.items() if not _is_response(question)}


def _by_annotator(cell: Any) -> Iterator[tuple[str, Response]]:
    for submission in objects(cell):
        answers = submission.get("values")
        if not isinstance(answers, dict):
            continue
        for question, answer in answers.items():
            value = answer.get("value") if isinstance(answer, dict) else answer
            yield question, (value, submission.get("status"))


def _as_list(cell: Any) -> Any:
    """A CSV file has a list as Python prints it."""
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return cell


def _ballots(cells: dict[str, Any], responses: list[Response]) -> list[Ballot] | Skip:
    if cells.get("status") in ("Discarded", "discarded"):
        return _DISCARDED
    submitted = [as_ballot(value) for value, status in responses if status in (None, "submitted")]
    if not submitted and any(status == "discarded" for _, status in responses):
        return _DISCARDED
    return submitted
