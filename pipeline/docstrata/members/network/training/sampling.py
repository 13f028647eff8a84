"""Spend an epoch on the documents that still have something to teach."""

import numpy as np

from docstrata.targets import Target

CERTAIN_ERROR = 0.2  # a document with this much probability on wrong classes is always drawn
LEAST_CHANCE = 0.15  # every document has this chance of being drawn


def importance_weights(
    logits: np.ndarray, labels: np.ndarray, random: np.random.Generator, target: Target
) -> np.ndarray:
    """Draw the documents, and return each one's weight, which is 0 for one that is skipped.

    Any other weight is inverse to the document's chance, so the gradient is unbiased. Those average 1.
    """
    errors = target.errors(logits, labels)
    chances = np.sqrt(errors.clip(min=0) / CERTAIN_ERROR).clip(LEAST_CHANCE, 1)
    chances[errors.argmax()] = 1  # so that no epoch is empty
    is_drawn = random.random(len(labels)) < chances
    return np.where(is_drawn, chances.mean() / chances, 0).astype(np.float32)
