"""Normalise words, choose which to keep, and turn them into indices."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.system.schemas import VOCABULARY
from docstrata.system.storage import read_table, write_table
from docstrata.text.privacy import NearCopies, are_identifiers

if TYPE_CHECKING:
    from docstrata.config.sections import VocabSettings

UNKNOWN = "<unk>"
NUMBER = "<num>"
UNKNOWN_INDEX = 0
REMOVED = -1  # the index of a token that normalisation removes
HAN_MIN_COUNT = 6
JI_AND_SMITH_SHARE = 0.05
# Below this many tokens HAN's threshold would hide much of the text, so a lower one applies.
SMALL_CORPUS_TOKENS = 500_000
SMALL_CORPUS_MIN_COUNT = 2

_NUMBER = re.compile(r"[-+]?[.,]?\d+(?:[.,:/-]\d+)*")


def normalise(word: str, settings: "VocabSettings") -> str | None:
    """Return the vocabulary's form of a word, or None if the word is removed."""
    if not settings.punctuation and all(unicodedata.category(mark)[0] == "P" for mark in word):
        return None
    if settings.number_token and _NUMBER.fullmatch(word):
        return NUMBER
    word = unicodedata.normalize("NFC", word).replace("’", "'")
    return word.lower() if settings.lowercase else word


class Vocabulary:
    """It lists the unknown token, and then words by falling count."""

    def __init__(self, table: pa.Table, settings: "VocabSettings") -> None:
        self.table = table
        self.settings = settings
        self.words: list[str] = table["word"].to_pylist()

    @classmethod
    def build(cls, tokens: Iterable[pa.Table], settings: "VocabSettings") -> Self:
        """Keep the words that are common enough. Call `without_private_words` before storing the result."""
        counts: Counter[str] = Counter()
        for table in tokens:
            seen = pc.value_counts(pc.list_flatten(table["words"]))
            for word, count in zip(seen.field(0).to_pylist(), seen.field(1).to_pylist(), strict=True):
                form = normalise(word, settings)
                if form is not None:
                    counts[form] += count
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        frequencies = np.array([counts[word] for word in ranked], dtype=np.int64)
        n_kept = _words_to_keep(frequencies, settings)
        words = [UNKNOWN, *ranked[:n_kept]]
        word_counts = np.r_[frequencies[n_kept:].sum(), frequencies[:n_kept]]
        return cls(pa.table([words, word_counts], schema=VOCABULARY), settings)

    def without_private_words(self, tokens: Iterable[pa.Table], copies: NearCopies) -> Self:
        """Count as unknown every address and long number, and every word that one document alone holds."""
        is_seen = np.zeros(len(self), bool)
        first_holder = np.zeros(len(self), np.uint64)
        is_kept = np.zeros(len(self), bool)
        for table in filter(len, tokens):
            indices = self.encode(table)
            rows = pc.list_parent_indices(table["words"].combine_chunks()).to_numpy()
            holders = copies.document_ids([table])[rows[indices != REMOVED]]
            indices = indices[indices != REMOVED]
            is_new = ~is_seen[indices]
            first_holder[indices[is_new]] = holders[is_new]
            is_seen[indices] = True
            is_kept[indices[first_holder[indices] != holders]] = True
        is_kept &= ~are_identifiers(self.table["word"].combine_chunks())
        is_kept[UNKNOWN_INDEX] = True

        counts = self.table["count"].to_numpy().copy()
        counts[UNKNOWN_INDEX] += counts[~is_kept].sum()
        table = pa.table([self.table["word"], counts], schema=VOCABULARY)
        return type(self)(table.filter(is_kept), self.settings)

    @classmethod
    def load(cls, path: Path, settings: "VocabSettings") -> Self:
        """Read the Parquet file that `save` wrote. The settings must be those that built it."""
        return cls(read_table(path), settings)

    def save(self, path: Path) -> None:
        """Write the words and their counts as Parquet."""
        write_table(path, self.table)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def n_tokens(self) -> int:
        """Count the tokens of the text that it was built from, known or not."""
        return pc.sum(self.table["count"]).as_py()

    @cached_property
    def _indices(self) -> dict[str | None, int]:
        indices: dict[str | None, int] = {word: index for index, word in enumerate(self.words)}
        indices[None] = REMOVED
        return indices

    def index(self, word: str) -> int:
        """Return the index of the word's normal form, or else UNKNOWN_INDEX or REMOVED."""
        return self._indices.get(normalise(word, self.settings), UNKNOWN_INDEX)

    def encode(self, tokens: pa.Table) -> np.ndarray:
        """Return the index of each token in the table. Python sees each distinct word once."""
        encoded = pc.list_flatten(tokens["words"].combine_chunks()).dictionary_encode()
        indices = np.array([self.index(word) for word in encoded.dictionary.to_pylist()], dtype=np.int32)
        return indices[encoded.indices.to_numpy()]


def _words_to_keep(frequencies: np.ndarray, settings: "VocabSettings") -> int:
    """Count the words that the settings' rule keeps, of those with these falling frequencies."""
    total = frequencies.sum()
    is_small = total < SMALL_CORPUS_TOKENS
    if settings.rule == "min-count":
        min_count = settings.min_count
        if min_count == "auto":
            min_count = SMALL_CORPUS_MIN_COUNT if is_small else HAN_MIN_COUNT
        return int((frequencies >= min_count).sum())

    # Keep the fewest words that leave no more than the share of tokens unknown.
    share = JI_AND_SMITH_SHARE if settings.unk_share == "auto" else settings.unk_share
    n_unknown = total - np.r_[0, frequencies.cumsum()]
    n_kept = int(np.argmax(n_unknown <= share * total))
    if is_small and settings.unk_share == "auto":
        # In a small, repetitive corpus the rarest 5% can be the very words that tell the classes apart.
        return max(n_kept, int((frequencies >= HAN_MIN_COUNT).sum()))
    return n_kept
