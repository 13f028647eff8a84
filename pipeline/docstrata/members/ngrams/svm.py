"""A linear model of each of a target's outputs, one at a time."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC, LinearSVR

from docstrata.members.baselines.features import Matrix
from docstrata.targets import Target

Terms = tuple[np.ndarray, Any]  # weights, [features] or [features, outputs], and biases


def fit_outputs(
    target: Target, truth: np.ndarray, n_features: int, fit: Callable[[np.ndarray], Terms], certain: float
) -> Terms:
    """An output that never varies is all bias: `certain` if it always holds, or else minus that."""
    n_outputs = len(target.labels)
    weights, biases = np.zeros((n_features, n_outputs), np.float32), np.zeros(n_outputs)
    is_mirrored = n_outputs == 2 and np.not_equal(*target.outputs(truth)).all()
    for output, wanted in enumerate(target.outputs(truth)):
        if np.all(wanted == wanted[0]):
            biases[output] = certain * (2 * wanted[0] - 1) if wanted.dtype == bool else wanted[0]
        elif output or not is_mirrored:
            weights[:, output], biases[output] = fit(wanted)
    if is_mirrored:
        weights[:, 0], biases[0] = -weights[:, 1], -biases[1]
    return weights, biases


def fit_output(
    rows: Matrix, wanted: np.ndarray, shares: np.ndarray | None = None, logistic: bool = False, **options: Any
) -> Terms:
    """An SVM or a logistic regression for booleans, and ridge regression for numbers."""
    if wanted.dtype != bool:
        learner = LinearSVR(loss="squared_epsilon_insensitive", dual=True, **options)
    elif logistic:
        learner = LogisticRegression(solver="liblinear", dual=True, **options)
    else:
        learner = LinearSVC(dual=True, **options)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # validation judges the fit
        learner.fit(rows, wanted, shares)
    return learner.coef_.ravel(), float(learner.intercept_[0])
