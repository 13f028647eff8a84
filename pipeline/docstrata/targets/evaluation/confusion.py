"""Cut a confusion matrix down to what a reader can take in."""

from typing import NamedTuple, Self

import numpy as np

from docstrata.targets.evaluation.scores import Scores

MOST_CLASSES_WHOLE = 23  # as many columns as fit across a phone
MOST_CLASSES_DRAWN = 20  # of a matrix that has more
LISTED_CONFUSIONS = 10


class Confusion(NamedTuple):
    """This many documents of one class were taken for another."""

    true: str
    predicted: str
    documents: int


class Matrix(NamedTuple):
    """A confusion matrix is drawn with these classes."""

    labels: list[str]
    counts: np.ndarray  # [true, predicted], with a last column for the classes left out, if any
    left_out: int

    @classmethod
    def of(cls, scores: Scores) -> Self:
        """Keep every class, or if there are too many, those with the most mistakes."""
        counts = np.array(scores.confusion)
        labels = list(scores.classes)
        if len(labels) <= MOST_CLASSES_WHOLE:
            return cls(labels, counts, left_out=0)
        mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
        worst_first = np.argsort(-mistakes, kind="stable")
        drawn = np.sort(worst_first[:MOST_CLASSES_DRAWN])
        kept = counts[np.ix_(drawn, drawn)]
        others = counts[drawn].sum(1) - kept.sum(1)
        drawn_labels = [labels[index] for index in drawn]
        return cls(drawn_labels, np.column_stack([kept, others]), left_out=len(labels) - len(drawn))

    @property
    def shares(self) -> np.ndarray:
        """Each count is given as a share of its true class's documents."""
        return self.counts / self.counts.sum(1, keepdims=True).clip(min=1)


def commonest_confusions(scores: Scores) -> list[Confusion]:
    """List the pairs of classes that are most often confused, commonest first."""
    counts = np.array(scores.confusion)
    np.fill_diagonal(counts, 0)
    labels = list(scores.classes)
    confusions = []
    for row, column in np.argwhere(counts):
        confusions.append(Confusion(labels[row], labels[column], int(counts[row, column])))
    confusions.sort(key=lambda confusion: -confusion.documents)
    return confusions[:LISTED_CONFUSIONS]
