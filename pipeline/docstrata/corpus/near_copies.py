"""Find the texts that repeat each other, in time that is linear in their number.

Texts are near-copies if they have one template, or if most of their pairs of neighbouring words are the same.
The second is estimated by MinHash, and candidates are found by its bands (Broder, 1997).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.corpus.text_keys import short_keys, templates

LEAST_SIMILARITY = 0.7  # Jaccard's, of the word pairs
FEWEST_WORDS = 8  # in a shorter text, one other word often makes another meaning
# One byte is kept of each hash, and four make a band. At the least similarity, 99% of pairs share a band.
N_HASHES = 64
# A greeting or a signature is a few clauses of up to three words, at either end of a text.
_SHORT_CLAUSE = r"(?:[^\s,.:;!?]+ *){1,3}"
_FRAME = rf"^\s*(?:{_SHORT_CLAUSE}[,.:;!\n]\s*){{1,2}}|(?:[,.;!?\n]+[\s-]*{_SHORT_CLAUSE}){{1,3}}[\s.!]*$"
FEWEST_BODY_WORDS = 5
# A set is a recurring template if it has so many rows, and so much of the table.
RECURRING_ROWS = 5
RECURRING_SHARE_OF_TABLE = 0.05
FEWEST_SETS = 10  # that a split needs


@dataclass(frozen=True)
class Copies:
    """Three ever coarser numberings of the documents, [documents] each."""

    exact: np.ndarray
    by_template: np.ndarray
    by_similarity: np.ndarray

    def n_near_copies(self) -> int:
        """Count the texts that nearly, but not exactly, repeat an earlier one."""
        return len(np.unique(self.exact)) - len(np.unique(self.by_similarity))

    def recurring(self, classes: np.ndarray) -> np.ndarray:
        """Mark the documents of templates that are so common that new texts will have them too.

        A model must learn such a template, and cannot be calibrated without it, so its rows are split as any
        others are. `classes` is -1 for an unlabelled document.
        """
        return _in_large_sets(self.by_template, classes)

    def sets(self, classes: np.ndarray) -> np.ndarray:
        """Number the documents from 0, so that those which must stay in one part are equal."""
        count = len(classes)
        # Steps from one similar text to the next can join much of a table. Those fall back to a finer set.
        chained = _in_large_sets(self.by_similarity, classes)
        sets = np.where(chained, count + self.by_template, self.by_similarity)
        sets = np.where(self.recurring(classes), 2 * count + self.exact, sets)
        return _numbered(sets)


class CopyFinder:
    """It is given texts a batch at a time, and keeps 80 bytes of each."""

    def __init__(self) -> None:
        self._keys = [np.empty(0, np.uint64)]
        self._template_keys = [np.empty(0, np.uint64)]
        self._signatures = [np.empty((0, N_HASHES), np.uint8)]

    def add(self, texts: Sequence[str]) -> None:
        """Take in the next documents."""
        from rensa import RMinHash  # prediction does without it

        masked = templates(texts)
        hashes = RMinHash.digests_from_token_sets(map(_word_pairs, _bodies(texts, masked)), N_HASHES, 0)
        self._keys.append(short_keys(texts))
        self._template_keys.append(short_keys(masked))
        self._signatures.append(np.array(hashes, np.uint32).astype(np.uint8).reshape(-1, N_HASHES))

    def reading(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Pass on tables of documents, and take in their texts."""
        for batch in batches:
            self.add(batch["text"].to_pylist())
            yield batch

    @property
    def keys(self) -> np.ndarray:
        """Each document has the first 64 bits of its text's key here."""
        return np.concatenate(self._keys)

    @property
    def template_keys(self) -> np.ndarray:
        """Each document has the same bits of its template's key here."""
        return np.concatenate(self._template_keys)

    def copies(self) -> Copies:
        """Join the documents so far. Their order does not change which are joined."""
        exact = _numbered(self.keys)
        # Exact copies take the template of the first, since the two keys fold case differently.
        template_keys = self.template_keys[np.unique(exact, return_index=True)[1]][exact]
        _, firsts, by_template = np.unique(template_keys, return_index=True, return_inverse=True)
        similar = _join_similar(np.concatenate(self._signatures)[firsts])
        return Copies(exact, by_template, similar[by_template])


def _bodies(texts: Sequence[str], masked: list[str]) -> list[str]:
    """These are the templates without greetings and signatures, which can be half of a short text."""
    whole = pa.array(texts, pa.large_string())
    stripped = pc.replace_substring_regex(whole, _FRAME, "")
    framed = np.flatnonzero(pc.not_equal(stripped, whole))
    bodies = list(masked)
    for row, body in zip(framed.tolist(), templates(stripped.take(framed).to_pylist()), strict=True):
        if body.count(" ") + 1 >= FEWEST_BODY_WORDS:
            bodies[row] = body
    return bodies


def _word_pairs(template: str) -> list[str]:
    words = template.split()
    if len(words) < FEWEST_WORDS:
        return [template]
    return list(map(" ".join, pairwise(words)))


def _join_similar(signatures: np.ndarray) -> np.ndarray:
    """In each band, a text is compared with only one other of its bucket, so a full bucket costs no more."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(signatures)
    edges = []
    for band in signatures.view(np.uint32).T:
        order = band.argsort(kind="stable")
        shared = np.flatnonzero(np.diff(band[order]) == 0)
        pairs = np.stack([order[shared], order[shared + 1]])
        similarities = (signatures[pairs[0]] == signatures[pairs[1]]).mean(1)
        edges.append(pairs[:, similarities >= LEAST_SIMILARITY])
    first, second = np.hstack(edges)
    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(graph, directed=False)[1]


def _in_large_sets(sets: np.ndarray, classes: np.ndarray) -> np.ndarray:
    labelled = classes >= 0
    labelled_sets = sets[labelled].astype(np.int64)
    sizes = np.bincount(labelled_sets, minlength=len(sets))
    if np.count_nonzero(sizes) < FEWEST_SETS:
        return np.ones(len(sets), bool)
    is_large = sizes > RECURRING_SHARE_OF_TABLE * len(labelled_sets)

    # If most rows are in a set that is most of its class, holding sets out would leave nothing to learn.
    class_sizes = np.bincount(classes[labelled])
    pairs, counts = np.unique(labelled_sets * len(class_sizes) + classes[labelled], return_counts=True)
    pair_sets, pair_classes = np.divmod(pairs, len(class_sizes))
    is_most_of_class = 2 * counts > class_sizes[pair_classes]
    if 2 * counts[is_most_of_class].sum() > len(labelled_sets):
        is_large[pair_sets[is_most_of_class]] = True
    return (is_large & (sizes >= RECURRING_ROWS))[sets]


def _numbered(values: np.ndarray) -> np.ndarray:
    """Numbers follow the order of first appearance."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]
