"""From logits to probabilities and back. scipy has these too, but prediction does without it."""

from typing import Any

import numpy as np


def logsumexp(logits: np.ndarray) -> np.ndarray:
    """[documents]"""
    highest = logits.max(1)
    return highest + np.log(np.exp(logits - highest[:, None]).sum(1))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - logsumexp(logits)[:, None]


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(log_softmax(logits))


def expit(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: Any) -> Any:
    return np.log(probabilities) - np.log1p(-probabilities)
