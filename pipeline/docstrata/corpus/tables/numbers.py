"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple
from unicodedata import normalize

import regex

from docstrata.corpus.tables.records import listing

_CURRENCY = regex.compile(r"(?:US|R)?\p{Sc}|(?<!\p{L})(?:EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD)(?!\p{L})")
_DECORATION = regex.compile(rf"{_CURRENCY.pattern}|%|(?<=\d)[\s'’](?=\d{{3}}(?!\d))")
# By the decimal mark. India groups all but the last three digits in twos.
_BY_MARK = {
    mark: regex.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
# With no more values than these, numbers are ratings: 0 to 20, or half stars.
MOST_WHOLE_RATINGS, MOST_FRACTIONAL_RATINGS = 21, 11
_OTHER = {".": ",", ",": "."}


class Parsed(NamedTuple):
    values: dict[str, float]  # of the spellings that are numbers
    doubt: str | None


def parse_numbers(spellings: Iterable[str], typical: float | None = None) -> Parsed:
    """The whole column decides whether 1,234 has a decimal comma, or else a `typical` value does."""
    plain = {
        each: _DECORATION.sub("", normalize("NFKC", each)).replace("−", "-").strip() for each in spellings
    }
    fits = {mark: {each for each in plain if form.fullmatch(plain[each])} for mark, form in _BY_MARK.items()}

    def read(mark: str) -> dict[str, float]:
        marks = {each: mark if each in fits[mark] else _OTHER[mark] for each in plain}
        digits = {
            each: plain[each].replace(_OTHER[own], "") for each, own in marks.items() if each in fits[own]
        }
        numbers = {each: float(own.replace(",", ".")) for each, own in digits.items()}
        return {each: number for each, number in numbers.items() if math.isfinite(number * number)}

    marked = sorted(each for each in fits["."] if {".", ","} & set(plain[each]))
    if fits["."] != fits[","] or not marked:
        return Parsed(read("," if len(fits[","]) > len(fits["."]) else "."), None)
    # Three digits follow every mark.
    mark = "," if "," in plain[marked[0]] else "."
    decimal, grouped = read(mark), read(_OTHER[mark])
    if typical is not None:
        # The two readings lie a factor of 1,000 apart, and 32 is about halfway.
        return Parsed(
            grouped if abs(typical) > 32 * abs(median(decimal[each] for each in marked)) else decimal, None
        )
    is_grouped = bool(_CURRENCY.search(marked[0])) or any(
        100 <= abs(each) == abs(grouped[name]) for name, each in decimal.items()
    )
    doubt = (
        f"{listing(marked[:1])} is read as {(grouped if is_grouped else decimal)[marked[0]]:g}; "
        "if that is wrong, write the numbers with a decimal point, and no separator of thousands."
    )
    return Parsed(grouped if is_grouped else decimal, doubt if is_grouped or mark == "," else None)
