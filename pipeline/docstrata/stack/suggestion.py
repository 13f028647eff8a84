"""Choose the documents to label next: the least sure, thinned out by k-means (Zhdanov, 2019)."""

import math
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

CANDIDATES = 5  # for each document that is chosen
MOST_CLUSTERS = 100  # in one run of k-means, whose cost is the clusters times the documents
_ROUGH_STEPS = 10  # of the k-means that only brings like documents together


class Pool(NamedTuple):
    """A pool holds a row for each document that may be chosen."""

    rows: np.ndarray
    keys: np.ndarray  # equal for copies of a text
    margins: np.ndarray  # of its answer over the next, from 0 to 1
    vectors: np.ndarray
    logits: np.ndarray

    def take(self, rows: np.ndarray) -> "Pool":
        """Select rows by their positions or by a mask."""
        return Pool(*(column[rows] for column in self))


def worth_labelling(chunks: Iterable[Pool], limit: int) -> Pool | None:
    """Return the chosen documents, the least sure first, or None if there are no chunks."""
    most_candidates = CANDIDATES * limit
    held: list[Pool] = []
    for chunk in chunks:
        held.append(chunk)
        # Thinning only a list that has doubled bounds both the memory and the copying.
        if sum(len(pool.keys) for pool in held) > 2 * most_candidates:
            held = [_least_sure(held, most_candidates)]
    if not held:
        return None
    candidates = _least_sure(held, most_candidates)
    if len(candidates.keys) <= limit:
        return candidates
    return candidates.take(np.sort(_varied(candidates, limit)))


def _least_sure(pools: list[Pool], count: int) -> Pool:
    joined = Pool(*map(np.concatenate, zip(*pools, strict=True)))
    _, distinct = np.unique(joined.keys, return_index=True)
    order = np.argsort(joined.margins[distinct], kind="stable")
    return joined.take(distinct[order[:count]])


def _varied(candidates: Pool, limit: int) -> np.ndarray:
    """Return the positions of `limit` candidates that differ from each other."""
    if limit <= MOST_CLUSTERS:
        return _nearest_to_centres(candidates, limit)
    # Like candidates are put side by side and cut into equal blocks, and each block gives an equal share.
    n_blocks = math.ceil(limit / MOST_CLUSTERS)
    clusters = _distances(candidates, n_blocks, _ROUGH_STEPS).argmin(1)
    blocks = np.array_split(np.argsort(clusters, kind="stable"), n_blocks)
    shares = map(len, np.array_split(np.arange(limit), n_blocks))
    chosen = []
    for block, share in zip(blocks, shares, strict=True):
        chosen.append(block[_nearest_to_centres(candidates.take(block), share)])
    return np.concatenate(chosen)


def _nearest_to_centres(candidates: Pool, count: int) -> np.ndarray:
    is_chosen = np.zeros(len(candidates.keys), bool)
    for from_centre in _distances(candidates, count).T:
        nearest = np.where(is_chosen, np.inf, from_centre).argmin()
        is_chosen[nearest] = True
    return np.flatnonzero(is_chosen)


def _distances(candidates: Pool, n_clusters: int, most_steps: int = 300) -> np.ndarray:
    """Run k-means, and return each candidate's distance from each centre: [candidates, clusters]."""
    from sklearn.cluster import KMeans  # it takes a second to import
    from sklearn.exceptions import ConvergenceWarning

    means = KMeans(n_clusters, n_init=1, max_iter=most_steps, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # some vectors may be equal
        return means.fit_transform(candidates.vectors, sample_weight=1.001 - candidates.margins)
