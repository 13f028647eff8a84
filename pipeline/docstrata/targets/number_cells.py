"""A label column of numbers."""

from collections import Counter

import numpy as np

from docstrata.corpus.classes import too_few
from docstrata.corpus.labels import LabelColumn
from docstrata.corpus.tables.numbers import parse_numbers
from docstrata.corpus.tables.records import listing

MOST_UNREADABLE = 0.2  # the share of cells, such as n/a, that may be no number


def read_numbers(spellings: Counter[str]) -> LabelColumn:
    """Read each cell as a number. The rows of the few that hold none are unlabelled."""
    parsed = parse_numbers(spellings)
    values = parsed.values
    numbers = np.repeat(list(values.values()), np.array([spellings[spelling] for spelling in values], int))
    others = listing([spelling for spelling, _ in spellings.most_common() if spelling not in values], 3)
    n_unreadable = spellings.total() - len(numbers)

    problems = []
    refusal = None
    if parsed.is_ambiguous:
        refusal = parsed.doubt
    elif parsed.doubt:
        problems.append(parsed.doubt)
    problems.extend(too_few(len(numbers)))
    if n_unreadable > MOST_UNREADABLE * spellings.total():
        refusal = f"{n_unreadable:,} labels are not numbers, such as {others}; check --label and --target."
    elif n_unreadable:
        problems.append(f"Rows whose label is no number, such as {others}, are unlabelled: {n_unreadable:,}.")
    if refusal is None and len(set(values.values())) == 1:
        refusal = (
            f"Every document has the number {numbers[0]:g}, so there is nothing to learn; check --label."
        )

    summary = {}
    if len(numbers):
        summary = dict(zip(("min", "median", "max"), np.quantile(numbers, [0, 0.5, 1]).tolist(), strict=True))
        outlier = _outlier(numbers)
        if outlier is not None:
            problems.append(
                f"{outlier:g} lies far from the other numbers, and will outweigh them; clear it if it means "
                "that a value is missing, or else train on the logarithms."
            )
    cells = {spelling: repr(number) for spelling, number in values.items()}
    return LabelColumn("number", cells, {}, problems, refusal, summary)


def _outlier(numbers: np.ndarray) -> float | None:
    low, median, high = np.quantile(numbers, [0.05, 0.5, 0.95])
    distances = np.abs(numbers - median)
    if high > low and distances.max() > 10 * (high - low):
        return float(numbers[distances.argmax()])
    return None
