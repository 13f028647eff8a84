"""Lower-cased word n-grams as 64-bit hashes, and where they occur in a table of tokens."""

import hashlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Matches(NamedTuple):
    """Each array has an entry for each occurrence of a model's feature."""

    documents: np.ndarray
    columns: np.ndarray  # among the features
    starts: np.ndarray  # among all the table's tokens
    lengths: np.ndarray

    def share_among_tokens(self, values: np.ndarray, n_tokens: int) -> np.ndarray:
        """Divide each occurrence's value equally among its tokens, and return the sums, [all tokens]."""
        shares = np.zeros(n_tokens)
        per_token = values / self.lengths
        for offset in range(self.lengths.max(initial=0)):
            inside = self.lengths > offset
            shares += np.bincount(self.starts[inside] + offset, per_token[inside], n_tokens)
        return shares


class Occurrences(NamedTuple):
    """Each array has an entry for each n-gram in a table's text."""

    hashes: np.ndarray
    documents: np.ndarray
    starts: np.ndarray  # among all the table's tokens
    lengths: np.ndarray

    def single_words(self) -> "Occurrences":
        """Leave out the n-grams of two words or more."""
        is_word = self.lengths == 1
        return Occurrences(*(column[is_word] for column in self))

    def among(self, features: np.ndarray) -> Matches:
        """Keep the n-grams whose hashes are among the sorted `features`."""
        known, columns = look_up(self.hashes, features)
        return Matches(self.documents[known], columns, self.starts[known], self.lengths[known])


def look_up(hashes: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the hashes that are among the sorted features, and their columns there."""
    columns = np.searchsorted(features, hashes)
    inside = np.flatnonzero(columns < len(features))
    known = inside[features[columns[inside]] == hashes[inside]]
    return known, columns[known]


def distinct_words(tokens: pa.Table) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return the table's distinct words, and for each token, its index among them and its document."""
    lists = tokens["words"].combine_chunks()
    encoded = pc.list_flatten(lists).dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy(), pc.list_parent_indices(lists).to_numpy()


def occurrences(tokens: pa.Table, longest: int) -> Occurrences:
    """Hash every run of up to `longest` words that lies within one document."""
    words, word_indices, documents = distinct_words(tokens)
    digests = (hashlib.blake2b(word.lower().encode(), digest_size=8).digest() for word in words.to_pylist())
    unigrams = np.frombuffer(b"".join(digests), "<u8")[word_indices]

    hashes = [unigrams]
    starts = [np.arange(len(unigrams))]
    ngrams = unigrams
    for last_offset in range(1, longest):
        ngrams = ngrams[:-1] * HASH_MULTIPLIER + unigrams[last_offset:]
        within_document = np.flatnonzero(documents[:-last_offset] == documents[last_offset:])
        hashes.append(ngrams[within_document])
        starts.append(within_document)

    lengths = np.repeat(np.arange(1, longest + 1, dtype=np.int8), list(map(len, starts)))
    all_starts = np.concatenate(starts)
    return Occurrences(np.concatenate(hashes), documents[all_starts], all_starts, lengths)
