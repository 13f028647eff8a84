"""Lower-cased word n-grams as 64-bit hashes, and documents as sparse rows of them."""

import hashlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Occurrences(NamedTuple):
    """An entry for each n-gram in a table's text."""

    hashes: np.ndarray
    documents: np.ndarray
    starts: np.ndarray  # among all the table's tokens
    lengths: np.ndarray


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

    def counts(self, features: np.ndarray) -> sparse.csr_matrix:
        """[documents, features]. Other n-grams are left out."""
        blocks = [sparse.csr_matrix((0, len(features)))]
        for hashes, counts in self.shards:
            known, columns = look_up(hashes, features)
            rename = sparse.csr_matrix((np.ones(len(known)), (known, columns)), (len(hashes), len(features)))
            blocks.append(counts @ rename)
        return sparse.vstack(blocks, format="csr")

    def matrix(self, features: np.ndarray) -> sparse.csr_matrix:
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


def inverse_frequencies(counts: sparse.csr_matrix) -> np.ndarray:
    """[features]: the smoothed IDF."""
    return (1 + np.log((1 + counts.shape[0]) / (1 + counts.getnnz(0)))).astype(np.float32)


def scores_by_token(
    tokens: pa.Table,
    longest: int,
    features: np.ndarray,
    weigh: Callable[[sparse.csr_matrix], sparse.csr_matrix],
    weights: np.ndarray,
    directions: np.ndarray,
) -> np.ndarray:
    """[all tokens]: each one's part of `directions`, [documents, labels], times `weigh(counts) @ weights`.

    An n-gram's part is shared equally among its occurrences, and then among their words.
    """
    found, shares = occurrences(tokens, longest), np.zeros(len(pc.list_flatten(tokens["words"])))
    known, columns = look_up(found.hashes, features)
    if len(known):
        documents, starts, lengths = found.documents[known], found.starts[known], found.lengths[known]
        counts = sparse.csr_matrix((np.ones(len(known)), (documents, columns)), (len(tokens), len(features)))
        values = (weigh(counts)[documents, columns] / counts[documents, columns]).A1 / lengths
        values *= np.einsum("ij,ij->i", weights[columns], directions[documents])
        for offset in range(longest):
            np.add.at(shares, starts[lengths > offset] + offset, values[lengths > offset])
    return shares


def _count(tokens: pa.Table, longest: int) -> tuple[np.ndarray, sparse.csr_matrix]:
    found = occurrences(tokens, longest)
    distinct, columns = np.unique(found.hashes, return_inverse=True)
    entries = np.ones(len(columns), dtype=np.float32), (found.documents, columns)
    return distinct, sparse.csr_matrix(entries, (len(tokens), len(distinct)))
