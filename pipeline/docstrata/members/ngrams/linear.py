"""The linear model that the n-grams and the baselines fit: one output at a time, and block by block."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from docstrata.targets import Target

Matrix: TypeAlias = sparse.csr_matrix | np.ndarray  # [documents, features]
# From one output's truth, [documents], to its weights, [features], and its bias.
OutputFit: TypeAlias = Callable[[np.ndarray], tuple[np.ndarray, float]]
Advance: TypeAlias = Callable[[float], None]  # moves a progress bar


class Coefficients(NamedTuple):
    """A linear model multiplies rows of features by these weights, and adds these biases."""

    weights: np.ndarray  # [features, outputs]
    biases: np.ndarray  # [outputs]

    def scores(self, rows: Matrix) -> np.ndarray:
        """Score each row, [documents, outputs]."""
        return rows @ self.weights + self.biases


def fit_outputs(
    target: Target, truth: np.ndarray, n_features: int, fit: OutputFit, certainty: float, advance: Advance
) -> Coefficients:
    """Fit each output alone, and advance the progress bar by one for each.

    An output that always holds has only the bias `certainty`, and one that never holds has minus that.
    """
    n_outputs = len(target.labels)
    weights = np.zeros((n_features, n_outputs), np.float32)
    biases = np.zeros(n_outputs)
    # Of two classes, the first is the negation of the second, and needs no fit.
    is_mirrored = n_outputs == 2 and np.not_equal(*target.outputs(truth)).all()
    for output, wanted in enumerate(target.outputs(truth)):
        if n_features == 0 or np.all(wanted == wanted[0]):
            biases[output] = _bias_alone(wanted, certainty)
        elif output > 0 or not is_mirrored:
            weights[:, output], biases[output] = fit(wanted)
        advance(1)
    if is_mirrored:
        weights[:, 0] = -weights[:, 1]
        biases[0] = -biases[1]
    return Coefficients(weights, biases)


def average_in(means: Sequence[Coefficients], later_blocks: Iterable[Sequence[Coefficients]]) -> None:
    """Turn `means`, which are the first block's models, into the means over all the blocks, in place."""
    for n_blocks, models in enumerate(later_blocks, 2):
        for (mean_weights, mean_biases), model in zip(means, models, strict=True):
            mean_weights += (model.weights - mean_weights) / n_blocks
            mean_biases += (model.biases - mean_biases) / n_blocks


def _bias_alone(wanted: np.ndarray, certainty: float) -> float:
    if wanted.dtype == bool:
        return certainty * (2 * wanted.mean() - 1)
    return wanted.mean()
