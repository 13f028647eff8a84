"""Which spellings are one class, what the class is called, and the order of classes."""

import json
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

log = logging.getLogger(__name__)

# Only 5.0 becomes 5: the codes 01 and 1, or 1.10 and 1.1, may well be different classes.
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+|\d+,\d\d?)")
_ZERO_WIDTH = re.compile("[\x00\u200b\ufeff]")
_BRACKETED = re.compile(r"(?:c?\(|[\[{])(.*)[)\]}]", re.DOTALL)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")

Sample = Sequence[tuple[str, str]]  # different texts' openings, each with its label as written


@dataclass(frozen=True)
class LabelColumn:
    """What a target makes of a table's labels."""

    target: str
    cells: dict[str, str]  # by spelling. One that is not here counts as no label.
    counts: dict[str, int]  # of documents, by label, in the order of `sort_labels`
    problems: list[str]
    refusal: str | None = None  # why no model can be trained on it
    values: dict[str, float] = field(default_factory=dict)  # the min, median and max of a number

    def doubted(self, problem: str) -> Self:
        """Return the same reading with this problem first."""
        return replace(self, problems=[problem, *self.problems])


def listed_labels(spelling: str) -> list[str] | None:
    """Return the labels in a list as JSON, Python, numpy or R prints one, or None for any other spelling."""
    spelling = spelling.strip()
    bracketed = _BRACKETED.fullmatch(spelling)
    if bracketed is None:
        return None
    inside = bracketed[1]
    items = None
    is_all_quoted = not _QUOTED.sub("", inside).strip(", \n")
    if is_all_quoted:
        items = [re.sub(r"\\(.)", r"\1", single or double) for single, double in _QUOTED.findall(inside)]
    with suppress(ValueError, RecursionError):
        items = json.loads(spelling, parse_int=str, parse_float=str) or items
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return None
    return [item.strip() for item in items if label_key(item)]


def label_key(label: str) -> str:
    """Return a key that is equal for spellings of one class: Spam and `spam `, or 5 and 5.0."""
    key = " ".join(unicodedata.normalize("NFKC", _ZERO_WIDTH.sub("", label)).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def merge_labels(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each spelling to its class's name: the commonest spelling, without spaces around it."""
    classes: defaultdict[str, list[str]] = defaultdict(list)
    for spelling in counts:
        classes[label_key(spelling)].append(spelling)

    names: dict[str, str] = {}
    for spellings in classes.values():
        votes: Counter[str] = Counter()
        for spelling in spellings:
            votes[spelling.strip()] += counts[spelling]
        # Ties must not depend on the order of the rows.
        name = min(votes, key=lambda spelling: (-votes[spelling], len(spelling), spelling))
        names.update(dict.fromkeys(spellings, name))
        if len(spellings) > 1:
            log.info("The labels %s are one class, %r.", ", ".join(map(repr, spellings)), name)
    return names


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Sort labels by value if all are numbers, and otherwise alphabetically."""
    ordered = sorted(labels, key=lambda label: (label.casefold(), label))
    if as_numbers(ordered) is None:
        return ordered
    return sorted(ordered, key=_as_number)


def as_numbers(labels: Sequence[str]) -> list[float] | None:
    """Return the labels' values, or None unless every label is a number."""
    if all(_NUMBER.fullmatch(label.strip()) for label in labels):
        return list(map(_as_number, labels))
    return None


def _as_number(label: str) -> float:
    return float(label.replace(",", "."))
