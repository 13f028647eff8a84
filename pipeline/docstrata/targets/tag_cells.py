"""Several labels in one cell: as a list, or between separators."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, pairwise

from docstrata.corpus.classes import stray_stops, too_few
from docstrata.corpus.labels import LabelColumn, label_key, listed_labels, merge_labels, sort_labels
from docstrata.corpus.tables.limits import MOST_CLASSES
from docstrata.corpus.tables.records import listing

FEW_EXAMPLES = 5
# The likeliest first. The last # of C# or F# separates nothing.
SEPARATORS = {
    name: re.compile(pattern)
    for name, pattern in {";": "[;；]", "|": r"\|", "\n": "\n", ",": "[,，、]", "#": r"#(?![#\s]|$)"}.items()
}


def as_cell(labels: Iterable[str]) -> str:
    return json.dumps(sort_labels(set(labels)), ensure_ascii=False)


def split(spelling: str, separator: str | None) -> list[str]:
    if (listed := listed_labels(spelling)) is not None:
        return listed
    if (spelling := spelling.strip())[:1] + spelling[-1:] in (
        "[]",
        "{}",
    ):  # as Spark and Postgres print lists
        spelling = spelling[1:-1]
    parts = SEPARATORS[separator].split(spelling) if separator else [spelling]
    return [part.strip() for part in parts if label_key(part)]


def recombination(spellings: Counter[str], separator: str) -> float:
    """Of the documents whose cell this would split, the share in which two parts also occur apart.

    Tags do, and the halves of "Food, drink" or of "Yes, definitely" do not.
    """
    parts = {each: frozenset(map(label_key, split(each, separator))) for each in spellings}
    uses = Counter(chain.from_iterable(set(parts.values())))
    divided = [each for each in spellings if len(parts[each]) > 1 and listed_labels(each) is None]
    recombined = [each for each in divided if sum(uses[part] > 1 for part in parts[each]) > 1]
    return sum(map(spellings.__getitem__, recombined)) / (sum(map(spellings.__getitem__, divided)) or 1)


def find_separator(spellings: Counter[str]) -> str | None:
    """The one that best explains the cells. Beside lists, a plain cell is one label unless it recombines."""
    plain = {each: count for each, count in spellings.items() if listed_labels(each) is None}
    has_lists = any(map(listed_labels, spellings))
    divided = {
        name: sum(count for each, count in plain.items() if len(split(each, name)) > 1) for name in SEPARATORS
    }
    evidence = {name: recombination(spellings, name) for name in SEPARATORS if divided[name]}
    found = [name for name in evidence if evidence[name] > 0.5 or not has_lists]
    return max(found, key=lambda name: divided[name] * evidence[name], default=None)


def read_tags(spellings: Counter[str]) -> LabelColumn:
    separator = find_separator(spellings)
    tags = {each: split(each, separator) for each in spellings}
    if separator == ",":
        tags = _rejoined(tags, spellings)
    uses: Counter[str] = Counter()
    for each, own in tags.items():
        uses.update(dict.fromkeys(own, spellings[each]))
    names, counts = merge_labels(uses), Counter[str]()
    for each, own in tags.items():
        counts.update(dict.fromkeys(map(names.__getitem__, own), spellings[each]))
    cells = {each: as_cell(map(names.__getitem__, own)) for each, own in tags.items()}
    problems, refusal = [*too_few(spellings.total()), *stray_stops(counts)], None
    if rare := sort_labels(name for name in counts if counts[name] < FEW_EXAMPLES):
        problems.append(
            f"Labels with under {FEW_EXAMPLES} examples will seldom be given: {listing(rare, 10)}."
        )
    if len(counts) > 1 and set(map(len, tags.values())) == {1}:
        problems.append(
            "No cell holds several labels. Give each text one row, with semicolons between its labels."
        )
    if len(set(cells.values())) == 1:
        refusal = "Every document has the same labels, so there is nothing to learn; check --label."
    elif len(counts) > MOST_CLASSES:
        refusal = (
            f"There are {len(counts):,} different labels, and the limit is {MOST_CLASSES:,}; check --label."
        )
    return LabelColumn(
        "labels", cells, {name: counts[name] for name in sort_labels(counts)}, problems, refusal
    )


def known_tags(labels: Sequence[str]) -> Callable[[str], list[str]]:
    """A reader of cells, with whichever separator finds most of a model's labels in each."""
    known = {label_key(label): label for label in labels}
    with_commas = {tuple(map(label_key, split(label, ","))): label for label in labels}
    longest = max(map(len, with_commas), default=1)

    def rejoined(parts: list[str]) -> list[str]:
        joined = []
        while parts:
            keys = tuple(map(label_key, parts[:longest]))
            size = next((size for size in range(len(keys), 1, -1) if keys[:size] in with_commas), 1)
            joined.append(with_commas[keys[:size]] if size > 1 else parts[0])
            parts = parts[size:]
        return joined

    @cache
    def read(spelling: str) -> list[str]:
        if label_key(spelling) in known:
            return [known[label_key(spelling)]]
        readings = [
            rejoined(split(spelling, name)) if name == "," else split(spelling, name) for name in SEPARATORS
        ]
        best = listed_labels(spelling) or max(
            readings, key=lambda parts: sum(label_key(part) in known for part in parts)
        )
        return [known.get(label_key(part), part) for part in best]

    return read


def _rejoined(tags: dict[str, list[str]], spellings: Counter[str]) -> dict[str, list[str]]:
    """Parts that occur more than once, and only side by side, are one label that holds a comma."""
    uses, pairs = Counter[str](), Counter[tuple[str, str]]()
    for each, own in tags.items():
        uses.update(dict.fromkeys(own, spellings[each]))
        pairs.update(dict.fromkeys(pairwise(own), spellings[each]))
    joined: dict[str, list[str]] = {}
    for each, own in tags.items():
        joined[each] = own[:1]
        for before, part in pairwise(own):
            is_bound = 1 < pairs[before, part] == uses[before] == uses[part]
            joined[each].append(f"{joined[each].pop()}, {part}" if is_bound else part)
    return joined
