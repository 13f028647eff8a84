"""Scores for documents that have any number of labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from docstrata.targets.evaluation.metrics import MICRO_F1
from docstrata.targets.evaluation.scores import (
    BaseScores,
    ClassScores,
    class_scores,
    linearised,
    mean_interval,
)

LabelSets = Sequence[set[str]]


@dataclass(frozen=True)
class LabelSetScores(BaseScores):
    metric = MICRO_F1
    micro_f1: float
    ci_low: float
    ci_high: float
    macro_f1: float
    exact_match: float  # the share of documents with just the right labels
    documents: int
    classes: dict[str, ClassScores]

    @property
    def by_label(self) -> dict[str, ClassScores]:
        return {label: row for label, row in self.classes.items() if row.documents}

    def remarks(self) -> list[str]:
        untested = len(self.classes) - len(self.by_label)
        return [f"Labels that none of these documents has are not listed: {untested:,}."] if untested else []

    def columns(self) -> dict[str, str]:
        return super().columns() | {
            "macro-F1": f"{self.macro_f1:.1%}",
            "all right": f"{self.exact_match:.1%}",
        }


def document_f1(truth: LabelSets, predicted: LabelSets) -> tuple[np.ndarray, np.ndarray]:
    """Each document's F1, and its weight in micro-F1."""
    pairs = [
        (2 * len(true & given), len(true) + len(given)) for true, given in zip(truth, predicted, strict=True)
    ]
    shared, sizes = np.array(pairs, float).T
    return np.where(sizes, shared / sizes.clip(min=1), 1), sizes


def score_label_sets(truth: LabelSets, predicted: LabelSets, labels: Sequence[str]) -> LabelSetScores:
    """A true label that is not among `labels` counts as missed."""
    names = [*labels, *sorted(set(chain(*truth)) - set(labels))]
    counters = (Counter(chain(*sets)) for sets in (map(set.intersection, truth, predicted), truth, predicted))
    classes, macro_f1 = class_scores(names, *(np.array([each[name] for name in names]) for each in counters))
    f1, weights = document_f1(truth, predicted)
    values = linearised(f1, weights)
    low, high = np.clip(mean_interval(values), 0, 1).tolist()
    return LabelSetScores(
        float(values.mean()), low, high, macro_f1, float(np.mean(f1 == 1)), len(truth), classes
    )
