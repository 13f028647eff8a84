"""Seeded, stratified splits that never divide copies of a text, or a group."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from docstrata.config.sections import SplitSettings
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN, UNLABELLED, VALIDATION, WITHHELD

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Membership:
    """What a split needs to know of each document. Codes count from 0, and -1 is "none"."""

    labels: np.ndarray
    texts: np.ndarray  # equal for copies
    groups: np.ndarray
    folds: np.ndarray
    parts: np.ndarray  # the source's own part, or None


def codes(values: Iterable[object]) -> np.ndarray:
    seen: dict[object, int] = {None: -1}
    return np.array([seen.setdefault(value, len(seen) - 1) for value in values], dtype=np.int64)


def assign_parts(documents: Membership, settings: SplitSettings) -> np.ndarray:
    """Each document's part. What the source assigns is kept, unless a fold is asked for."""
    random = np.random.default_rng(settings.seed)
    labelled = documents.labels >= 0
    parts = np.where(labelled, TRAIN, UNLABELLED).astype(object)
    clusters = _clusters(documents if settings.groups else replace(documents, groups=np.full(len(parts), -1)))

    def stratified_chunks(boundaries: Sequence[float]) -> np.ndarray:
        pool = np.flatnonzero(parts == TRAIN)
        chunks = np.full(len(parts), -1)
        chunks[pool] = _cut(clusters[pool], documents.labels[pool], boundaries, random)
        return chunks

    if settings.fold is None:
        for part in (VALIDATION, TEST):
            parts[labelled & (documents.parts == part)] = part
    size = np.count_nonzero(parts == TRAIN)
    if settings.fold is not None:
        folds = documents.folds
        if folds.max() + 1 != settings.folds:
            folds = stratified_chunks([size * fold / settings.folds for fold in range(1, settings.folds)])
        parts[labelled & (folds == settings.fold)] = TEST
    elif settings.test and TEST not in parts:
        parts[stratified_chunks([settings.test * size]) == 0] = TEST
    if VALIDATION not in parts:
        parts[stratified_chunks([settings.validation * size]) == 0] = VALIDATION

    held_out = (
        (parts == VALIDATION) | (parts == TEST) | (~labelled & np.isin(documents.parts, [VALIDATION, TEST]))
    )
    parts[~labelled & np.isin(documents.texts, documents.texts[held_out])] = WITHHELD
    trained, tested = (documents.groups[(parts == part) & (documents.groups >= 0)] for part in (TRAIN, TEST))
    if shared := len(np.intersect1d(trained, tested)):
        cause = "the source's own split" if settings.groups else "split.groups=false"
        log.warning("groups that %s puts in both train and test: %d", cause, shared)
    _check(parts, documents.labels, needs_test=settings.test > 0 or settings.fold is not None)
    return parts


def stratified_sample(strata: np.ndarray, size: int, seed: int) -> np.ndarray:
    """[documents], true for `size` of them."""
    return _cut(np.arange(len(strata)), strata, [size], np.random.default_rng(seed)) == 0


def _clusters(documents: Membership) -> np.ndarray:
    """Labelled documents are joined by a shared text or group, through any number of steps."""
    n_documents = len(documents.labels)
    labelled = np.flatnonzero(documents.labels >= 0)
    grouped = labelled[documents.groups[labelled] >= 0]
    links = (
        np.r_[labelled, grouped],
        np.r_[documents.texts[labelled] + n_documents, documents.groups[grouped] + 2 * n_documents],
    )
    graph = coo_array((np.ones(len(links[0]), dtype=bool), links), shape=(3 * n_documents, 3 * n_documents))
    return connected_components(graph, directed=False)[1][:n_documents]


def _cut(
    clusters: np.ndarray, labels: np.ndarray, boundaries: Sequence[float], random: np.random.Generator
) -> np.ndarray:
    """Each document's chunk, when clusters are lined up with every class spread evenly, and cut.

    A class with a single cluster stands in the middle of the line, so it stays in training.
    """
    if not len(clusters):
        return clusters
    _, clusters, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    # A cluster of mixed labels counts under its commonest.
    classes = coo_array((np.ones(len(labels)), (clusters, labels))).tocsr().argmax(axis=1)
    shuffled, places = random.permutation(len(sizes)), np.empty(len(sizes))
    for label in np.unique(classes):
        members = shuffled[classes[shuffled] == label]
        places[members] = (sizes[members].cumsum() - sizes[members] / 2) / sizes[members].sum()
    line = shuffled[places[shuffled].argsort(kind="stable")]
    chunks = np.empty(len(sizes), dtype=np.int64)
    chunks[line] = np.searchsorted(boundaries, sizes[line].cumsum() - sizes[line] / 2)
    chunks[line[0]] = 0  # however large it is, so that the first chunk is never empty
    return chunks[clusters]


def _check(parts: np.ndarray, labels: np.ndarray, needs_test: bool) -> None:
    empty = [part for part in (TRAIN, VALIDATION, *[TEST] * needs_test) if part not in parts]
    if empty or len(np.unique(labels[parts == TRAIN])) < 2:
        problem = f"no {empty[0]} documents" if empty else "only one class to train on"
        raise UserError(
            f"the split leaves {problem}, since copies and groups stay together and a split column is kept; "
            "add documents, or use a finer group column or none"
        )
    if unlearned := len(np.setdiff1d(labels[labels >= 0], labels[parts == TRAIN])):
        log.warning("%d classes have no training document, so the model will never predict them", unlearned)
