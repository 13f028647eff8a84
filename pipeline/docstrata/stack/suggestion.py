"""Which documents to label next: the least sure, thinned out by k-means (Zhdanov, 2019)."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

CANDIDATES = 5  # for each one that is chosen


class Pool(NamedTuple):
    """A row for each document."""

    places: np.ndarray
    keys: np.ndarray  # equal for copies of a text
    leads: np.ndarray  # of its answer over the next, from 0 to 1
    vectors: np.ndarray
    logits: np.ndarray

    def take(self, rows: np.ndarray) -> "Pool":
        return Pool(*(column[rows] for column in self))


def worth_labelling(chunks: Iterable[Pool], limit: int) -> Pool | None:
    """The least sure first, or None if there are none. Memory holds only the candidates and one chunk."""
    pool = None
    for chunk in chunks:
        pool = chunk if pool is None else Pool(*map(np.concatenate, zip(pool, chunk, strict=True)))
        pool = pool.take(np.unique(pool.keys, return_index=True)[1])
        pool = pool.take(np.argsort(pool.leads, kind="stable")[: CANDIDATES * limit])
    if pool is None or len(pool.places) <= limit:
        return pool
    from sklearn.cluster import KMeans  # it takes a second to import
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # some vectors may be equal
        means = KMeans(limit, n_init=1, random_state=0)
        distances = means.fit_transform(pool.vectors, sample_weight=1.001 - pool.leads)
    chosen = np.zeros(len(distances), bool)
    for from_mean in distances.T:
        chosen[np.where(chosen, np.inf, from_mean).argmin()] = True
    return pool.take(chosen)
