"""What a sample of rows says about one column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from docstrata.corpus.tables.cells import is_plain, read_mark
from docstrata.corpus.tables.names import PARTS, name_key
from docstrata.corpus.tables.numbers import parse_numbers
from docstrata.corpus.tables.records import Record, Skip, as_text

_WORD = re.compile(
    r"[\u2600-\u27bf\U0001f300-\U0001faff]"  # an emoji
    r"|[\u0e00-\u0e7f\u3040-\u9fff]{1,2}"  # two characters of a script that has no spaces
    r"|(?<!\S)\W{0,3}[^\W\d_]"  # the first letter after a space
)
_DATE = re.compile(r"(?:\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4})(?:[T ]\d.*)?|(?:19|20)\d\d[01]\d[0-3]\d")
_BETWEEN_TAGS = re.compile("[;,|#]")
_OPENING_CHARACTERS = 1_000
_COUNTED_VALUES = 200
_LABEL_WORDS = 5
_USUAL_MOST_TAGS = 10
_SMALL_SAMPLE = 20
_FEWEST_TO_JUDGE = 5


@dataclass(frozen=True)
class Profile:
    """The traits from which a column's role is guessed."""

    words: float  # in the average value
    repeats: bool  # it has few short values, as a column of classes does
    constant: bool
    nearly_unique: bool
    nested: bool  # it holds objects, or lists of them
    holds_parts: bool  # train, validation and test
    holds_tags: bool  # lists, or delimited cells, of a few short values
    holds_numbers: bool
    holds_serials: bool  # row numbers, ids or dates
    marks: frozenset[bool]  # those that a 0/1 column has, with a blank as false; empty for other columns


def profile_column(column: str, sample: Sequence[Record]) -> Profile:
    """Describe a column from its cells in the sample."""
    cells = [row.get(column) for _, row in sample if not isinstance(row.get(column), Skip)]
    values = [cell.strip()[:_OPENING_CHARACTERS] for cell in cells if isinstance(cell, str) and cell.strip()]
    lists = [list(map(as_text, cell)) for cell in cells if isinstance(cell, list) and is_plain(cell)]
    distinct = set(values)
    repeats = _repeats(values)
    numbers = distinct - {"NA"}
    holds_numbers = bool(numbers) and len(parse_numbers(numbers).values) == len(numbers)
    return Profile(
        words=_mean_words(values),
        repeats=repeats,
        constant=len(distinct) == 1,
        nearly_unique=len(values) >= _FEWEST_TO_JUDGE and len(distinct) > 0.8 * len(values),
        nested=not all(map(is_plain, cells)),
        holds_parts=repeats and all(name_key(value) in PARTS for value in distinct),
        holds_tags=not holds_numbers and _holds_tags(values, lists),
        holds_numbers=holds_numbers,
        holds_serials=bool(values) and (all(map(_DATE.fullmatch, distinct)) or _are_ids(values, column)),
        marks=_marks(distinct, column, has_blanks=len(values) < len(cells)),
    )


def _marks(values: set[str], column: str, has_blanks: bool) -> frozenset[bool]:
    marks = {read_mark(value, column) for value in values}
    if None in marks:
        return frozenset()
    if marks == {True} and has_blanks:
        marks.add(False)
    return frozenset(map(bool, marks))


def _mean_words(values: list[str]) -> float:
    if not values:
        return 0
    return fmean(len(_WORD.findall(value)) for value in values[:_COUNTED_VALUES])


def _repeats(values: list[str]) -> bool:
    n_distinct = len(set(values))
    are_few = n_distinct <= len(values) / 2 or n_distinct < len(values) <= _SMALL_SAMPLE
    return bool(values) and are_few and _mean_words(values) <= _LABEL_WORDS


def _holds_tags(values: list[str], lists: list[list[str]]) -> bool:
    rows = [[tag.strip(" []'\"") for tag in _BETWEEN_TAGS.split(value)] for value in values] + lists
    tags = [tag for row in rows for tag in row]
    has_several = bool(lists) or len(tags) > len(values)
    return has_several and len(tags) <= _USUAL_MOST_TAGS * len(rows) and _repeats(tags)


def _are_ids(values: list[str], column: str) -> bool:
    if not all(value.isdecimal() for value in values):
        return False
    if min(map(len, values)) > 8:  # such as seconds since 1970
        return True
    numbers = list(map(int, values))
    if len(set(numbers)) < len(numbers):
        return False
    is_dense = max(numbers) - min(numbers) < 1.25 * len(numbers)
    is_code = len(set(map(len, values))) == 1 and len(values[0]) > 4
    # A first column with no name is the index of a data frame.
    return is_dense or is_code or numbers == sorted(numbers) or column == "column_1"
