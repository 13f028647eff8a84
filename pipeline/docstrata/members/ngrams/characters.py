"""Lower-cased character n-grams within words, as 64-bit hashes. Each distinct word is read once."""

import numpy as np
import pyarrow as pa

from docstrata.members.ngrams.words import HASH_MULTIPLIER, Matches, distinct_words, look_up
from docstrata.ragged.indices import boundaries, ranges

SHORTEST = 3  # a word's two edges count as characters
LONGEST = 5
LONGEST_WORD = 30  # of a pasted blob, only the start is read


def character_ngrams(words: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash of each n-gram within these words, and the index of its word."""
    padded = [f" {word.lower()[:LONGEST_WORD]} " for word in words.to_pylist()]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    character_words = np.repeat(np.arange(len(padded)), list(map(len, padded)))

    hashes = []
    ngram_words = []
    ngrams = characters
    for last_offset in range(1, LONGEST):
        ngrams = ngrams[:-1] * HASH_MULTIPLIER + characters[last_offset:]
        if last_offset + 1 >= SHORTEST:
            within_word = np.flatnonzero(character_words[:-last_offset] == character_words[last_offset:])
            hashes.append(ngrams[within_word])
            ngram_words.append(character_words[within_word])
    return np.concatenate(hashes), np.concatenate(ngram_words)


def character_matches(tokens: pa.Table, features: np.ndarray) -> Matches:
    """Find the sorted `features` in each token. A match spans the one token that holds it."""
    words, word_indices, documents = distinct_words(tokens)
    hashes, ngram_words = character_ngrams(words)
    known, columns = look_up(hashes, features)

    columns_by_word = columns[np.argsort(ngram_words[known], kind="stable")]
    per_word = np.bincount(ngram_words[known], minlength=len(words))
    per_token = per_word[word_indices]
    columns_by_token = columns_by_word[ranges(boundaries(per_word)[word_indices], per_token)]
    starts = np.repeat(np.arange(len(word_indices)), per_token)
    return Matches(documents[starts], columns_by_token, starts, np.ones(len(starts), np.int8))
