"""Normalise words, choose which to keep, and turn them into indices."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import VocabSettings
from docstrata.system.schemas import VOCABULARY
from docstrata.system.storage import read_table, write_table

UNKNOWN, NUMBER = "<unk>", "<num>"
UNKNOWN_INDEX = 0
REMOVED = -1  # the index of a token that normalisation removes
HAN_MIN_COUNT = 6
JI_AND_SMITH_SHARE = 0.05
# Below this many tokens HAN's threshold would hide much of the text.
SMALL_CORPUS_TOKENS = 500_000

_NUMBER = re.compile(r"[-+]?[.,]?\d+(?:[.,:/-]\d+)*")


def normalise(word: str, settings: VocabSettings) -> str | None:
    """The vocabulary's form of a word; None if it is removed."""
    if not settings.punctuation and all(unicodedata.category(mark)[0] == "P" for mark in word):
        return None
    if settings.number_token and _NUMBER.fullmatch(word):
        return NUMBER
    word = unicodedata.normalize("NFC", word).replace("’", "'")
    return word.lower() if settings.lowercase else word


class Vocabulary:
    """The unknown token, then words by falling count."""

    def __init__(self, table: pa.Table, settings: VocabSettings) -> None:
        self.table, self.settings = table, settings
        self.words: list[str] = table["word"].to_pylist()

    @classmethod
    def build(cls, tokens: Iterable[pa.Table], settings: VocabSettings) -> "Vocabulary":
        counts: Counter[str] = Counter()
        for table in tokens:
            seen = pc.value_counts(pc.list_flatten(table["words"]))
            for word, count in zip(seen.field(0).to_pylist(), seen.field(1).to_pylist(), strict=True):
                if (form := normalise(word, settings)) is not None:
                    counts[form] += count
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        frequencies = np.array([counts[word] for word in ranked], dtype=np.int64)
        kept = _words_to_keep(frequencies, settings)
        columns = [[UNKNOWN, *ranked[:kept]], np.r_[frequencies[kept:].sum(), frequencies[:kept]]]
        return cls(pa.table(columns, schema=VOCABULARY), settings)

    @classmethod
    def load(cls, path: Path, settings: VocabSettings) -> "Vocabulary":
        return cls(read_table(path), settings)

    def save(self, path: Path) -> None:
        write_table(path, self.table)

    def __len__(self) -> int:
        return len(self.words)

    @property
    def n_tokens(self) -> int:
        """In the text that it was built from."""
        return pc.sum(self.table["count"]).as_py()

    @cached_property
    def _indices(self) -> dict[str | None, int]:
        return {None: REMOVED} | {word: index for index, word in enumerate(self.words)}

    def index(self, word: str) -> int:
        return self._indices.get(normalise(word, self.settings), UNKNOWN_INDEX)

    def encode(self, tokens: pa.Table) -> np.ndarray:
        """[all tokens of the table]. Python sees each distinct word once."""
        encoded = pc.list_flatten(tokens["words"].combine_chunks()).dictionary_encode()
        indices = np.array([self.index(word) for word in encoded.dictionary.to_pylist()], dtype=np.int32)
        return indices[encoded.indices.to_numpy()]


def _words_to_keep(frequencies: np.ndarray, settings: VocabSettings) -> int:
    total = frequencies.sum()
    small = total < SMALL_CORPUS_TOKENS
    if settings.rule == "unk-share":
        share = JI_AND_SMITH_SHARE if settings.unk_share == "auto" else settings.unk_share
        # The fewest words that leave no more than that share of tokens unknown.
        unknown = total - np.r_[0, frequencies.cumsum()]
        kept = int(np.argmax(unknown <= share * total))
        # In a small, repetitive corpus the rarest 5% can be the very words that tell the classes apart.
        protected = small and settings.unk_share == "auto"
        return max(kept, int((frequencies >= HAN_MIN_COUNT).sum())) if protected else kept
    min_count = settings.min_count
    if min_count == "auto":
        min_count = 2 if small else HAN_MIN_COUNT
    return int((frequencies >= min_count).sum())
