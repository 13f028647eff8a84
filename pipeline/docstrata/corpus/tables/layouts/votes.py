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
    """Return an answer's labels. Spans and rankings label no whole document, so they give none."""
    if not is_plain(answer):
        return []
    labels = answer if isinstance(answer, list) else [answer]
    return list(dict.fromkeys(as_text(label) for label in labels if not is_blank(label)))


def majority(ballots: Sequence[Ballot]) -> Verdict:
    """Return the commonest label, or where an annotator gave several, those that most annotators gave."""
    if not ballots:
        return None
    if max(map(len, ballots)) < 2:
        return _commonest(ballots)
    counts = Counter(label for ballot in ballots for label in ballot)
    if any(2 * votes == len(ballots) for votes in counts.values()):
        return TIE
    chosen = [label for label, votes in counts.items() if 2 * votes > len(ballots)]
    most_chose_nothing = 2 * ballots.count([]) > len(ballots)
    return chosen if chosen or most_chose_nothing else TIE


def _commonest(ballots: Sequence[Ballot]) -> Verdict:
    (winner, votes), *others = Counter(map(tuple, ballots)).most_common(2)
    if others and others[0][1] == votes:
        return TIE
    return winner[0] if winner else []


def settle(documents: Sequence[Sequence[Ballot] | Skip]) -> list[Verdict]:
    """Return each document's answer to one question.

    To choose nothing is an answer if the options are boxes to tick, as they are where anyone chose several
    or there is only one. Otherwise the question was left out.
    """
    cast = [ballot for ballots in documents if not isinstance(ballots, Skip) for ballot in ballots]
    answers = {label for ballot in cast for label in ballot}
    has_boxes = any(len(ballot) > 1 for ballot in cast) or len(answers) == 1
    numbers = parse_numbers(answers).values
    is_score = not has_boxes and len(numbers) == len(answers) > MOST_WHOLE_RATINGS

    def verdict(ballots: Sequence[Ballot] | Skip) -> Verdict:
        if isinstance(ballots, Skip):
            return ballots
        counted = [ballot for ballot in ballots if ballot or has_boxes]
        if is_score and len(counted) > 1:  # scores seldom agree exactly
            return repr(median(numbers[ballot[0]] for ballot in counted))
        return majority(counted)

    return list(map(verdict, documents))


def gather(
    rows: Iterable[Record], key: Callable[[Record], Hashable]
) -> list[tuple[int, list[dict[str, Any]]]]:
    """Return each document's first number and all its rows, which may lie anywhere in the file."""
    documents: dict[Hashable, tuple[int, list[dict[str, Any]]]] = {}
    for record in rows:
        number, cells = record
        _, gathered = documents.setdefault(key(record), (number, []))
        gathered.append(cells)
    return list(documents.values())


def objects(cell: Any) -> list[dict[str, Any]]:
    """Return the objects in a cell that is a list, and none for any other cell."""
    if not isinstance(cell, list):
        return []
    return [item for item in cell if isinstance(item, dict)]
