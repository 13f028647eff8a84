"""As much of a confusion matrix as a reader can take in."""

from typing import NamedTuple, Self

import numpy as np

from docstrata.targets.evaluation.scores import Scores

# The first is as many columns as fit across a phone. Of more classes, a matrix shows the second.
MOST_CLASSES_WHOLE, MOST_CLASSES_DRAWN = 23, 20
LISTED_CONFUSIONS = 10


class Confusion(NamedTuple):
    true: str
    predicted: str
    documents: int


class Matrix(NamedTuple):
    labels: list[str]
    counts: np.ndarray  # [true, predicted], with a last column for the classes left out, if any
    left_out: int

    @classmethod
    def of(cls, scores: Scores) -> Self:
        """Of too many classes, those with the most mistakes."""
        counts, labels = np.array(scores.confusion), list(scores.classes)
        if len(labels) <= MOST_CLASSES_WHOLE:
            return cls(labels, counts, 0)
        mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
        drawn = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES_DRAWN])
        kept = counts[np.ix_(drawn, drawn)]
        others = counts[drawn].sum(1) - kept.sum(1)
        return cls([labels[index] for index in drawn], np.c_[kept, others], len(labels) - len(drawn))

    @property
    def shares(self) -> np.ndarray:
        """Of each true class's documents."""
        return self.counts / self.counts.sum(1, keepdims=True).clip(min=1)


def commonest_confusions(scores: Scores) -> list[Confusion]:
    counts, labels = np.array(scores.confusion), list(scores.classes)
    np.fill_diagonal(counts, 0)
    cells = sorted(np.argwhere(counts).tolist(), key=lambda cell: -counts[tuple(cell)])[:LISTED_CONFUSIONS]
    return [Confusion(labels[row], labels[column], int(counts[row, column])) for row, column in cells]
