"""A vector for a word outside the vocabulary, from fastText's character n-grams but without fastText."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import safetensors.numpy

SHORTEST_NGRAM = 3
LONGEST_NGRAM = 6
# A longer word is read up to here, so that a pasted blob costs no more than a word.
MOST_CHARACTERS = 100
FNV_OFFSET = 2166136261
FNV_PRIME = 16777619


@dataclass(eq=False)
class Subwords:
    """It holds the vectors of the character n-grams that the vocabulary's words have."""

    buckets: np.ndarray  # [trained buckets], rising
    table: np.ndarray  # [trained buckets, width], float16
    n_buckets: int  # the hash's modulus
    terms: np.ndarray | None = None  # [2, width]: the shift and the scale of `rescaled`

    @classmethod
    def from_fasttext(cls, model: Any) -> Self:
        """Keep the buckets that some word reaches. The others still hold their initial noise."""
        arguments = model.f.getArgs()
        words = model.get_words()
        if arguments.maxn and (arguments.minn, arguments.maxn) != (SHORTEST_NGRAM, LONGEST_NGRAM):
            raise ValueError(f"the model's n-grams must be {SHORTEST_NGRAM} to {LONGEST_NGRAM} characters")
        # fastText's matrix has a row for each word, then one for each bucket.
        trained = np.zeros(len(words) + arguments.bucket, dtype=bool)
        for word in words:
            _, rows = model.get_subwords(word)
            trained[rows] = True
        buckets = np.flatnonzero(trained[len(words) :])
        table = model.get_input_matrix()[len(words) + buckets]
        return cls(buckets.astype(np.int32), table.astype(np.float16), arguments.bucket)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read the safetensors file that `to_bytes` wrote."""
        arrays = safetensors.numpy.load(data)
        return cls(arrays["buckets"], arrays["table"], arrays["n_buckets"].item(), arrays.get("terms"))

    def to_bytes(self) -> bytes:
        """Write one safetensors file."""
        arrays = {"buckets": self.buckets, "table": self.table, "n_buckets": np.array([self.n_buckets])}
        if self.terms is not None:
            arrays["terms"] = self.terms
        return safetensors.numpy.save(arrays)

    def rescaled(self, shift: np.ndarray, scale: np.ndarray) -> Self:
        """Return a copy in which every word's vector becomes (vector - shift) * scale."""
        return replace(self, terms=np.stack([shift, scale]).astype(np.float32))

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        """Return the mean of each word's trained n-grams, [words, width], or NaN for a word that has none.

        It is scaled to length 1, as fastText's `get_word_vector` scales the vocabulary's vectors.
        """
        vectors = np.full((len(words), self.table.shape[1]), np.nan, dtype=np.float32)
        if not len(self.buckets):
            return vectors
        for index, word in enumerate(words):
            wanted = np.array([code % self.n_buckets for code in _ngram_hashes(word)], self.buckets.dtype)
            rows = self.buckets.searchsorted(wanted).clip(max=len(self.buckets) - 1)
            rows = rows[self.buckets[rows] == wanted]
            if len(rows):
                vectors[index] = self.table[rows].mean(0, dtype=np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        if self.terms is None:
            return vectors
        shift, scale = self.terms
        return (vectors - shift) * scale


def _ngram_hashes(word: str) -> Iterator[int]:
    """Yield the 32-bit FNV-1a hash of the UTF-8 bytes of each run of characters in <word>."""
    characters = [character.encode(errors="replace") for character in f"<{word[:MOST_CHARACTERS]}>"]
    for start in range(len(characters)):
        code = FNV_OFFSET
        for length, character in enumerate(characters[start : start + LONGEST_NGRAM], 1):
            for byte in character:
                # fastText reads a byte as a signed char, so one past 127 is widened with ones.
                signed = byte - 256 if byte > 127 else byte
                code = (code ^ signed) * FNV_PRIME & 0xFFFFFFFF
            if length >= SHORTEST_NGRAM:
                yield code
