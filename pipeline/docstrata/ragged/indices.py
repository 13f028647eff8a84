"""Compute indices into runs that are laid end to end, on the host."""

import numpy as np


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Join range(start, start + count) for each pair, without a loop."""
    return np.repeat(starts - offsets_of(counts), counts) + np.arange(counts.sum())


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Return where each run starts."""
    return boundaries(counts)[:-1]


def boundaries(counts: np.ndarray) -> np.ndarray:
    """Return where each run starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
