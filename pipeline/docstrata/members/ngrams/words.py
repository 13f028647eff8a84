"""Lower-cased word n-grams as 64-bit hashes, and documents as sparse rows of them."""

import hashlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from scipy import sparse

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Matches(NamedTuple):
    """An entry for each occurrence of a feature."""

    documents: np.ndarray
    columns: np.ndarray
    starts: np.ndarray  # among all the table's tokens
    lengths: np.ndarray

    def shared_among_tokens(self, values: np.ndarray, n_tokens: int) -> np.ndarray:
        """[all tokens], from a value for each occurrence."""
        shares = np.zeros(n_tokens)
        for offset in range(self.lengths.max(initial=0)):
            inside = self.lengths > offset
            shares += np.bincount(self.starts[inside] + offset, (values / self.lengths)[inside], n_tokens)
        return shares


class Occurrences(NamedTuple):
    """An entry for each n-gram in a table's text."""

    hashes: np.ndarray
    documents: np.ndarray
    starts: np.ndarray  # among all the table's tokens
    lengths: np.ndarray

    def single_words(self) -> "Occurrences":
        return Occurrences(*(column[self.lengths == 1] for column in self))

    def among(self, features: np.ndarray) -> "Matches":
        known, columns = look_up(self.hashes, features)
        return Matches(self.documents[known], columns, self.starts[known], self.lengths[known])


class Ngrams:
    """How often each document holds each n-gram."""

    def __init__(self, tokens: Iterable[pa.Table], longest: int) -> None:
        self.shards = [_count(table, longest) for table in tokens if len(table)]

    def distinct(self) -> np.ndarray:
        return self.commonest(1, None)

    def commonest(self, fewest_documents: int, most: int | None) -> np.ndarray:
        """The sorted hashes of those in that many documents or more, and of those the `most` commonest."""
        hashes = np.concatenate([hashes for hashes, _ in self.shards])
        hashes.sort()  # several times quicker than np.unique's hash table
        hashes = hashes[np.r_[True, hashes[1:] != hashes[:-1]][: len(hashes)]]
        if fewest_documents == 1 and (most is None or len(hashes) <= most):
            return hashes
        documents = np.zeros(len(hashes), dtype=np.int32)
        for own, counts in self.shards:
            documents[np.searchsorted(hashes, own)] += np.bincount(counts.indices, minlength=len(own))
        kept = np.flatnonzero(documents >= fewest_documents)
        return hashes[np.sort(kept[np.argsort(-documents[kept], kind="stable")[:most]])]

    def counts(self, features: np.ndarray) -> "sparse.csr_matrix":
        """[documents, features]. Other n-grams are left out."""
        from scipy import sparse

        blocks = [sparse.csr_matrix((0, len(features)))]
        for hashes, counts in self.shards:
            known, columns = look_up(hashes, features)
            rename = sparse.csr_matrix((np.ones(len(known)), (known, columns)), (len(hashes), len(features)))
            blocks.append(counts @ rename)
        return sparse.vstack(blocks, format="csr")

    def matrix(self, features: np.ndarray) -> "sparse.csr_matrix":
        """[documents, features] of ones and zeros."""
        present = self.counts(features)
        present.data[:] = 1
        return present


def look_up(hashes: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the hashes are among the sorted features, and where."""
    columns = np.searchsorted(features, hashes)
    inside = np.flatnonzero(columns < len(features))
    known = inside[features[columns[inside]] == hashes[inside]]
    return known, columns[known]


def occurrences(tokens: pa.Table, longest: int) -> Occurrences:
    lists = tokens["words"].combine_chunks()
    words, owners = pc.list_flatten(lists).dictionary_encode(), pc.list_parent_indices(lists).to_numpy()
    spellings = (word.lower().encode() for word in words.dictionary.to_pylist())
    digests = (hashlib.blake2b(spelling, digest_size=8).digest() for spelling in spellings)
    unigrams = np.frombuffer(b"".join(digests), "<u8")[words.indices.to_numpy()]
    hashes, starts, grams = [unigrams], [np.arange(len(unigrams))], unigrams
    for extra in range(1, longest):
        grams = grams[:-1] * HASH_MULTIPLIER + unigrams[extra:]
        starts.append(np.flatnonzero(owners[:-extra] == owners[extra:]))
        hashes.append(grams[starts[-1]])
    lengths = np.repeat(np.arange(1, longest + 1, dtype=np.int8), list(map(len, starts)))
    return Occurrences(np.concatenate(hashes), owners[joined := np.concatenate(starts)], joined, lengths)


def inverse_frequencies(counts: "sparse.csr_matrix") -> np.ndarray:
    """[features]: the smoothed IDF."""
    return (1 + np.log((1 + counts.shape[0]) / (1 + counts.getnnz(0)))).astype(np.float32)


def scores_by_token(
    tokens: pa.Table,
    longest: int,
    features: np.ndarray,
    weigh: Callable[["sparse.csr_matrix"], "sparse.csr_matrix"],
    weights: np.ndarray,
    directions: np.ndarray,
) -> np.ndarray:
    """[all tokens]: each one's part of `directions`, [documents, labels], times `weigh(counts) @ weights`.

    An n-gram's part is shared equally among its occurrences, and then among their words.
    """
    from scipy import sparse

    found, n_tokens = occurrences(tokens, longest).among(features), len(pc.list_flatten(tokens["words"]))
    if not len(found.columns):
        return np.zeros(n_tokens)
    places = found.documents, found.columns
    counts = sparse.csr_matrix((np.ones(len(found.columns)), places), (len(tokens), len(features)))
    pushes = np.einsum("ij,ij->i", weights[found.columns], directions[found.documents])
    return found.shared_among_tokens((weigh(counts)[places] / counts[places]).A1 * pushes, n_tokens)


def _count(tokens: pa.Table, longest: int) -> tuple[np.ndarray, "sparse.csr_matrix"]:
    from scipy import sparse

    found = occurrences(tokens, longest)
    distinct, columns = np.unique(found.hashes, return_inverse=True)
    entries = np.ones(len(columns), dtype=np.float32), (found.documents, columns)
    return distinct, sparse.csr_matrix(entries, (len(tokens), len(distinct)))
