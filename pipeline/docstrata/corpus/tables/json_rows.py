"""JSON Lines, streamed, and other JSON, loaded whole."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.names import PARTS, ROLE_NAMES, name_key
from docstrata.corpus.tables.records import Record, Records, columns_of, peek, record_size
from docstrata.corpus.tables.streams import join_lines, numbered_lines
from docstrata.system.errors import UserError

Values = Iterator[tuple[int, Any]]  # each with the number of its line or record

# Numbers stay as they were written, and the NaN that pandas writes is a missing value.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_OPENING = re.compile(r'\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*\{\s*"|\[\s*"[^"\n]*"\s*[,\]])')


def looks_like_json(opening: str) -> bool:
    """Say whether a text starts as an object does, or an array of objects or strings."""
    return _OPENING.match(opening) is not None


def read_json(text: Iterator[str], name: str) -> Records:
    """Read JSON in any of its layouts. The columns are the keys of the first rows."""
    values, unit = _top_values(text, name)
    start = list(islice(values, 2))
    values = chain(start, values)
    inner = _unwrap(start[0][1]) if len(start) == 1 else None
    if inner is not None:
        values = enumerate(inner, 1)
        unit = "record"
    elif start and _is_table_or_empty(start[0][1]):
        values = enumerate(_joined_arrays(values), 1)
        unit = "record"

    records = (_record(number, value, name, unit) for number, value in values)
    sample, rows = peek(records, record_size)
    columns = columns_of(sample)
    if not columns:
        raise UserError(f"{name} is empty; give a JSON object for each document.")
    return Records(columns, rows, unit)


def _top_values(text: Iterator[str], name: str) -> tuple[Values, str]:
    """Return the values that are inside no other, and what their numbers count."""
    sample, text = peek(text, len)
    first = next((line.strip() for line in sample if line.strip()), "")
    is_whole_line = first.endswith(("}", '"')) and len(first) <= limits.ROW_CHARACTERS
    if is_whole_line and not first.startswith("["):
        lines = numbered_lines(text, name)
        return ((number, value) for number, line in lines for value in _decode(line, number, name)), "line"
    whole = join_lines(text, limits.JSON_ARRAY_CHARACTERS, name, "save it as JSON Lines")
    return enumerate(_decode(whole, 1, name), 1), "record"


def _decode(text: str, first_line: int, name: str) -> Iterator[Any]:
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            line = first_line + text.rstrip().count("\n", 0, error.pos)
            raise UserError(f"{name}, line {line} is not valid JSON ({error.msg}); correct it.") from None
        except RecursionError:
            raise UserError(f"{name}, line {first_line} is nested too deeply; give flat objects.") from None
        yield value


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_table_or_empty(value: Any) -> bool:
    return value == [] or _is_table(value)


def _joined_arrays(values: Iterable[tuple[int, Any]]) -> Iterator[Any]:
    """A file has several arrays when exports were appended to it."""
    for _, value in values:
        if _is_table_or_empty(value):
            yield from value
        else:
            yield value


def _unwrap(value: Any) -> list[Any] | None:
    """Return the rows of a file that is one value: an array, {"data": [...]}, or an object of columns."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or not value:
        return None
    if isinstance(value.get("data"), dict) and "annotations" in value:
        return None  # one annotated task
    tables = {key: part for key, part in value.items() if _is_table(part)}
    is_document = any(name_key(key) in ROLE_NAMES and isinstance(part, str) for key, part in value.items())
    if len(tables) > 1 and not is_document:
        if all(name_key(key) in PARTS for key in tables):
            return _rows_of_tables(tables, "split")
        if len({frozenset(rows[0]) for rows in tables.values()}) == 1:
            return _rows_of_tables(tables, "array")
    if len(tables) == 1 and ("data" in tables or not is_document):
        return next(iter(tables.values()))
    return _rows_of_columns(value)


def _rows_of_tables(tables: dict[str, list[Any]], column: str) -> list[Any]:
    """Each row gets its table's key in a column. What is no object is reported later."""
    rows = []
    for key, table in tables.items():
        for row in table:
            rows.append({column: key} | row if isinstance(row, dict) else row)
    return rows


def _rows_of_columns(columns: dict[str, Any]) -> list[Any] | None:
    """A column is a list, or as pandas writes it, an object with the rows' numbers as keys."""
    first = next(iter(columns.values()))
    if all(isinstance(cells, dict) and cells.keys() == first.keys() for cells in columns.values()):
        if not all(key.isdigit() for key in first):
            return None
        return [{column: cells[key] for column, cells in columns.items()} for key in first]
    if all(isinstance(cells, list) and len(cells) == len(first) for cells in columns.values()):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return None


def _record(number: int, value: Any, name: str, unit: str) -> Record:
    if value is None or isinstance(value, str):
        return number, {"text": value}
    if isinstance(value, list) and list(map(type, value)) == [str, dict]:
        value = {"text": value[0]} | value[1]  # a text and its annotations, as spaCy pairs them
    if not isinstance(value, dict):
        raise UserError(f'{name}, {unit} {number} is no object; write each document as {{"text": "..."}}.')
    cells = {}
    for key, cell in value.items():
        if isinstance(cell, dict):
            for inner_key, inner_cell in cell.items():
                cells[f"{key}.{inner_key}"] = _as_cell(inner_cell)
        else:
            cells[key] = _as_cell(cell)
    return number, cells


def _as_cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool) else value
