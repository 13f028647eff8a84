"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple
from unicodedata import normalize

import regex

from docstrata.corpus.tables.records import listing

# With no more values than these, numbers are ratings: 0 to 20, or half stars.
MOST_WHOLE_RATINGS = 21
MOST_FRACTIONAL_RATINGS = 11

_CURRENCY = regex.compile(r"(?:US|R)?\p{Sc}|(?<!\p{L})(?:EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD)(?!\p{L})")
_DECORATION = regex.compile(rf"{_CURRENCY.pattern}|%|(?<=\d)[\s'’](?=\d{{3}}(?!\d))")
_OTHER_MARK = {".": ",", ",": "."}
# The forms of a number, by its decimal mark. India groups all but the last three digits in twos.
_FORMS = {
    mark: regex.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, group in _OTHER_MARK.items()
}
_CURE = "write the numbers with a decimal point, and no separator of thousands."


class Parsed(NamedTuple):
    """The values of the spellings that are numbers, and any doubt about their decimal mark."""

    values: dict[str, float]
    doubt: str | None = None
    is_ambiguous: bool = False  # whether nothing speaks for either mark


def parse_numbers(spellings: Iterable[str], typical: float | None = None) -> Parsed:
    """Read a column. All its cells decide whether 1,234 has a decimal comma, or else `typical` does."""
    plain = {spelling: _undecorated(spelling) for spelling in spellings}
    fits = {
        mark: {spelling for spelling, digits in plain.items() if form.fullmatch(digits)}
        for mark, form in _FORMS.items()
    }

    def read(preferred: str) -> dict[str, float]:
        numbers = {}
        for spelling, digits in plain.items():
            mark = preferred if spelling in fits[preferred] else _OTHER_MARK[preferred]
            if spelling in fits[mark]:
                number = float(digits.replace(_OTHER_MARK[mark], "").replace(",", "."))
                if math.isfinite(number * number):
                    numbers[spelling] = number
        return numbers

    marked = sorted(spelling for spelling in fits["."] if {".", ","} & set(plain[spelling]))
    if fits["."] != fits[","] or not marked:
        return Parsed(read("," if len(fits[","]) > len(fits["."]) else "."))

    # Three digits follow every mark.
    example = marked[0]
    mark = "," if "," in plain[example] else "."
    decimal = read(mark)
    grouped = read(_OTHER_MARK[mark])
    if typical is not None:
        # The two readings lie a factor of 1,000 apart, and 32 is about halfway.
        is_grouped = abs(typical) > 32 * abs(median(decimal[spelling] for spelling in marked))
        return Parsed(grouped if is_grouped else decimal)
    has_hundreds = any(100 <= abs(number) == abs(grouped[spelling]) for spelling, number in decimal.items())
    if has_hundreds or _CURRENCY.search(example):
        return Parsed(
            grouped, f"{listing([example])} is read as {grouped[example]:g}; if that is wrong, {_CURE}"
        )
    if mark == ",":
        doubt = f"{listing([example])} could be {decimal[example]:g} or {grouped[example]:g}; {_CURE}"
        return Parsed(decimal, doubt, is_ambiguous=True)
    return Parsed(decimal)


def _undecorated(spelling: str) -> str:
    return _DECORATION.sub("", normalize("NFKC", spelling)).replace("−", "-").strip()
