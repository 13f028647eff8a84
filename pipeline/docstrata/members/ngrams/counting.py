"""Count documents' n-grams in sparse matrices, and choose those that a model may store as its features."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from docstrata.members.ngrams.characters import character_ngrams
from docstrata.members.ngrams.words import distinct_words, look_up, occurrences
from docstrata.ragged.indices import boundaries
from docstrata.text.privacy import LONG_NUMBER_DIGITS, are_identifiers, identifying_digits

# The hashes of n-grams that one document alone holds could be chained together to rebuild its text.
FEWEST_DOCUMENTS = 2


class _Shard(NamedTuple):
    hashes: np.ndarray  # distinct and sorted
    counts: sparse.csr_matrix  # [documents, hashes]
    is_storable: np.ndarray  # [hashes]: false for those that only addresses and long numbers hold


@dataclass(frozen=True)
class NgramCounts:
    """It records how often each document holds each n-gram."""

    shards: list[_Shard]

    @classmethod
    def of_words(cls, tokens: Iterable[pa.Table], longest: int) -> Self:
        """Count the runs of up to `longest` words."""
        return cls([_count_words(table, longest) for table in tokens if len(table)])

    @classmethod
    def of_characters(cls, tokens: Iterable[pa.Table]) -> Self:
        """Count the runs of characters within words."""
        return cls([_count_characters(table) for table in tokens if len(table)])

    def choose_features(self, document_ids: np.ndarray, most: int, fewest_rows: int = 1) -> np.ndarray:
        """Return the sorted hashes of the `most` commonest n-grams that `text.privacy` lets a model store.

        `document_ids`, [rows], is equal for copies.
        """
        hashes = np.concatenate([shard.hashes[shard.is_storable] for shard in self.shards])
        hashes.sort()  # several times quicker than np.unique's hash table
        is_first = np.ones(len(hashes), bool)
        is_first[1:] = hashes[1:] != hashes[:-1]
        hashes = hashes[is_first]

        n_rows = np.zeros(len(hashes), np.int32)
        for shard in self.shards:
            columns = np.searchsorted(hashes, shard.hashes[shard.is_storable])
            n_rows[columns] += shard.counts.getnnz(0)[shard.is_storable]

        # Most n-grams are in one row, and dropping those first keeps the matrix small.
        kept = np.flatnonzero(n_rows >= max(fewest_rows, FEWEST_DOCUMENTS))
        kept = kept[shared_columns(self.counts(hashes[kept]), document_ids)]
        commonest = kept[np.argsort(-n_rows[kept], kind="stable")[:most]]
        return hashes[np.sort(commonest)]

    def counts(self, features: np.ndarray) -> sparse.csr_matrix:
        """Return the counts of the sorted `features` alone, [documents, features]."""
        blocks = [sparse.csr_matrix((0, len(features)))]
        for shard in self.shards:
            known, columns = look_up(shard.hashes, features)
            shape = (len(shard.hashes), len(features))
            renumbering = sparse.csr_matrix((np.ones(len(known)), (known, columns)), shape)
            blocks.append(shard.counts @ renumbering)
        return sparse.vstack(blocks, format="csr")


def shared_columns(counts: sparse.csr_matrix, document_ids: np.ndarray) -> np.ndarray:
    """Return the indices of the columns that enough different documents hold. Copies count as one."""
    distinct_ids, documents = np.unique(document_ids, return_inverse=True)
    if len(distinct_ids) < len(document_ids):
        rows = np.arange(len(document_ids))
        counts = count_pairs(documents, rows, (len(distinct_ids), len(rows))) @ counts
    return np.flatnonzero(counts.getnnz(0) >= FEWEST_DOCUMENTS)


def inverse_frequencies(counts: sparse.csr_matrix) -> np.ndarray:
    """Return each column's smoothed IDF, as scikit-learn defines it."""
    return (1 + np.log((1 + counts.shape[0]) / (1 + counts.getnnz(0)))).astype(np.float32)


def count_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """Return a matrix of how often each pair of a row and a column occurs."""
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape)


def _count_words(tokens: pa.Table, longest: int) -> _Shard:
    found = occurrences(tokens, longest)
    hashes, columns = np.unique(found.hashes, return_inverse=True)
    counts = count_pairs(found.documents, columns, (len(tokens), len(hashes)))

    words, word_indices, _ = distinct_words(tokens)
    digits_before = boundaries(identifying_digits(words)[word_indices])
    digits = digits_before[found.starts + found.lengths] - digits_before[found.starts]
    is_storable = np.ones(len(hashes), bool)
    is_storable[columns[digits >= LONG_NUMBER_DIGITS]] = False
    return _Shard(hashes, counts, is_storable)


def _count_characters(tokens: pa.Table) -> _Shard:
    words, word_indices, documents = distinct_words(tokens)
    ngram_hashes, ngram_words = character_ngrams(words)
    hashes, columns = np.unique(ngram_hashes, return_inverse=True)
    word_counts = count_pairs(documents, word_indices, (len(tokens), len(words)))
    counts = word_counts @ count_pairs(ngram_words, columns, (len(words), len(hashes)))

    is_storable = np.zeros(len(hashes), bool)
    is_storable[columns[~are_identifiers(words)[ngram_words]]] = True
    return _Shard(hashes, counts, is_storable)
