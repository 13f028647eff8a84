"""Accuracy with its interval, per-class scores and the confusion matrix."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_Z_95 = 1.959963984540054

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    documents: int


@dataclass(frozen=True)
class Scores:
    accuracy: float
    ci_low: float
    ci_high: float
    macro_f1: float
    documents: int
    classes: dict[str, ClassScores]
    confusion: list[list[int]]  # [true][predicted], in the order of `classes`


def score(truth: Sequence[str], predicted: Sequence[str], labels: Sequence[str]) -> Scores:
    """A true label that is not among `labels` counts as wrong, and gets a row of its own."""
    names = [*labels, *sorted(set(truth) - set(labels))]
    index = {name: position for position, name in enumerate(names)}
    confusion = np.zeros((len(names), len(names)), dtype=np.int64)
    np.add.at(confusion, ([index[label] for label in truth], [index[label] for label in predicted]), 1)
    hits, actual, guessed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    precision, recall = hits / guessed.clip(min=1), hits / actual.clip(min=1)
    f1 = 2 * hits / (actual + guessed).clip(min=1)
    rows = zip(precision.tolist(), recall.tolist(), f1.tolist(), actual.tolist(), strict=True)
    return Scores(
        float(hits.sum() / len(truth)),
        *wilson_interval(int(hits.sum()), len(truth)),
        float(f1[actual + guessed > 0].mean()),
        len(truth),
        {name: ClassScores(*row) for name, row in zip(names, rows, strict=True)},
        confusion.tolist(),
    )


def warn_of_unseen(scores: Scores, labels: Sequence[str]) -> None:
    if unseen := {name: row.documents for name, row in scores.classes.items() if name not in labels}:
        names = ", ".join(map(repr, list(unseen)[:10]))
        count = sum(unseen.values())
        log.warning("%d documents have labels that the model never saw, and count as wrong: %s", count, names)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """95%, for the sampling of documents. It leaves out the spread between training seeds."""
    # scipy.stats has it too, but importing that would add most of a second to `evaluate`.
    square = _Z_95**2
    centre = (successes + square / 2) / (trials + square)
    radius = _Z_95 * (successes * (trials - successes) / trials + square / 4) ** 0.5 / (trials + square)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)
