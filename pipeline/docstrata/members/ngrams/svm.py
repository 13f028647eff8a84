"""Fit one output with liblinear, on features that naive Bayes may have scaled."""

import warnings
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC, LinearSVR

from docstrata.members.ngrams.linear import Matrix

TOLERANCE = 0.01
MOST_PASSES = 200


class NaiveBayes:
    """It tells how strongly each feature speaks for an output, as in Wang and Manning (2012)."""

    def __init__(self, counts: sparse.csr_matrix) -> None:
        self.counts = counts
        self.n_holders = counts.getnnz(0)  # [features]

    def log_ratios(self, wanted: np.ndarray) -> np.ndarray:
        """Compare the documents whose truth is above 0 with the rest, after adding one to each count."""
        # Among many classes each has few documents, so only those are read.
        positive_holders = self.counts[wanted > 0].getnnz(0)
        inside = 1.0 + positive_holders
        outside = 1.0 + self.n_holders - positive_holders
        return np.log(inside / inside.sum()) - np.log(outside / outside.sum())


def fit_output(
    rows: Matrix,
    wanted: np.ndarray,
    row_weights: np.ndarray | None = None,
    logistic: bool = False,
    **options: Any,
) -> tuple[np.ndarray, float]:
    """Fit an SVM or a logistic regression to booleans, or a ridge regression to numbers."""
    if wanted.dtype != bool:
        learner = LinearSVR(loss="squared_epsilon_insensitive", dual=True, **options)
    elif logistic:
        learner = LogisticRegression(solver="liblinear", dual=True, **options)
    else:
        learner = LinearSVC(dual=True, **options)
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),  # validation judges the fit
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        learner.fit(rows, wanted, row_weights)
    return learner.coef_.ravel(), float(learner.intercept_[0])


def fit_svm(rows: sparse.csr_matrix, wanted: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    """Fit one output repeatably, and return its weights and its bias."""
    return fit_output(rows, wanted, C=c, tol=TOLERANCE, max_iter=MOST_PASSES, random_state=0)


def fit_scaled_svm(
    rows: sparse.csr_matrix, wanted: np.ndarray, scales: np.ndarray, c: float
) -> tuple[np.ndarray, float]:
    """Fit on columns that are multiplied by `scales`, and return weights for the columns as they were."""
    values = rows.data * scales[rows.indices]
    weights, bias = fit_svm(sparse.csr_matrix((values, rows.indices, rows.indptr), rows.shape), wanted, c)
    return weights * scales, bias
