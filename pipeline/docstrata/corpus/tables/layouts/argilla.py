"""Argilla: a record a document, with each annotator's responses. Its suggestions are a model's."""

import ast
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from docstrata.corpus.tables.layouts.content import Content
from docstrata.corpus.tables.layouts.votes import Ballot, as_ballot, objects, settle
from docstrata.corpus.tables.records import Record, Records, Skip

Responses = dict[str, list[tuple[Any, Any]]]  # question -> each annotator's value and its status

_DISCARDED = Skip("discarded records")
_OWN_FIELDS = {
    "id",
    "status",
    "_server_id",
    "external_id",
    "inserted_at",
    "updated_at",
    "event_timestamp",
} | {"vectors", "metrics", "explanation", "multi_label", "annotation_agent", "prediction", "prediction_agent"}
_OWN_PARTS = {"responses", "suggestion", "suggestions"}


def read(content: Content[Record]) -> Records | None:
    table = content.table
    keys = set(table.columns)
    is_nested = any(key.startswith("fields.") for key in keys) and any(_is_response(key) for key in keys)
    is_flat = (
        any(f"{key}.users" in keys for key in keys if key.endswith(".responses")) or "_server_id" in keys
    )
    is_first_version = {"annotation", "annotation_agent"} <= keys or any(
        f"{key}-suggestion" in keys for key in keys
    )
    if not (is_nested or is_flat or is_first_version):
        return None

    records = list(content.items)
    responses = [_responses(cells) for _, cells in records]
    questions = []
    for question in dict.fromkeys(chain.from_iterable(responses)):
        ballots = [
            _ballots(cells, each.get(question, []))
            for (_, cells), each in zip(records, responses, strict=True)
        ]
        verdicts = settle(ballots)
        if any(verdict and not isinstance(verdict, Skip) for verdict in verdicts):
            questions.append(question)
        for (_, cells), verdict in zip(records, verdicts, strict=True):
            cells[question] = verdict
    own = [key for key in table.columns if key.partition(".")[0] in _OWN_FIELDS or _is_response(key)]
    columns = list(dict.fromkeys(table.columns + questions))
    own = [column for column in own if column not in questions]
    return replace(
        table, columns=columns, rows=iter(records), layout="Argilla", answers=questions, bookkeeping=own
    )


def _is_response(key: str) -> bool:
    return not _OWN_PARTS.isdisjoint(key.replace("-", ".").split("."))


def _responses(cells: dict[str, Any]) -> Responses:
    found: Responses = {}
    for key, cell in cells.items():
        if key.endswith((".responses", ".value")) and isinstance(values := _as_list(cell), list):
            question = key.rpartition(".")[0]
            statuses = _as_list(cells.get(f"{key}.status") or cells.get(f"{question}.status"))
            padded = chain(statuses if isinstance(statuses, list) else [], repeat(None))
            found[question] = list(zip(values, padded, strict=False))
        elif key == "annotation" and "annotation_agent" in cells:
            found[key] = [] if cell is None else [(cell, None)]
        elif key.startswith("responses.") or f"{key}-suggestion" in cells:
            pairs = [(each.get("value"), each.get("status")) for each in objects(cell)]
            found[key.removeprefix("responses.")] = pairs
        elif key == "responses":
            for each in objects(cell):
                answers = each.get("values")
                for question, answer in answers.items() if isinstance(answers, dict) else ():
                    value = answer.get("value") if isinstance(answer, dict) else answer
                    found.setdefault(question, []).append((value, each.get("status")))
    return {question: pairs for question, pairs in found.items() if not _is_response(question)}


def _as_list(cell: Any) -> Any:
    """A CSV file has a list as Python prints it."""
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return cell


def _ballots(cells: dict[str, Any], responses: list[tuple[Any, Any]]) -> list[Ballot] | Skip:
    submitted = [as_ballot(value) for value, status in responses if status in (None, "submitted")]
    is_discarded = not submitted and any(status == "discarded" for _, status in responses)
    return _DISCARDED if is_discarded or cells.get("status") in ("Discarded", "discarded") else submitted
