"""Accuracy with its interval, per-class scores and the confusion matrix."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from docstrata.corpus.labels import as_numbers
from docstrata.targets.evaluation.metrics import ACCURACY, Metric

_Z_95 = 1.959963984540054

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    documents: int


class BaseScores:
    """What the scores of every target offer to tables, reports and trackers."""

    metric: ClassVar[Metric]  # the field that has the interval, and on which models are compared
    ci_low: float
    ci_high: float
    documents: int

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        classes = {label: ClassScores(**row) for label, row in stored.get("classes", {}).items()}
        return cls(**stored | ({"classes": classes} if "classes" in stored else {}))

    @property
    def score(self) -> float:
        return getattr(self, self.metric.key)

    @property
    def by_label(self) -> dict[str, ClassScores]:
        return getattr(self, "classes", {})

    def figures(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int | float)}

    def columns(self) -> dict[str, str]:
        """Its row in a table of models."""
        interval = self.metric.show_range(self.ci_low, self.ci_high)
        return {self.metric.title: self.metric.show(self.score), "95% interval": interval}

    def remarks(self) -> list[str]:
        """Sentences to go under that table."""
        return []


@dataclass(frozen=True)
class Scores(BaseScores):
    metric = ACCURACY
    accuracy: float
    ci_low: float
    ci_high: float
    macro_f1: float
    documents: int
    classes: dict[str, ClassScores]
    confusion: list[list[int]]  # [true][predicted], in the order of `classes`

    def figures(self) -> dict[str, float]:
        return super().figures() | self.rating_figures()

    def columns(self) -> dict[str, str]:
        return super().columns() | {"macro-F1": f"{self.macro_f1:.1%}"}

    def remarks(self) -> list[str]:
        sentence = (
            "Taking the labels as ratings, the mean absolute error is {:.3f}, and quadratic kappa {:.3f}."
        )
        return [sentence.format(*ratings.values())] if (ratings := self.rating_figures()) else []

    def rating_figures(self) -> dict[str, float]:
        """For ratings, which are three labels or more, all of them numbers."""
        if len(self.classes) < 3 or (values := as_numbers(list(self.classes))) is None:
            return {}
        gaps, seen = np.abs(np.subtract.outer(values, values)), np.array(self.confusion) / self.documents
        by_chance = float((np.outer(seen.sum(1), seen.sum(0)) * gaps**2).sum())
        kappa = 1 - float((seen * gaps**2).sum()) / by_chance if by_chance else 0.0
        return {"mean_absolute_error": float((seen * gaps).sum()), "quadratic_kappa": kappa}


def score(truth: Sequence[str], predicted: Sequence[str], labels: Sequence[str]) -> Scores:
    """A true label that is not among `labels` counts as wrong, and gets a row of its own."""
    names = [*labels, *sorted(set(truth) - set(labels))]
    index = {name: position for position, name in enumerate(names)}
    confusion = np.zeros((len(names), len(names)), dtype=np.int64)
    np.add.at(confusion, ([index[label] for label in truth], [index[label] for label in predicted]), 1)
    hits, actual, guessed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    classes, macro_f1 = class_scores(names, hits, actual, guessed)
    return Scores(
        float(hits.sum() / len(truth)),
        *wilson_interval(int(hits.sum()), len(truth)),
        macro_f1,
        len(truth),
        classes,
        confusion.tolist(),
    )


def class_scores(
    names: Sequence[str], hits: np.ndarray, actual: np.ndarray, guessed: np.ndarray
) -> tuple[dict[str, ClassScores], float]:
    """And the mean F1 of the labels that are true of any document, or given to any."""
    precision, recall = hits / guessed.clip(min=1), hits / actual.clip(min=1)
    f1, used = 2 * hits / (actual + guessed).clip(min=1), actual + guessed > 0
    rows = zip(precision.tolist(), recall.tolist(), f1.tolist(), actual.tolist(), strict=True)
    by_name = {name: ClassScores(*row) for name, row in zip(names, rows, strict=True)}
    return by_name, float(f1[used].mean()) if used.any() else 0.0


def warn_of_unseen(scores: BaseScores, labels: Sequence[str]) -> None:
    if unseen := {name: row.documents for name, row in scores.by_label.items() if name not in labels}:
        names = ", ".join(map(repr, list(unseen)[:10]))
        count = sum(unseen.values())
        log.warning("%d documents have labels that the model never saw, and count as wrong: %s", count, names)


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    """Student's 95%."""
    from scipy.special import stdtrit

    radius = (
        stdtrit(len(values) - 1, 0.975) * values.std() / (len(values) - 1) ** 0.5 if values[1:].size else 0
    )
    return float(values.mean() - radius), float(values.mean() + radius)


def linearised(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Values whose plain mean is the weighted one, and varies as it does: the delta method."""
    mean = np.average(values, weights=weights) if weights.any() else 0.0
    return mean + (values - mean) * weights / (weights.mean() or 1)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """95%, for the sampling of documents. It leaves out the spread between training seeds."""
    # scipy.stats has it too, but importing that would add most of a second to `evaluate`.
    square = _Z_95**2
    centre = (successes + square / 2) / (trials + square)
    radius = _Z_95 * (successes * (trials - successes) / trials + square / 4) ** 0.5 / (trials + square)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)
