"""What a single cell holds: nothing, a mark, a vector of marks, or plain values."""

import re
from typing import Any

from docstrata.corpus.tables.records import as_text

# A spreadsheet saves true and false in its own language.
_YES = ["true", "yes", "x", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"]
_NO = ["false", "no", "falsch", "faux", "falso", "onwaar"]
_MARKS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0*)?(?:e\+0+)?")

# As Python, numpy, PyTorch, R and Postgres print a vector.
_BRACKETED = re.compile(r"(?:array|tensor|c)?[\[({]+(.*?)(?:[\])], *dtype=[\w.]+)?[\])}]+", re.DOTALL)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)|np\.(True|False)_")
_VECTOR_ITEM = re.compile(r"""[^\s,;|'"]+""")
_LONGEST_VECTOR = 100_000  # characters


def is_blank(cell: Any) -> bool:
    """Say whether a cell is missing, or holds only white space."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_plain(cell: Any) -> bool:
    """Say whether a cell is one value or a list of values, with no objects or spans inside."""
    values = cell if isinstance(cell, list) else [cell]
    return not any(isinstance(value, list | dict | tuple) for value in values)


def read_mark(cell: str, column: str) -> bool | None:
    """Return what a cell of a tag's 0/1 column says, or None if it is no mark."""
    if cell.strip() == column:  # surveys mark an option by repeating its name
        return True
    return _as_mark(cell)


def read_vector(cell: Any) -> list[bool] | None:
    """Return the marks of a cell such as `[1, 0, 1]` or `(True, False)`, or None for any other cell."""
    fewest = 2
    if isinstance(cell, list):
        items = list(map(as_text, cell))
    elif not isinstance(cell, str) or len(cell) > _LONGEST_VECTOR:
        return None
    elif bracketed := _BRACKETED.fullmatch(_NUMPY_SCALAR.sub(r"\1\2", cell.strip())):
        items = _VECTOR_ITEM.findall(bracketed[1])
    else:
        items = _VECTOR_ITEM.findall(cell)
        fewest = 3  # without brackets, 0,1 may be a decimal or two numbered tags
    marks = [mark for mark in map(_as_mark, items) if mark is not None]
    return marks if len(marks) == len(items) >= fewest else None


def _as_mark(cell: str) -> bool | None:
    key = cell.strip().casefold()
    if number := _ZERO_OR_ONE.fullmatch(key):
        return number[1] == "1"
    return _MARKS.get(key)
