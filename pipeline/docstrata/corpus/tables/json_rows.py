"""JSON Lines, streamed, and other JSON, loaded whole."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from docstrata.corpus.tables import limits
from docstrata.corpus.tables.names import PARTS, ROLE_NAMES, name_key
from docstrata.corpus.tables.records import Record, Records, peek, record_size
from docstrata.corpus.tables.streams import join_lines, numbered_lines
from docstrata.system.errors import UserError

# Numbers stay as they were written, and the NaN that pandas writes is a missing value.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_OPENING = re.compile(r'\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*\{\s*"|\[\s*"[^"\n]*"\s*[,\]])')


def looks_like_json(opening: str) -> bool:
    return _OPENING.match(opening) is not None


def read_json(text: Iterator[str], name: str) -> Records:
    sample, text = peek(text, len)
    first = next((line.strip() for line in sample if line.strip()), "")
    if first.startswith("[") or not first.endswith(("}", '"')) or len(first) > limits.ROW_CHARACTERS:
        whole = join_lines(text, limits.JSON_ARRAY_CHARACTERS, name, "save it as JSON Lines")
        values: Iterator[tuple[int, Any]] = enumerate(_decode(whole, 1, name), 1)
        unit = "record"
    else:
        lines = numbered_lines(text, name)
        values = ((number, value) for number, line in lines for value in _decode(line, number, name))
        unit = "line"
    start = list(islice(values, 2))
    if len(start) == 1 and (inner := _unwrap(start[0][1])) is not None:
        start, unit = list(enumerate(inner, 1)), "record"
    elif start and _is_table(start[0][1], or_empty=True):
        # Several arrays, as when exports are appended to one file.
        arrays = (value if _is_table(value, or_empty=True) else [value] for _, value in chain(start, values))
        start, values, unit = list(enumerate(chain.from_iterable(arrays), 1)), iter([]), "record"

    records = (_record(number, value, name, unit) for number, value in chain(start, values))
    opening, rows = peek(records, record_size)
    columns = list(dict.fromkeys(key for _, cells in opening for key in cells))
    if not columns:
        raise UserError(f"{name} is empty; give a JSON object for each document.")
    return Records(columns, rows, unit)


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


def _is_table(value: Any, or_empty: bool = False) -> bool:
    return isinstance(value, list) and (type(value[0]) is dict if value else or_empty)


def _unwrap(value: Any) -> list[Any] | None:
    """The rows of a file that is one value: an array, {"data": [...]}, or columns as pandas writes them."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or not value:
        return None
    parts = list(value.values())
    tables = [key for key, part in value.items() if _is_table(part)]
    is_document = any(name_key(key) in ROLE_NAMES and isinstance(part, str) for key, part in value.items())
    if isinstance(value.get("data"), dict) and "annotations" in value:
        return None  # one annotated task
    if len(tables) > 1 and not is_document:
        are_parts = all(name_key(key) in PARTS for key in tables)
        if are_parts or all(value[key][0].keys() == value[tables[0]][0].keys() for key in tables):
            column = "split" if are_parts else "array"
            return [{column: key} | row if type(row) is dict else row for key in tables for row in value[key]]
    if len(tables) == 1 and (tables == ["data"] or not is_document):
        return value[tables[0]]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if all(key.isdigit() for key in parts[0]):
            return [{column: cells[key] for column, cells in value.items()} for key in parts[0]]
        return None
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True)]
    return None


def _record(number: int, value: Any, name: str, unit: str) -> Record:
    if value is None or isinstance(value, str):
        return number, {"text": value}
    if isinstance(value, list) and list(map(type, value)) == [str, dict]:
        value = {"text": value[0]} | value[1]  # a text and its annotations, as spaCy pairs them
    if not isinstance(value, dict):
        raise UserError(f'{name}, {unit} {number} is no object; write each document as {{"text": "..."}}.')
    cells: dict[str, Any] = {}
    for key, cell in value.items():
        inner = {f"{key}.{part}": cell[part] for part in cell} if isinstance(cell, dict) else {key: cell}
        cells |= {key: json.dumps(cell) if isinstance(cell, bool) else cell for key, cell in inner.items()}
    return number, cells
