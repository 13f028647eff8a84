"""Scores for a predicted number."""

from dataclasses import dataclass

import numpy as np

from docstrata.targets.evaluation.metrics import MAE, show_number
from docstrata.targets.evaluation.scores import BaseScores, mean_interval, wilson_interval

COVERAGE = 0.8  # the share of true values that the intervals are meant to hold


@dataclass(frozen=True)
class NumberScores(BaseScores):
    metric = MAE
    mae: float
    ci_low: float
    ci_high: float
    rmse: float
    pearson: float
    documents: int
    coverage: float | None = None  # None for a baseline, which gives no intervals
    interval_width: float | None = None

    def columns(self) -> dict[str, str]:
        return super().columns() | {"RMSE": show_number(self.rmse), "correlation": f"{self.pearson:z.3f}"}

    def remarks(self) -> list[str]:
        if self.coverage is None or self.interval_width is None:
            return []
        low, high = wilson_interval(round(self.coverage * self.documents), self.documents)
        return [
            f"The {COVERAGE:.0%} intervals hold {self.coverage:.1%} of the true values ({low:.1%} to "
            f"{high:.1%}), and are {show_number(self.interval_width)} wide on average. For a number, "
            "majority is the median."
        ]


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    """0 if either is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def score_numbers(truth: np.ndarray, predicted: np.ndarray, bounds: np.ndarray | None) -> NumberScores:
    """bounds: [2, documents], the ends of each prediction's interval."""
    errors, intervals = np.abs(predicted - truth), []
    if bounds is not None:
        intervals = [
            float(np.mean((bounds[0] <= truth) & (truth <= bounds[1]))),
            float(np.ptp(bounds, 0).mean()),
        ]
    low, high = mean_interval(errors)
    rmse, correlation = float(np.mean(errors**2) ** 0.5), pearson(truth, predicted)
    return NumberScores(float(errors.mean()), max(low, 0), high, rmse, correlation, len(truth), *intervals)
