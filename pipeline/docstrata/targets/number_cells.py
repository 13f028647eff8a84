"""A label column of numbers."""

from collections import Counter

import numpy as np

from docstrata.corpus.classes import too_few
from docstrata.corpus.labels import LabelColumn
from docstrata.corpus.tables.numbers import parse_numbers
from docstrata.corpus.tables.records import listing

MOST_UNREADABLE = 0.2  # the share of cells, such as n/a, that may be no number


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
