"""Calibrate the scores of classes by temperature scaling."""

import numpy as np

from docstrata.targets.logistic import log_softmax

TEMPERATURE_RANGE = (0.05, 20.0)


def softened_targets(labels: np.ndarray, n_labels: int) -> np.ndarray:
    """Return Platt's targets, which keep a small, error-free validation set from asking for certainty."""
    doubt = 1 / (len(labels) + 2)
    return np.where(np.eye(n_labels, dtype=bool)[labels], 1 - doubt, doubt / (n_labels - 1))


def log_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean cross-entropy of the true labels, in nats."""
    log_probabilities = log_softmax(logits.astype(float))
    return -float(log_probabilities[np.arange(len(labels)), labels].mean())


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Find the divisor of the logits that gives the lowest log loss."""
    from scipy.optimize import minimize_scalar

    targets = softened_targets(labels, logits.shape[1])

    def loss(log_temperature: float) -> float:
        return -float((targets * log_softmax(logits.astype(float) / np.exp(log_temperature))).sum())

    best = minimize_scalar(loss, bounds=np.log(TEMPERATURE_RANGE), method="bounded")
    return float(np.exp(best.x))
