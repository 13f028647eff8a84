"""Fit weights for several models' scores, on documents that none of them was trained on."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from docstrata.targets.calibration import softened_targets
from docstrata.targets.logistic import log_softmax

# These are the standard deviations of normal priors, which a few documents cannot outweigh.
WEIGHT_DEVIATION = 0.7  # of a log weight from the others'
BIAS_DEVIATION = 0.2
ANCHOR_DEVIATION = 0.1  # of the log of the weights' sum, from the calibrated model's scale
PATTERN_DEVIATION = 10.0
LOG_WEIGHT_RANGE = (-12.0, 4.0)

# A loss takes logits, and gives its sum over the documents and its gradient.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Mixture(BaseModel):
    """Calibrated logits are the biases plus each model's scores times its scale."""

    scales: list[float]
    biases: list[float]
    shares: list[float]  # the scales, in units of each model's own spread, as parts of 1

    @classmethod
    def of_one(cls, temperature: float) -> "Mixture":
        """Make the mixture that only divides one model's scores by a temperature."""
        return cls(scales=[1 / temperature], biases=[0], shares=[1])

    def then(self, second: "Mixture") -> "Mixture":
        """Return the mixture that applies `second`, which is of one model, to this one's logits."""
        [scale] = second.scales
        biases = np.multiply(self.biases, scale) + second.biases
        return Mixture(
            scales=np.multiply(self.scales, scale).tolist(), biases=biases.tolist(), shares=self.shares
        )

    def logits(self, *scores: np.ndarray) -> np.ndarray:
        """Add up the models' scores, which come in the order of the scales."""
        return np.tensordot(self.scales, np.stack(scores), 1) + self.biases


def fit_mixture(
    scores: Sequence[np.ndarray], labels: np.ndarray, prior: Sequence[float], anchored: bool = False
) -> Mixture:
    """Fit a logistic regression with a positive weight for each model.

    `prior` gives the shares to expect. With `anchored`, the first model is calibrated already, and the
    weights' sum is held near its scale.
    """
    centred = np.stack(scores).astype(float)  # [models, documents, labels]
    centred -= centred.mean(2, keepdims=True)
    targets = softened_targets(labels, centred.shape[2])

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(logits)
        return -(targets * log_probabilities).sum(), np.exp(log_probabilities) - targets

    return _fit(centred, loss, prior, anchored, BIAS_DEVIATION, np.empty((0, centred.shape[2])))


def fit_separate_outputs(
    scores: Sequence[np.ndarray],
    loss: Loss,
    prior: Sequence[float],
    anchored: bool,
    bias_deviation: float,
    patterns: np.ndarray,
) -> Mixture:
    """Fit a mixture for outputs that do not compete, so that the level of the scores matters.

    Each output has a bias of its own, and a share in the `patterns` of biases, [patterns, outputs].
    """
    stacked = np.stack(scores).astype(float)
    levels = stacked.mean((1, 2))
    mixture = _fit(stacked - levels[:, None, None], loss, prior, anchored, bias_deviation, patterns)
    biases = mixture.biases - levels @ mixture.scales
    return mixture.model_copy(update={"biases": biases.tolist()})


def _fit(
    centred: np.ndarray,
    data_loss: Loss,
    prior: Sequence[float],
    anchored: bool,
    bias_deviation: float,
    patterns: np.ndarray,
) -> Mixture:
    """Minimise the loss plus the priors. A point holds the log weights, biases and patterns' amounts."""
    from scipy.optimize import minimize

    spreads = np.sqrt(np.square(centred).mean((1, 2))).clip(min=1e-6)
    centred /= spreads[:, None, None]
    n_models, _, n_labels = centred.shape
    expected_log_weights = np.log(prior)
    deviations = [WEIGHT_DEVIATION, bias_deviation, PATTERN_DEVIATION]
    variances = np.repeat(deviations, [n_models, n_labels, len(patterns)]) ** 2

    def weights_and_biases(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_weights, biases, amounts = np.split(point, [n_models, n_models + n_labels])
        return np.exp(log_weights), biases + amounts @ patterns

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = weights_and_biases(point)
        value, errors = data_loss(np.tensordot(weights, centred, 1) + biases)
        label_errors = errors.sum(0)
        weight_gradient = weights * np.tensordot(centred, errors)
        data_gradient = np.concatenate([weight_gradient, label_errors, patterns @ label_errors])

        # The weights' common scale is free, so the prior holds only their ratios.
        weight_departures = point[:n_models] - expected_log_weights
        departures = np.concatenate([weight_departures - weight_departures.mean(), point[n_models:]])
        prior_gradient = departures / variances
        value += prior_gradient @ departures / 2
        if anchored:
            drift = np.log(weights.sum() / spreads[0]) / ANCHOR_DEVIATION
            value += drift**2 / 2
            prior_gradient[:n_models] += drift / ANCHOR_DEVIATION * weights / weights.sum()
        return value, prior_gradient + data_gradient

    n_unbounded = n_labels + len(patterns)
    start = np.concatenate([expected_log_weights, np.zeros(n_unbounded)])
    bounds = [LOG_WEIGHT_RANGE] * n_models + [(-np.inf, np.inf)] * n_unbounded
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
    weights, biases = weights_and_biases(best.x)
    return Mixture(
        scales=(weights / spreads).tolist(),
        biases=biases.tolist(),
        shares=(weights / weights.sum()).tolist(),
    )
