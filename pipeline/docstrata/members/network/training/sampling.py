"""Spend an epoch on the documents that still have something to teach."""

import numpy as np

from docstrata.targets import DEFAULT_TARGET, Target

# A document with this much probability on wrong classes is always drawn; any has this least chance.
CERTAIN_ERROR, LEAST_CHANCE = 0.2, 0.15


def importance_weights(
    logits: np.ndarray, labels: np.ndarray, random: np.random.Generator, target: Target = DEFAULT_TARGET
) -> np.ndarray:
    """[documents]: 0 for one that is skipped, else inverse to its chance, so the gradient is unbiased.

    They average 1 over the documents that are drawn.
    """
    errors = target.errors(logits, labels)
    chances = np.sqrt(errors.clip(min=0) / CERTAIN_ERROR).clip(LEAST_CHANCE, 1)
    chances[errors.argmax()] = 1  # so that no epoch is empty
    return np.where(random.random(len(labels)) < chances, chances.mean() / chances, 0).astype(np.float32)
