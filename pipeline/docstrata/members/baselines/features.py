"""What a linear baseline reads of a document. Each kind is plain data, and needs only numpy and scipy."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from docstrata.config.baselines import Weighting
from docstrata.members.ngrams.words import Ngrams, scores_by_token
from docstrata.text.vocabulary import UNKNOWN_INDEX, Vocabulary

CHARACTER_LENGTHS, CHARACTER_COLUMNS = (3, 4), 2**18

Matrix: TypeAlias = sparse.csr_matrix | np.ndarray  # [documents, features]


class Features(Protocol):
    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix: ...


@dataclass(eq=False)
class NoFeatures:
    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        return np.zeros((len(tokens), 0))


@dataclass(eq=False)
class WordNgrams:
    hashes: np.ndarray  # sorted
    longest: int
    weighting: Weighting
    idf: np.ndarray | None = None

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> sparse.csr_matrix:
        return self._weigh(self.counts(tokens))

    def counts(self, tokens: pa.Table) -> sparse.csr_matrix:
        return Ngrams([tokens], self.longest).counts(self.hashes).astype(np.float32)

    def token_scores(self, tokens: pa.Table, weights: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return scores_by_token(tokens, self.longest, self.hashes, self._weigh, weights, directions)

    def _weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        if self.weighting == "mean":  # fastText counts the end of the line as a word
            return _divide_rows(counts, 1 + counts.sum(1).A1)
        rows = counts.sign() if self.weighting == "presence" else counts.copy()
        if self.weighting == "sublinear-tfidf":
            rows.data = 1 + np.log(rows.data)
        if self.idf is None:
            return rows
        rows.data *= self.idf[rows.indices]
        return _unit_length(rows)


@dataclass(eq=False)
class TextFeatures:
    """Word n-grams, character n-grams within words, and each class's share of the lexicon words found."""

    hashes: np.ndarray
    longest: int
    lexicon: np.ndarray  # [vocabulary, labels]: 1 where the word speaks for the class

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        words = Ngrams([tokens], self.longest).matrix(self.hashes)
        hits = word_counts(tokens, vocabulary) @ self.lexicon
        shares = sparse.csr_matrix(hits / (1 + hits.sum(1, keepdims=True)))
        groups = [_unit_length(words), _unit_length(_character_ngrams(tokens)), shares]
        return sparse.hstack(groups, format="csr", dtype=np.float32)


@dataclass(eq=False)
class Clusters:
    clusters: np.ndarray  # [vocabulary]

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        documents, words = known_words(tokens, vocabulary)
        return _count_pairs(documents, self.clusters[words], (len(tokens), self.clusters.max() + 1))


@dataclass(eq=False)
class PooledVectors:
    vectors: np.ndarray  # [vocabulary, width]
    extremes: bool  # whether the least and the greatest values join the mean

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        counts = word_counts(tokens, vocabulary)
        pooled = [_divide_rows(counts, counts.sum(1).A1) @ self.vectors]
        filled = np.diff(counts.indptr) > 0
        for extreme in (np.minimum, np.maximum) if self.extremes else ():
            pooled.append(np.zeros_like(pooled[0]))
            pooled[-1][filled] = extreme.reduceat(self.vectors[counts.indices], counts.indptr[:-1][filled])
        return np.hstack(pooled)


@dataclass(eq=False)
class GivenVectors:
    """For a table of DOCUMENT_VECTORS, in place of the tokens."""

    width: int

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        return pc.list_flatten(tokens["vectors"]).to_numpy().reshape(-1, self.width)


def stacked_rows(features: Features, shards: Sequence[pa.Table], vocabulary: Vocabulary) -> Matrix:
    rows = [features.rows(shard, vocabulary) for shard in shards if len(shard)]
    return sparse.vstack(rows, format="csr") if sparse.issparse(rows[0]) else np.vstack(rows)


def known_words(tokens: pa.Table, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """The document and the index of each token that is in the vocabulary."""
    documents = pc.list_parent_indices(tokens["words"].combine_chunks()).to_numpy()
    words = vocabulary.encode(tokens)
    return documents[words > UNKNOWN_INDEX], words[words > UNKNOWN_INDEX]


def word_counts(tokens: pa.Table, vocabulary: Vocabulary) -> sparse.csr_matrix:
    return _count_pairs(*known_words(tokens, vocabulary), (len(tokens), len(vocabulary)))


def _character_ngrams(tokens: pa.Table) -> sparse.csr_matrix:
    """Which ones each document holds. Python sees each distinct word once."""
    lists = tokens["words"].combine_chunks()
    words = pc.list_flatten(lists).dictionary_encode()
    columns = list(map(_character_columns, words.dictionary.to_pylist()))
    owners = np.repeat(np.arange(len(columns)), [len(own) for own in columns])
    spelling = _count_pairs(owners, np.concatenate([owners[:0], *columns]), (len(columns), CHARACTER_COLUMNS))
    documents = pc.list_parent_indices(lists).to_numpy()
    return (_count_pairs(documents, words.indices.to_numpy(), (len(tokens), len(columns))) @ spelling).sign()


@lru_cache(100_000)
def _character_columns(word: str) -> np.ndarray:
    padded = f" {word.lower()} "
    grams = (padded[start : start + n] for n in CHARACTER_LENGTHS for start in range(len(padded) - n + 1))
    return np.fromiter((zlib.crc32(gram.encode()) % CHARACTER_COLUMNS for gram in grams), np.int32)


def _count_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape)


def _unit_length(rows: sparse.csr_matrix) -> sparse.csr_matrix:
    squares = sparse.csr_matrix((np.square(rows.data), rows.indices, rows.indptr), rows.shape)
    return _divide_rows(rows, np.sqrt(squares.sum(1).A1))


def _divide_rows(rows: sparse.csr_matrix, divisors: np.ndarray) -> sparse.csr_matrix:
    values = rows.data / np.repeat(divisors, np.diff(rows.indptr))
    return sparse.csr_matrix((values, rows.indices, rows.indptr), rows.shape, copy=True)
