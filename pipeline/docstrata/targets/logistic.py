"""Turn logits into probabilities and back. SciPy has these too, but prediction does without it."""

from typing import Any

import numpy as np


def logsumexp(logits: np.ndarray) -> np.ndarray:
    """Return the log of each row's summed exponentials, without overflow."""
    highest = logits.max(1)
    return highest + np.log(np.exp(logits - highest[:, None]).sum(1))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Turn each row of logits into log-probabilities."""
    return logits - logsumexp(logits)[:, None]


def softmax(logits: np.ndarray) -> np.ndarray:
    """Turn each row of logits into probabilities that add up to 1."""
    return np.exp(log_softmax(logits))


def expit(logits: np.ndarray) -> np.ndarray:
    """Turn log-odds into probabilities, without overflow."""
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: Any) -> Any:
    """Turn probabilities into log-odds."""
    return np.log(probabilities) - np.log1p(-probabilities)
