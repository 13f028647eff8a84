"""A linear model is fitted on one block of documents at a time, and the fits are averaged."""

import numpy as np
import pyarrow as pa

Block = tuple[list[pa.Table], np.ndarray]  # training documents, and each one's label


def stratified_folds(labels: np.ndarray, n_folds: int) -> np.ndarray:
    """Each document's fold. They are dealt class by class, since a file may be sorted by its labels."""
    return np.argsort(np.argsort(labels, kind="stable")) % n_folds


def update_mean(mean: np.ndarray, last: np.ndarray, n_values: int) -> None:
    """In place, to the mean of `n_values`, of which `last` is new."""
    mean += (last - mean) / n_values
