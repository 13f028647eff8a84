"""Score a predicted number."""

from dataclasses import dataclass

import numpy as np

from docstrata.targets.evaluation.metrics import MAE, show_number
from docstrata.targets.evaluation.scores import BaseScores, mean_interval, wilson_interval

COVERAGE = 0.8  # the share of true values that the intervals are meant to hold


@dataclass(frozen=True)
class NumberScores(BaseScores):
    """A model of a number is ranked by its mean absolute error."""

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
    """Return Pearson's correlation, or 0 if either array is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def score_numbers(truth: np.ndarray, predicted: np.ndarray, bounds: np.ndarray | None) -> NumberScores:
    """Score the predictions, and their intervals if `bounds` gives the ends, as [2, documents]."""
    coverage = None
    interval_width = None
    if bounds is not None:
        coverage = float(np.mean((bounds[0] <= truth) & (truth <= bounds[1])))
        interval_width = float(np.ptp(bounds, 0).mean())
    errors = np.abs(predicted - truth)
    low, high = mean_interval(errors)
    return NumberScores(
        mae=float(errors.mean()),
        ci_low=max(low, 0),
        ci_high=high,
        rmse=float(np.mean(errors**2) ** 0.5),
        pearson=pearson(truth, predicted),
        documents=len(truth),
        coverage=coverage,
        interval_width=interval_width,
    )
