"""How several columns hold a row's labels together: as marks, as tags, or as the levels of a class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from docstrata.corpus.tables.cells import is_blank, read_mark
from docstrata.corpus.tables.names import name_key
from docstrata.corpus.tables.records import Record, as_text

# "marks" is a 0/1 column for each tag. "opinions" are several answers to one question, and are never read.
Kind = Literal["single", "marks", "tags", "levels", "opinions"]

# As in tag2, Labels.1, tags[0], label (3), label_b and secondary_topic.
_NUMBERING = re.compile(
    r"(?:[\W_]*\d+)+\W*$|[ _][a-e]$"
    r"|^(?:first|second|third|fourth|primary|secondary|tertiary|main|extra|additional|1st|2nd|3rd)[ _]",
    re.IGNORECASE,
)
_PLURALS = {"categories": "category", "classes": "class", "class": "class"}
# Tags move between the columns. A class's levels share only the odd value, such as "other".
_MOST_SHARED_BY_LEVELS = 0.25
_NESTED_SHARE = 0.8
_PLACEHOLDERS = {"-", "–", "na", "n/a", "nan", "none", "null"}


@dataclass(frozen=True)
class LabelColumns:
    """The columns that hold the labels. It has no names if no labels are read."""

    names: tuple[str, ...] = ()
    kind: Kind = "single"
    is_guess: bool = False
    doubt: str | None = None


def stem(column: str) -> str:
    """Return the name without its number or plural, so that `tag1` and `Tags 2` have the same stem."""
    key = name_key(_NUMBERING.sub("", column))
    return _PLURALS.get(key, key.removesuffix("s"))


def is_placeholder(tag: str) -> bool:
    """Say whether a value in a column after the first only stands for "no further tag"."""
    return tag.strip().casefold() in _PLACEHOLDERS


def families(columns: Sequence[str]) -> dict[str, list[str]]:
    """Return, by stem, the sets of two or more columns that repeat or number one name."""
    by_stem: dict[str, list[str]] = {}
    for column in columns:
        by_stem.setdefault(stem(column), []).append(column)
    # Columns with no heading are numbered too.
    return {key: names for key, names in by_stem.items() if len(names) > 1 and key not in ("", "column")}


def kind_of(columns: Sequence[str], sample: Sequence[Record]) -> Kind:
    """Tell from their cells how these columns hold the labels together."""
    if len(columns) == 1:
        return "single"
    rows = _labelled_rows(columns, sample)
    marks = [
        read_mark(cell, column.casefold())
        for row in rows
        for column, cell in zip(columns, row, strict=True)
        if cell
    ]
    if 2 * marks.count(None) <= len(marks):
        return "marks"
    if _are_opinions(rows):
        return "opinions"
    if _shared_share(rows) > _MOST_SHARED_BY_LEVELS:
        return "tags"
    if families(columns) and not _are_nested(rows):
        return "tags"
    return "levels"


def look_like_tags(columns: Sequence[str], sample: Sequence[Record]) -> bool:
    """Say whether a family of columns is surely one list of tags, and not answers to several questions."""
    if kind_of(columns, sample) != "tags":
        return False
    rows = _labelled_rows(columns, sample)
    return not all(map(all, rows)) or _shared_share(rows) > _MOST_SHARED_BY_LEVELS


def _labelled_rows(columns: Sequence[str], sample: Sequence[Record]) -> list[list[str]]:
    rows = []
    for _, cells in sample:
        first, *others = (_comparable(cells.get(column)) for column in columns)
        rows.append([first, *("" if is_placeholder(cell) else cell for cell in others)])
    return [row for row in rows if any(row)]


def _comparable(cell: Any) -> str:
    return "" if is_blank(cell) else as_text(cell).strip().casefold()


def _are_opinions(rows: list[list[str]]) -> bool:
    """Annotators give a row the same label, and a list of tags does not repeat one."""
    answers = [list(filter(None, row)) for row in rows]
    several = [row for row in answers if len(row) > 1]
    n_agreeing = sum(len(set(row)) < len(row) for row in several)
    if all(map(all, rows)):
        return n_agreeing > 0.2 * len(several)
    return n_agreeing > 0.6 * len(several)


def _shared_share(rows: list[list[str]]) -> float:
    """Return the share of the cells after the first column whose value an earlier column has too."""
    first, *others = zip(*rows, strict=True)
    earlier = set(first)
    is_shared: list[bool] = []
    for column in others:
        is_shared += [cell in earlier for cell in column if cell]
        earlier.update(column)
    return sum(is_shared) / max(len(is_shared), 1)


def _are_nested(rows: list[list[str]]) -> bool:
    """Say whether each column's values recur, and nearly always beside one value of the column before."""
    for parents, children in pairwise(zip(*rows, strict=True)):
        pairs = [pair for pair in zip(parents, children, strict=True) if all(pair)]
        n_children = len({child for _, child in pairs})
        if not pairs or n_children > len(pairs) / 2 or n_children < _NESTED_SHARE * len(set(pairs)):
            return False
    return True
