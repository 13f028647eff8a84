"""Ridge regression on documents' vectors. It keeps only sums, so its memory does not grow with the corpus."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from docstrata.targets import Target

# In units of a vector's mean squared distance from the centre.
PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
NAMES_PRIOR = 0.3  # the weight to expect for the labels' names, against 1 for the regression


@dataclass(eq=False)
class Head:
    centre: np.ndarray  # [width]
    weights: np.ndarray  # [width, labels]
    biases: np.ndarray  # [labels]

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**safetensors.numpy.load(data))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in vars(self).items()})

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """An empty document, whose vector is zero, gets the biases."""
        centred = np.where(vectors.any(1, keepdims=True), vectors - self.centre, 0)
        return centred @ self.weights + self.biases


def fit_head(
    shards: Iterable[np.ndarray | None],
    truth: np.ndarray,
    folds: np.ndarray,
    names: np.ndarray,
    target: Target,
) -> tuple[Head, np.ndarray]:
    """A head fitted on all the documents, and the out-of-fold scores of those whose fold is not -1.

    `names`, [labels, width], are the vectors of the labels' own names. A text's likeness to them counts too.
    Where a vector holds several layers, each has a regression of its own.
    """
    moments: dict[int, np.ndarray] = {}
    held_shards, start, regressands = [], 0, target.regressands(truth)
    for vectors in shards:
        assert vectors is not None
        own = slice(start, start := start + len(vectors))
        rows = np.hstack([np.ones((len(vectors), 1)), vectors, regressands[own]])
        for fold in np.unique(folds[own]).tolist():
            inside = rows[(folds[own] == fold) & vectors.any(1)]
            moments[fold] = moments.get(fold, 0) + inside[:, : 1 + vectors.shape[1]].T @ inside
        held_shards.append(vectors[folds[own] >= 0])
    held, held_folds, total = (
        np.concatenate(held_shards),
        folds[folds >= 0],
        np.sum(list(moments.values()), 0),
    )
    held_truth, width, centre = truth[folds >= 0], held.shape[1], _solve(total)[0].centre
    candidates = []  # each one's weights, its out-of-fold scores, and the weight to expect for it
    for layer in np.split(np.arange(width), target.encoder_layers):
        own_moments = np.ix_(np.r_[0, 1 + layer], np.r_[0, 1 + layer, len(total) : total.shape[1]])
        scores = np.zeros((len(PENALTIES), len(held), regressands.shape[1]))
        for fold in np.unique(held_folds).tolist():
            heads, inside = _solve((total - moments[fold])[own_moments]), held_folds == fold
            scores[:, inside] = [head.scores(held[np.ix_(inside, layer)]) for head in heads]
        best = int(np.argmin([target.validate_calibrated(each, held_truth).loss for each in scores]))
        weights = np.zeros((width, regressands.shape[1]))
        weights[layer] = _solve(total[own_moments])[best].weights
        candidates.append((weights, scores[best], 1.0))
    if len(names) > 1:
        likeness = Head(centre, (names - names.mean(0)).T, np.zeros(1))
        candidates.append((likeness.weights, likeness.scores(held), NAMES_PRIOR))
    all_weights, all_scores, priors = zip(*candidates, strict=True)
    mixture = target.calibrate(all_scores, held_truth, priors)
    head = Head(centre, np.tensordot(mixture.scales, all_weights, 1), np.array(mixture.biases))
    return head, mixture.logits(*all_scores)


def _solve(moments: np.ndarray) -> list[Head]:
    """A head for each penalty, from the products of [1, vectors] with [1, vectors, regressands]."""
    count, width = max(moments[0, 0], 1), len(moments) - 1
    means = moments[0, 1:] / count
    scatter = moments[1:, 1:] - count * np.outer(means[:width], means)
    values, axes = np.linalg.eigh(scatter[:, :width])
    unit, products = max(values.sum() / count, 1e-9), axes.T @ scatter[:, width:]
    return [
        Head(means[:width], axes @ (products / (values + penalty * unit)[:, None]), np.zeros(1))
        for penalty in PENALTIES
    ]
