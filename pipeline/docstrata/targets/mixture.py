"""Weights for several models' scores, fitted on documents that none of them was trained on."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from docstrata.targets.calibration import softened_targets
from docstrata.targets.logistic import log_softmax

# The priors' deviations, of a log weight from the others' and of a bias. A few documents move them little.
WEIGHT_DEVIATION, BIAS_DEVIATION = 0.7, 0.2
ANCHOR_DEVIATION, PATTERN_DEVIATION = 0.1, 10.0
LOG_WEIGHT_RANGE = (-12.0, 4.0)

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # of logits: summed over documents, and its gradient


class Mixture(BaseModel):
    """Calibrated logits are the biases plus each model's scores times its scale."""

    scales: list[float]
    biases: list[float]
    shares: list[float]  # the scales, in units of each model's own spread, as parts of 1

    @classmethod
    def of_one(cls, temperature: float) -> "Mixture":
        return cls(scales=[1 / temperature], biases=[0], shares=[1])

    def then(self, second: "Mixture") -> "Mixture":
        """Return the mixture that applies `second`, which is of one model, to this one's logits."""
        [scale] = second.scales
        biases = np.multiply(self.biases, scale) + second.biases
        return Mixture(
            scales=np.multiply(self.scales, scale).tolist(), biases=biases.tolist(), shares=self.shares
        )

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
    targets = softened_targets(labels, centred.shape[2])

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(logits)
        return -(targets * logs).sum(), np.exp(logs) - targets

    return _fit(centred, loss, prior, anchored, BIAS_DEVIATION, np.empty((0, centred.shape[2])))


def fit_separate_outputs(
    scores: Sequence[np.ndarray],
    loss: Loss,
    prior: Sequence[float],
    anchored: bool,
    bias_deviation: float,
    patterns: np.ndarray,
) -> Mixture:
    """As `fit_mixture`, for outputs that do not compete, so that the level of the scores matters.

    Each output has a bias of its own, and a share in the `patterns` of biases, [patterns, outputs].
    """
    stacked = np.stack(scores).astype(float)
    levels = stacked.mean((1, 2))
    mixture = _fit(stacked - levels[:, None, None], loss, prior, anchored, bias_deviation, patterns)
    return mixture.model_copy(update={"biases": (mixture.biases - levels @ mixture.scales).tolist()})


def _fit(
    centred: np.ndarray,
    data_loss: Loss,
    prior: Sequence[float],
    anchored: bool,
    bias_deviation: float,
    patterns: np.ndarray,
) -> Mixture:
    from scipy.optimize import minimize

    spreads = np.sqrt(np.square(centred).mean((1, 2))).clip(min=1e-6)
    centred /= spreads[:, None, None]
    (n_models, _, n_labels), expected = centred.shape, np.log(prior)
    variances = (
        np.repeat([WEIGHT_DEVIATION, bias_deviation, PATTERN_DEVIATION], [n_models, n_labels, len(patterns)])
        ** 2
    )

    def unpacked(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_weights, biases, amounts = np.split(point, [n_models, n_models + n_labels])
        return np.exp(log_weights), biases + amounts @ patterns

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = unpacked(point)
        value, errors = data_loss(np.tensordot(weights, centred, 1) + biases)
        departures = point[:n_models] - expected
        departures = np.r_[
            departures - departures.mean(), point[n_models:]
        ]  # the weights' common scale is free
        pulls = departures / variances
        value += pulls @ departures / 2
        if anchored:
            drift = np.log(weights.sum() / spreads[0]) / ANCHOR_DEVIATION
            value += drift**2 / 2
            pulls[:n_models] += drift / ANCHOR_DEVIATION * weights / weights.sum()
        by_label = errors.sum(0)
        return value, pulls + np.r_[weights * np.tensordot(centred, errors), by_label, patterns @ by_label]

    start = np.r_[expected, np.zeros(n_labels + len(patterns))]
    bounds = [LOG_WEIGHT_RANGE] * n_models + [(-np.inf, np.inf)] * (len(start) - n_models)
    weights, biases = unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)
    return Mixture(
        scales=(weights / spreads).tolist(), biases=biases.tolist(), shares=(weights / weights.sum()).tolist()
    )
