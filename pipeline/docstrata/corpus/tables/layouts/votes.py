"""One answer from those of several annotators."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import median
from typing import Any

from docstrata.corpus.tables.cells import is_blank, is_plain
from docstrata.corpus.tables.numbers import MOST_WHOLE_RATINGS, parse_numbers
from docstrata.corpus.tables.records import Record, Skip, as_text

Ballot = list[str]  # the labels that one annotator gave to one document
Verdict = str | list[str] | Skip | None

TIE = Skip("tied annotations")


def as_ballot(answer: Any) -> Ballot:
    """Spans and rankings label no whole document, so they give an empty ballot."""
    labels = (answer if isinstance(answer, list) else [answer]) if is_plain(answer) else []
    return list(dict.fromkeys(as_text(label) for label in labels if not is_blank(label)))


def majority(ballots: Sequence[Ballot]) -> Verdict:
    """The commonest label. Where an annotator gave several, each label that most annotators gave."""
    if not ballots:
        return None
    if max(map(len, ballots)) < 2:
        (winner, votes), *others = Counter(map(tuple, ballots)).most_common(2)
        return TIE if others and others[0][1] == votes else winner[0] if winner else []
    counts = Counter(label for ballot in ballots for label in ballot)
    chosen = [label for label, votes in counts.items() if 2 * votes > len(ballots)]
    is_split = any(2 * votes == len(ballots) for votes in counts.values())
    return TIE if is_split or not (chosen or 2 * ballots.count([]) > len(ballots)) else chosen


def settle(documents: Sequence[Sequence[Ballot] | Skip]) -> list[Verdict]:
    """Each document's answer to one question.

    To choose nothing is an answer if the options are boxes to tick, as they are where anyone chose several
    or there is only one. Otherwise the question was left out.
    """
    cast = [ballot for ballots in documents if not isinstance(ballots, Skip) for ballot in ballots]
    has_boxes = any(len(ballot) > 1 for ballot in cast) or len(set().union(*cast)) == 1
    numbers = parse_numbers(answers := set().union(*cast)).values
    is_score = not has_boxes and len(numbers) == len(answers) > MOST_WHOLE_RATINGS

    def verdict(ballots: list[Ballot]) -> Verdict:
        """Scores seldom agree exactly, so they get their median."""
        return (
            repr(median(numbers[each] for (each,) in ballots))
            if is_score and ballots[1:]
            else majority(ballots)
        )

    return [
        ballots if isinstance(ballots, Skip) else verdict([each for each in ballots if each or has_boxes])
        for ballots in documents
    ]


def gather(
    rows: Iterable[Record], key: Callable[[Record], Hashable]
) -> list[tuple[int, list[dict[str, Any]]]]:
    """Each document's first number and all its rows, which may lie anywhere in the file."""
    documents: dict[Hashable, tuple[int, list[dict[str, Any]]]] = {}
    for number, cells in rows:
        documents.setdefault(key((number, cells)), (number, []))[1].append(cells)
    return list(documents.values())


def objects(cell: Any) -> list[dict[str, Any]]:
    return [each for each in cell if isinstance(each, dict)] if isinstance(cell, list) else []
