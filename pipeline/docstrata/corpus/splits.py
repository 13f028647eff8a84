"""Seeded, stratified splits that never divide copies of a text, or a group."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from docstrata.config.sections import SplitSettings
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN, UNLABELLED, VALIDATION, WITHHELD

# A class of more texts or groups than this gets near enough its shares by chance.
_SMALL_CLASS = 100
_LARGEST_CLUSTER = 0.5  # of the documents, that copies and groups together may chain
INNER_FOLDS = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Membership:
    """What a split needs to know of each document. Codes count from 0, and -1 is "none"."""

    labels: np.ndarray
    texts: np.ndarray  # equal for copies
    groups: np.ndarray
    folds: np.ndarray
    parts: np.ndarray  # the source's own part, or None
    draws: np.ndarray | None = None  # from `hashed_draws`, for a stable split


def codes(values: Iterable[object]) -> np.ndarray:
    seen: dict[object, int] = {None: -1}
    return np.array([seen.setdefault(value, len(seen) - 1) for value in values], dtype=np.int64)


def hashed_draws(keys: Iterable[bytes], seed: int) -> np.ndarray:
    """Uniform between 0 and 1, and a function of the key and the seed alone."""
    digests = (hashlib.blake2b(key, digest_size=6, salt=b"%d" % seed).digest() for key in keys)
    return (np.fromiter(map(int.from_bytes, digests), float) + 0.5) / 2**48


def assign_parts(documents: Membership, settings: SplitSettings) -> np.ndarray:
    """Each document's part. What the source assigns is kept, unless a fold is asked for."""
    random = np.random.default_rng(settings.seed)
    labelled = documents.labels >= 0
    parts = np.where(labelled, TRAIN, UNLABELLED).astype(object)
    groups = documents.groups if settings.groups else np.full(len(parts), -1)
    clusters = _clusters(labelled, documents.texts, groups)

    if settings.fold is None:
        for part in (VALIDATION, TEST):
            parts[labelled & (documents.parts == part)] = part
    free = parts == TRAIN
    size, places = np.count_nonzero(free), np.zeros(len(parts))
    if documents.draws is not None and size:
        places[free] = _stable_places(clusters[free], documents.labels[free], documents.draws[free])

    def stratified_chunks(boundaries: Sequence[float], line: np.ndarray = places) -> np.ndarray:
        pool, chunks = parts == TRAIN, np.full(len(parts), -1)
        if documents.draws is None:
            chunks[pool] = _cut(clusters[pool], documents.labels[pool], boundaries, random)
        else:
            chunks[pool] = np.searchsorted(boundaries, size * line[pool])
            chunks[pool & (line == line[pool].min(initial=1))] = 0
        return chunks

    if settings.fold is not None:
        folds = documents.folds
        if folds.max() + 1 != settings.folds:
            folds = stratified_chunks([size * fold / settings.folds for fold in range(1, settings.folds)])
        parts[labelled & (folds == settings.fold)] = TEST
    elif settings.test and TEST not in parts:
        parts[stratified_chunks([settings.test * size]) == 0] = TEST
    if VALIDATION not in parts:
        # Backwards from where the test rows start, so that the two parts' moving edges never meet.
        backwards = ((settings.fold or 0) / settings.folds - places) % 1
        parts[stratified_chunks([settings.validation * size], backwards) == 0] = VALIDATION

    held_out = np.isin(np.where(labelled, parts, documents.parts), [VALIDATION, TEST])
    held_out |= ~labelled & np.isin(groups, groups[held_out & (groups >= 0)])
    parts[~labelled & np.isin(documents.texts, documents.texts[held_out])] = WITHHELD
    trained = documents.groups[(parts == TRAIN) & (documents.groups >= 0)]
    for part in (VALIDATION, TEST):
        if shared := len(np.intersect1d(trained, documents.groups[parts == part])):
            cause = "split.groups=false"
            if settings.groups:
                cause = "the source's own split" if part in documents.parts else "keeping copies together"
            log.warning("groups that %s puts in both train and %s: %d", cause, part, shared)

    needed = (TRAIN, VALIDATION, *[TEST] * (settings.test > 0 or settings.fold is not None))
    empty, learned = [part for part in needed if part not in parts], documents.labels[parts == TRAIN]
    if empty or len(np.unique(learned)) < 2:
        problem = f"no {empty[0]} documents" if empty else "only one class to train on"
        raise UserError(f"the split leaves {problem}, since {_why_unfilled(documents, clusters, free)}")
    if unlearned := len(np.setdiff1d(documents.labels[labelled], learned)):
        log.warning("%d classes have no training document, so the model may never predict them", unlearned)
    return parts


def inner_folds(documents: Membership, parts: np.ndarray, settings: SplitSettings) -> np.ndarray:
    """Each document's fold for weighing members: 0 for validation, from 1 in training, and otherwise -1."""
    train, folds = parts == TRAIN, np.where(parts == VALIDATION, 0, -1).astype(np.int8)
    groups = documents.groups if settings.groups else np.full(len(parts), -1)
    clusters, labels = _clusters(train, documents.texts, groups)[train], documents.labels[train]
    if documents.draws is not None:  # numbered by their draws, so that the rows' order changes nothing
        places = np.ones(len(parts) * 3)
        np.minimum.at(places, clusters, documents.draws[train])
        clusters = np.unique(places[clusters], return_inverse=True)[1]
    boundaries = [len(labels) * fold / INNER_FOLDS for fold in range(1, INNER_FOLDS)]
    folds[train] = 1 + _cut(clusters, labels, boundaries, np.random.default_rng(settings.seed))
    return folds


def stratified_sample(strata: np.ndarray, size: int, seed: int) -> np.ndarray:
    """[documents], true for `size` of them."""
    return _cut(np.arange(len(strata)), strata, [size], np.random.default_rng(seed)) == 0


def _clusters(labelled: np.ndarray, texts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Labelled documents are joined by a shared text or group, through any number of steps.

    Texts such as "Thanks!" can chain most groups into one. Then whichever tie holds more documents prevails.
    """
    clusters = _components(labelled, texts, groups)
    grouped = labelled & (groups >= 0)
    if not grouped.any():
        return clusters
    largest_part = max(np.bincount(texts[labelled]).max(), np.bincount(groups[grouped]).max())
    if np.bincount(clusters).max() <= max(largest_part, _LARGEST_CLUSTER * labelled.sum()):
        return clusters
    groups_of_text = np.bincount(np.unique([texts[grouped], groups[grouped]], axis=1)[0])
    if np.mean(groups_of_text[texts[grouped]] > 1) > 0.5:
        return texts
    return np.where(grouped, len(texts) + groups, texts)


def _components(labelled: np.ndarray, texts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    n_documents = len(labelled)
    grouped = labelled & (groups >= 0)
    documents = np.r_[np.flatnonzero(labelled), np.flatnonzero(grouped)]
    shared = np.r_[texts[labelled] + n_documents, groups[grouped] + 2 * n_documents]
    graph = coo_array((np.ones(len(shared), bool), (documents, shared)), (3 * n_documents, 3 * n_documents))
    return connected_components(graph, directed=False)[1][:n_documents]


def _cut(
    clusters: np.ndarray, labels: np.ndarray, boundaries: Sequence[float], random: np.random.Generator
) -> np.ndarray:
    """Each document's chunk, when clusters are lined up with every class spread evenly, and cut.

    A class with a single cluster stands in the middle of the line, so it stays in training.
    """
    if not len(clusters):
        return clusters
    clusters, sizes, classes = _cluster_summary(clusters, labels)
    shuffled, places = random.permutation(len(sizes)), np.empty(len(sizes))
    for label in np.unique(classes):
        members = shuffled[classes[shuffled] == label]
        places[members] = _midpoints(sizes[members]) / sizes[members].sum()
    line = shuffled[places[shuffled].argsort(kind="stable")]
    chunks = np.empty(len(sizes), dtype=np.int64)
    chunks[line] = np.searchsorted(boundaries, _midpoints(sizes[line]))
    chunks[line[0]] = 0  # however large it is, so that the first chunk is never empty
    return chunks[clusters]


def _stable_places(clusters: np.ndarray, labels: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each document's place between 0 and 1: its cluster's draw, which other rows cannot change.

    Chance could leave a small class out of a part, so that is spread evenly in the order of its draws.
    """
    clusters, sizes, classes = _cluster_summary(clusters, labels)
    places = np.ones(len(sizes))
    np.minimum.at(places, clusters, draws)
    order = places.argsort()
    # Clusters of unequal size vary as a smaller number of equal ones would.
    small = np.bincount(classes, sizes) ** 2 <= _SMALL_CLASS * np.bincount(classes, sizes**2)
    for label in np.flatnonzero(small):
        members = order[classes[order] == label]
        places[members] = _midpoints(sizes[members]) / sizes[members].sum()
    if small.all():  # one line, so that the classes' roundings do not add up
        line = order[places[order].argsort(kind="stable")]
        places[line] = _midpoints(sizes[line]) / sizes.sum()
    return places[clusters]


def _cluster_summary(clusters: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The clusters numbered from 0, with the size and the commonest label of each."""
    _, clusters, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    return clusters, sizes, coo_array((np.ones(len(labels)), (clusters, labels))).tocsr().argmax(axis=1)


def _midpoints(sizes: np.ndarray) -> np.ndarray:
    return sizes.cumsum() - sizes / 2


def _why_unfilled(documents: Membership, clusters: np.ndarray, free: np.ndarray) -> str:
    """Why the `free` documents could not fill every part, and the cure."""
    size, labelled = np.count_nonzero(free), np.count_nonzero(documents.labels >= 0)
    n_texts, n_clusters = len(np.unique(documents.texts[free])), len(np.unique(clusters[free]))
    if n_clusters < n_texts:
        return f"a group stays in one part, and the groups number {n_clusters:,}; use finer groups or none"
    if n_texts <= size / 2 and size:
        return (
            f"copies of a text stay in one part, and the different texts number {n_texts:,} in {size:,} "
            "documents; check --text, or add other texts"
        )
    if size < labelled:
        return f"the split column holds out {labelled - size:,} of {labelled:,} documents; mark more as train"
    return f"there are only {size:,} labelled documents; add more, or lower split.test and split.validation"
