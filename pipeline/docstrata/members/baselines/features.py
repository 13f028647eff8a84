"""What a linear baseline reads of a document. Each kind is plain data, and needs only numpy and scipy.

The fields' names are keys in a stored model.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from docstrata.config.baselines import Weighting
from docstrata.members.ngrams.counting import NgramCounts, count_pairs
from docstrata.members.ngrams.linear import Matrix
from docstrata.members.ngrams.words import distinct_words, occurrences
from docstrata.text.privacy import are_identifiers
from docstrata.text.vocabulary import UNKNOWN_INDEX, Vocabulary

CHARACTER_LENGTHS = (3, 4)
CHARACTER_BUCKETS = 2**18


class Features(Protocol):
    """Features turn documents into the rows that a linear model reads."""

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        """Return a row for each document, [documents, features]."""


@dataclass(eq=False)
class NoFeatures:
    """The majority baseline reads nothing."""

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        """Return rows with no columns."""
        return np.zeros((len(tokens), 0))


@dataclass(eq=False)
class WordNgrams:
    """These features are a document's runs of up to `longest` words."""

    hashes: np.ndarray  # sorted
    longest: int
    weighting: Weighting
    idf: np.ndarray | None = None

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> sparse.csr_matrix:
        """Return the counts after weighting. N-grams need no vocabulary."""
        return self.weigh(self.counts([tokens]))

    def counts(self, tokens: Sequence[pa.Table]) -> sparse.csr_matrix:
        """Count the n-grams in the documents of all these shards, [documents, features]."""
        return NgramCounts.of_words(tokens, self.longest).counts(self.hashes).astype(np.float32)

    def weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """Turn counts into the values that `weighting` names."""
        if self.weighting == "mean":  # fastText counts the end of the line as a word
            return _divide_rows(counts, 1 + counts.sum(1).A1)
        if self.weighting == "presence":
            return counts.sign()
        rows = counts.copy()
        if self.weighting == "sublinear-tfidf":
            rows.data = 1 + np.log(rows.data)
        if self.idf is None:
            return rows
        rows.data *= self.idf[rows.indices]
        return _unit_length(rows)

    def token_scores(self, tokens: pa.Table, weights: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return each token's part of its document's scores times `directions`, [documents, outputs].

        An n-gram's part is shared equally among its occurrences, and then among their words.
        """
        matches = occurrences(tokens, self.longest).among(self.hashes)
        n_tokens = len(pc.list_flatten(tokens["words"]))
        if not len(matches.columns):
            return np.zeros(n_tokens)
        entries = (matches.documents, matches.columns)
        counts = count_pairs(*entries, (len(tokens), len(self.hashes))).astype(float)
        values = (self.weigh(counts)[entries] / counts[entries]).A1
        slopes = np.einsum("ij,ij->i", weights[matches.columns], directions[matches.documents])
        return matches.share_among_tokens(values * slopes, n_tokens)


@dataclass(eq=False)
class TextFeatures:
    """These features are word n-grams, character n-grams, and each class's share of the lexicon words."""

    hashes: np.ndarray  # of the word n-grams, sorted
    longest: int
    lexicon: np.ndarray  # [vocabulary, outputs]: 1 where the word speaks for the class
    buckets: np.ndarray | None = None  # the character n-grams' buckets that have weights; None for all

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        """Join the three kinds, after scaling each kind of n-gram to unit length."""
        words = _unit_length(NgramCounts.of_words([tokens], self.longest).counts(self.hashes).sign())
        characters = _unit_length(character_buckets(tokens))
        if self.buckets is not None:
            characters = characters[:, self.buckets]
        hits = word_counts(tokens, vocabulary) @ self.lexicon
        shares = sparse.csr_matrix(hits / (1 + hits.sum(1, keepdims=True)))
        return sparse.hstack([words, characters, shares], format="csr", dtype=np.float32)


@dataclass(eq=False)
class Clusters:
    """These features are clusters of words whose vectors are alike."""

    clusters: np.ndarray  # [vocabulary]

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        """Count each document's known words by their clusters."""
        documents, words = _known_words(tokens, vocabulary)
        return count_pairs(documents, self.clusters[words], (len(tokens), self.clusters.max() + 1))


@dataclass(eq=False)
class PooledVectors:
    """These features sum up the vectors of a document's known words."""

    vectors: np.ndarray  # [vocabulary, width]
    extremes: bool  # whether the least and the greatest values join the mean

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        """Return the mean, and perhaps the extremes. A document with no known word gets zeros."""
        counts = word_counts(tokens, vocabulary)
        means = _divide_rows(counts, counts.sum(1).A1) @ self.vectors
        if not self.extremes:
            return means
        has_words = np.diff(counts.indptr) > 0
        vectors = self.vectors[counts.indices]
        starts = counts.indptr[:-1][has_words]
        least = np.zeros_like(means)
        least[has_words] = np.minimum.reduceat(vectors, starts)
        greatest = np.zeros_like(means)
        greatest[has_words] = np.maximum.reduceat(vectors, starts)
        return np.hstack([means, least, greatest])


@dataclass(eq=False)
class GivenVectors:
    """These features are paragraph vectors, which come in a table of DOCUMENT_VECTORS and not of tokens."""

    width: int

    def rows(self, tokens: pa.Table, vocabulary: Vocabulary) -> Matrix:
        """Return the table's vectors as they are."""
        return pc.list_flatten(tokens["vectors"]).to_numpy().reshape(-1, self.width)


def stacked_rows(features: Features, shards: Sequence[pa.Table], vocabulary: Vocabulary) -> Matrix:
    """Return the rows of all the shards as one matrix."""
    rows = [features.rows(shard, vocabulary) for shard in shards if len(shard)]
    if sparse.issparse(rows[0]):
        return sparse.vstack(rows, format="csr")
    return np.vstack(rows)


def word_counts(tokens: pa.Table, vocabulary: Vocabulary) -> sparse.csr_matrix:
    """Count each document's known words, [documents, vocabulary]."""
    return count_pairs(*_known_words(tokens, vocabulary), (len(tokens), len(vocabulary)))


def character_buckets(tokens: pa.Table, skip_identifiers: bool = False) -> sparse.csr_matrix:
    """Mark the buckets that each document's character n-grams fall in, [documents, CHARACTER_BUCKETS]."""
    words, word_indices, documents = distinct_words(tokens)
    if skip_identifiers:
        is_read = ~are_identifiers(words)[word_indices]
        word_indices = word_indices[is_read]
        documents = documents[is_read]

    # Python sees each distinct word once.
    buckets = list(map(_buckets_of_word, words.to_pylist()))
    bucket_words = np.repeat(np.arange(len(words)), list(map(len, buckets)))
    all_buckets = np.concatenate([np.empty(0, np.int32), *buckets])
    buckets_by_word = count_pairs(bucket_words, all_buckets, (len(words), CHARACTER_BUCKETS))
    return (count_pairs(documents, word_indices, (len(tokens), len(words))) @ buckets_by_word).sign()


def _known_words(tokens: pa.Table, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Return the document and the index of each token that is in the vocabulary."""
    documents = pc.list_parent_indices(tokens["words"].combine_chunks()).to_numpy()
    words = vocabulary.encode(tokens)
    is_known = words > UNKNOWN_INDEX
    return documents[is_known], words[is_known]


@lru_cache(100_000)
def _buckets_of_word(word: str) -> np.ndarray:
    padded = f" {word.lower()} "
    ngrams = (padded[start : start + n] for n in CHARACTER_LENGTHS for start in range(len(padded) - n + 1))
    return np.fromiter((zlib.crc32(ngram.encode()) % CHARACTER_BUCKETS for ngram in ngrams), np.int32)


def _unit_length(rows: sparse.csr_matrix) -> sparse.csr_matrix:
    squares = sparse.csr_matrix((np.square(rows.data), rows.indices, rows.indptr), rows.shape)
    return _divide_rows(rows, np.sqrt(squares.sum(1).A1))


def _divide_rows(rows: sparse.csr_matrix, divisors: np.ndarray) -> sparse.csr_matrix:
    values = rows.data / np.repeat(divisors, np.diff(rows.indptr))
    return sparse.csr_matrix((values, rows.indices, rows.indptr), rows.shape, copy=True)
