"""Thresholds for labels so rare that a calibrated model would hardly ever give them."""

from collections.abc import Iterable, Sequence

import numpy as np

LEAST_RECALL = 0.2  # a label that is found less often out of fold may never be predicted for new texts
# A threshold must find so many held-out documents, and so be more than one document's luck.
FEWEST_HITS = 2
# It may give the label only so many times as often as it is true, which bounds what other labels lose.
MOST_EXCESS = 2
LEAST_LIFT = 2  # its precision, as a multiple of the label's share


def rare_thresholds(
    labels: Sequence[str], probabilities: np.ndarray, truth: Iterable[np.ndarray], given: Iterable[np.ndarray]
) -> dict[str, float]:
    """Give each label that is hardly ever found the probability at which its held-out F1 is highest.

    `truth` and `given` have booleans for each label in turn, [documents].
    """
    thresholds = {}
    for label, column, is_true, is_given in zip(labels, probabilities.T, truth, given, strict=True):
        if np.sum(is_true & is_given) >= LEAST_RECALL * is_true.sum():
            continue
        threshold = _best_threshold(column, is_true)
        if threshold is not None and _f1(column >= threshold, is_true) > _f1(is_given, is_true):
            thresholds[label] = threshold
    return thresholds


def _f1(is_given: np.ndarray, is_true: np.ndarray) -> float:
    return float(2 * np.sum(is_given & is_true) / (is_given.sum() + is_true.sum()))


def _best_threshold(probabilities: np.ndarray, is_true: np.ndarray) -> float | None:
    order = np.argsort(-probabilities, kind="stable")[: MOST_EXCESS * is_true.sum() + 1]
    ranked = probabilities[order]
    hits = is_true[order].cumsum()[:-1]
    counts = np.arange(1, len(order))
    is_usable = (np.diff(ranked) < 0) & (hits >= FEWEST_HITS) & (hits >= LEAST_LIFT * is_true.mean() * counts)
    if not is_usable.any():
        return None
    f1 = 2 * hits / (counts + is_true.sum())
    best = np.argmax(f1 * is_usable)
    return float(ranked[best : best + 2].mean())
