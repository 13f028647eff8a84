"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from docstrata.corpus.classes import too_few
from docstrata.corpus.labels import LabelColumn
from docstrata.corpus.tables.records import listing

MOST_UNREADABLE = 0.2  # the share of cells, such as n/a, that may be no number
_DECORATION = re.compile(r"[$€£¥%]|(?<=\d)[\s'’](?=\d{3}(?!\d))")
_BY_MARK = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


class Parsed(NamedTuple):
    values: dict[str, float]  # of the spellings that are numbers
    doubt: str | None


def parse_numbers(spellings: Iterable[str]) -> Parsed:
    """The whole column decides whether 1,234 has a decimal comma."""
    plain = {each: _DECORATION.sub("", each).replace("−", "-").strip() for each in spellings}
    fits = {
        mark: {each for each in plain if pattern.fullmatch(plain[each])} for mark, pattern in _BY_MARK.items()
    }
    mark, doubt = "," if len(fits[","] - fits["."]) > len(fits["."] - fits[","]) else ".", None
    with_comma = {each for each in fits["."] if "," in each}
    if with_comma and fits["."] == fits[","]:  # three digits follow every comma
        mark = "," if with_comma == fits["."] else "."
        meaning = "a decimal comma" if mark == "," else "a separator of thousands"
        doubt = (
            f"The comma in {listing([min(with_comma)])} is read as {meaning}; if it is not, write plain "
            "numbers."
        )

    def value(spelling: str) -> float:
        own = mark if spelling in fits[mark] else ".,".replace(mark, "")
        return float(plain[spelling].replace(".,".replace(own, ""), "").replace(",", "."))

    values = {each: value(each) for each in plain if each in fits["."] or each in fits[","]}
    return Parsed({each: number for each, number in values.items() if math.isfinite(number * number)}, doubt)


def read_numbers(spellings: Counter[str]) -> LabelColumn:
    values, doubt = parse_numbers(spellings)
    numbers = (
        np.repeat(list(values.values()), [spellings[each] for each in values]) if values else np.empty(0)
    )
    others, refusal = [each for each, _ in spellings.most_common() if each not in values], None
    problems = [*filter(None, [doubt]), *too_few(len(numbers))]
    if (unreadable := spellings.total() - len(numbers)) > MOST_UNREADABLE * spellings.total():
        refusal = (
            f"{unreadable:,} labels are not numbers, such as {listing(others, 3)}; check --label and "
            "--target."
        )
    elif others:
        problems.append(
            f"Rows whose label is no number, such as {listing(others, 3)}, are unlabelled: {unreadable:,}."
        )
    if len(set(values.values())) == 1:
        refusal = (
            refusal
            or f"Every document has the number {numbers[0]:g}, so there is nothing to learn; check --label."
        )
    summary = {}
    if len(numbers):
        summary = dict(zip(("min", "median", "max"), np.quantile(numbers, [0, 0.5, 1]).tolist(), strict=True))
        low, high = np.quantile(numbers, [0.05, 0.95])
        if high > low and (far := np.abs(numbers - summary["median"])).max() > 10 * (high - low):
            problems.append(
                f"{numbers[far.argmax()]:g} lies far from the other numbers, and will outweigh them; "
                "clear it if "
                "it means that a value is missing, or else train on the logarithms."
            )
    cells = {each: repr(number) for each, number in values.items()}
    return LabelColumn("number", cells, {}, problems, refusal, summary)
