"""How far scores agree with people's labels. An interval resamples whole reviews."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics import average_precision_score

FOLDS, RESAMPLES = 10, 2000
QUANTILES = np.linspace(0, 1, 101)  # of the polarities: the thresholds that are tried


def confusions(truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[3, 3], of classes from 0 to 2."""
    return np.bincount(3 * truth + answers, minlength=9).reshape(3, 3)


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """From confusions, [..., true class, answer]."""
    totals = counts.sum(-1) + counts.sum(-2)
    return np.mean(2 * np.diagonal(counts, 0, -2, -1) / totals.clip(min=1e-9), -1)


def best_thresholds(polarities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The two that give the highest macro-F1. A polarity that equals one falls below it."""
    candidates = np.quantile(polarities, QUANTILES)
    below = (polarities <= candidates[:, None]).astype(int) @ np.eye(3, dtype=int)[truth]
    low, high = np.triu_indices(len(candidates))
    counts = np.stack([below[low], below[high] - below[low], below[-1] - below[high]], -1)
    best = macro_f1(counts).argmax()
    return candidates[[low[best], high[best]]]


def cross_validated(polarities: Sequence[np.ndarray], truths: Sequence[np.ndarray]) -> np.ndarray:
    """[reviews, 3, 3]: each one's confusions, under thresholds chosen on the other folds' reviews."""
    folds = np.random.default_rng(0).permutation(len(truths)) % FOLDS
    counts = np.zeros((len(truths), 3, 3), int)
    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold).tolist()
        thresholds = best_thresholds(
            *(np.concatenate([each[review] for review in others]) for each in (polarities, truths))
        )
        for review in np.flatnonzero(folds == fold).tolist():
            answers = (polarities[review][:, None] > thresholds).sum(1)
            counts[review] = confusions(truths[review], answers)
    return counts


def average_precisions(rankings: Sequence[np.ndarray], marks: Sequence[np.ndarray]) -> np.ndarray:
    """[reviews]: the area under each one's precision-recall curve, without interpolation."""
    return np.array([average_precision_score(*pair) for pair in zip(marks, rankings, strict=True)])


def with_interval(by_review: np.ndarray, figure: Callable[[np.ndarray], np.ndarray] = np.asarray) -> str:
    """The `figure` of the reviews' mean, in percent, and its 95% bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(by_review), size=(RESAMPLES, len(by_review)))
    low, high = 100 * np.quantile(figure(by_review[draws].mean(1)), [0.025, 0.975])
    return f"{100 * figure(by_review.mean(0)):.1f} ({low:.1f} to {high:.1f})"
