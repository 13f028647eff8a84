"""Weights for several models' scores, fitted on documents that none of them was trained on."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import log_softmax

from docstrata.targets.calibration import softened_targets

# The priors' deviations, of a log weight from the others' and of a bias. A few documents move them little.
WEIGHT_DEVIATION, BIAS_DEVIATION = 0.7, 0.2
ANCHOR_DEVIATION = 0.1
LOG_WEIGHT_RANGE = (-12.0, 4.0)


class Mixture(BaseModel):
    """Calibrated logits are the biases plus each model's scores times its scale."""

    scales: list[float]
    biases: list[float]
    shares: list[float]  # the scales, in units of each model's own spread, as parts of 1

    @classmethod
    def of_one(cls, temperature: float) -> "Mixture":
        return cls(scales=[1 / temperature], biases=[0], shares=[1])

    def logits(self, *scores: np.ndarray) -> np.ndarray:
        return np.tensordot(self.scales, np.stack(scores), 1) + self.biases


def fit_mixture(
    scores: Sequence[np.ndarray], labels: np.ndarray, prior: Sequence[float], anchored: bool = False
) -> Mixture:
    """Logistic regression with one positive weight a model. `prior` gives the shares to expect.

    With `anchored`, the first model is calibrated already, and the weights' sum is held near its scale.
    """
    centred = np.stack(scores).astype(float)  # [models, documents, labels]
    centred -= centred.mean(2, keepdims=True)
    spreads = np.sqrt(np.square(centred).mean((1, 2))).clip(min=1e-6)
    centred /= spreads[:, None, None]
    n_models, _, n_labels = centred.shape
    targets, expected = softened_targets(labels, n_labels), np.log(prior)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = np.exp(point[:n_models]), point[n_models:]
        logs = log_softmax(np.tensordot(weights, centred, 1) + biases, axis=1)
        errors, departures = np.exp(logs) - targets, point[:n_models] - expected
        departures -= departures.mean()  # their common scale is free
        pulls = np.r_[departures / WEIGHT_DEVIATION**2, biases / BIAS_DEVIATION**2]
        value = pulls @ np.r_[departures, biases] / 2 - (targets * logs).sum()
        if anchored:
            drift = np.log(weights.sum() / spreads[0]) / ANCHOR_DEVIATION
            value += drift**2 / 2
            pulls[:n_models] += drift / ANCHOR_DEVIATION * weights / weights.sum()
        return value, pulls + np.r_[weights * np.tensordot(centred, errors), errors.sum(0)]

    bounds = [LOG_WEIGHT_RANGE] * n_models + [(-np.inf, np.inf)] * n_labels
    best = minimize(loss, np.r_[expected, np.zeros(n_labels)], jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = np.exp(best[:n_models])
    return Mixture(
        scales=(weights / spreads).tolist(),
        biases=best[n_models:].tolist(),
        shares=(weights / weights.sum()).tolist(),
    )
