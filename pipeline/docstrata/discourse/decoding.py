"""Decode greedily from the top. Every span of one depth, in every document, is split in one step."""

from collections.abc import Callable

import numpy as np

from docstrata.discourse.network import Spans
from docstrata.ragged.indices import offsets_of, ranges

# A span with more gaps than this is split at one of its central ones. That bounds a tree's
# depth, and so keeps the time linear where a list of thousands would lose one item at each step.
MOST_CANDIDATES = 256


def candidate_splits(start: np.ndarray, end: np.ndarray) -> tuple[Spans, np.ndarray]:
    """Return the ways to split each span [start, end) of two EDUs or more, and how many each has."""
    n_gaps = end - start - 1
    counts = np.minimum(n_gaps, MOST_CANDIDATES)
    middle = ranges(start + 1 + (n_gaps - counts) // 2, counts)
    return Spans(np.repeat(start, counts), middle, np.repeat(end, counts)), counts


def split_top_down(score: Callable[[Spans], np.ndarray], start: np.ndarray, end: np.ndarray) -> Spans:
    """Return the nodes of a binary tree over each span [start, end), ordered by end and then by width."""
    levels = [np.empty((3, 0), dtype=np.int64)]
    while (end - start > 1).any():
        is_divisible = end - start > 1
        start = start[is_divisible]
        end = end[is_divisible]
        candidates, counts = candidate_splits(start, end)
        middle = candidates.middle[_first_maxima(score(candidates), counts)]
        levels.append(np.stack([start, middle, end]))
        start = np.concatenate([start, middle])
        end = np.concatenate([middle, end])
    start, middle, end = np.concatenate(levels, axis=1)
    order = np.lexsort((-start, end))
    return Spans(start[order], middle[order], end[order])


def _first_maxima(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the index of the first highest score in each run of `counts` scores."""
    offsets = offsets_of(counts)
    maxima = np.flatnonzero(scores == np.repeat(np.maximum.reduceat(scores, offsets), counts))
    return maxima[np.searchsorted(maxima, offsets)]
