"""From the token and tree tables to flat arrays, and from those to batches, with no loop over tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from docstrata.config.sections import ModelSettings
from docstrata.discourse.relations import RELATIONS
from docstrata.ragged.batch import Batch, Forest, Segments
from docstrata.text.vocabulary import REMOVED, UNKNOWN_INDEX, Vocabulary


@dataclass(eq=False)
class EncodedDocuments:
    words: np.ndarray  # [words]: vocabulary indices, without the tokens that normalisation removes
    word_tokens: np.ndarray  # [words]: each one's index among its document's tokens
    unit_lengths: np.ndarray  # [units], in words
    unit_tokens: np.ndarray  # [units]: each one's first token in its document
    heads: np.ndarray  # [units]: an index among the document's units; -1 for a root or a sentence
    relations: np.ndarray  # [units]
    document_lengths: np.ndarray  # [documents], in units

    @classmethod
    def concatenate(cls, parts: Iterable["EncodedDocuments"]) -> "EncodedDocuments":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.document_lengths)

    @cached_property
    def unit_offsets(self) -> np.ndarray:
        """[documents + 1]: where each document's units begin."""
        return _offsets(self.document_lengths)

    @cached_property
    def word_offsets(self) -> np.ndarray:
        """[documents + 1]: where each document's words begin."""
        return _offsets(self.unit_lengths)[self.unit_offsets]

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.diff(self.word_offsets)

    def known_word_counts(self) -> np.ndarray:
        unknown = np.searchsorted(np.flatnonzero(self.words == UNKNOWN_INDEX), self.word_offsets)
        return self.word_counts - np.diff(unknown)

    def batch(self, documents: np.ndarray) -> Batch:
        """These documents, in this order, on the CPU."""
        lengths = self.document_lengths[documents]
        units = _ranges(self.unit_offsets[documents], lengths)
        words = self.words[_ranges(self.word_offsets[documents], self.word_counts[documents])]
        heads = self.heads[units]
        heads = np.where(heads < 0, -1, heads + np.repeat(_offsets(lengths)[:-1], lengths))
        return Batch(
            torch.from_numpy(words).long(),
            Segments.of_lengths(self.unit_lengths[units]),
            Segments.of_lengths(lengths),
            Forest(torch.from_numpy(heads), torch.from_numpy(self.relations[units]).long()),
        )

    def within_budget(self, documents: np.ndarray, token_budget: int) -> Iterator[np.ndarray]:
        """Consecutive runs of the documents. A document is never cut, so one alone may pass the budget."""
        ends, start = np.cumsum(self.word_counts[documents]), 0
        while start < len(documents):
            limit = token_budget + (ends[start - 1] if start else 0)
            stop = max(start + 1, int(np.searchsorted(ends, limit, side="right")))
            yield documents[start:stop]
            start = stop


def encode(
    tokens: pa.Table, trees: pa.Table | None, vocabulary: Vocabulary, settings: ModelSettings
) -> EncodedDocuments:
    """Units are the trees' EDUs if the model reads trees, else sentences."""
    token_offsets = _offsets(_lengths(tokens["words"]))
    if settings.units == "edus":
        assert trees is not None
        starts, counts = _flat(trees["edu_starts"]), _lengths(trees["edu_starts"])
        heads = _flat(trees["heads"])
        relations = pc.index_in(pc.list_flatten(trees["relations"]), pa.array(RELATIONS)).to_numpy()
    else:
        starts, counts = _flat(tokens["sentence_starts"]), _lengths(tokens["sentence_starts"])
        heads, relations = np.full(len(starts), -1), np.full(len(starts), RELATIONS.index("root"))
    owners = np.repeat(np.arange(len(counts)), counts)
    sizes = np.diff(starts + token_offsets[owners], append=token_offsets[-1])

    # A long unit becomes several pieces. In a tree the later ones depend on the first, as same-unit.
    n_pieces = -(-sizes // settings.max_unit_tokens)
    first_pieces, unit_offsets = _offsets(n_pieces), _offsets(counts)
    unit = np.repeat(np.arange(len(sizes)), n_pieces)
    piece = np.arange(len(unit)) - first_pieces[unit]
    starts = starts[unit] + piece * settings.max_unit_tokens
    first_unit = unit_offsets[owners[unit]]
    continues = (piece > 0) & (settings.units == "edus")
    head_pieces = first_pieces[np.where(continues, unit, first_unit + heads[unit])] - first_pieces[first_unit]

    indices = vocabulary.encode(tokens)
    kept = np.flatnonzero(indices != REMOVED)
    word_starts = np.searchsorted(kept, starts + token_offsets[owners[unit]])
    word_counts = np.diff(np.searchsorted(kept, token_offsets))
    return EncodedDocuments(
        words=indices[kept],
        word_tokens=(kept - np.repeat(token_offsets[:-1], word_counts)).astype(np.int32),
        unit_lengths=np.diff(word_starts, append=len(kept)).astype(np.int32),
        unit_tokens=starts.astype(np.int32),
        heads=np.where(continues | (heads[unit] >= 0), head_pieces, -1).astype(np.int32),
        relations=np.where(continues, RELATIONS.index("same-unit"), relations[unit]).astype(np.int8),
        document_lengths=np.diff(first_pieces[unit_offsets]),
    )


def _flat(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy().astype(np.int64)


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).to_numpy().astype(np.int64)


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """range(start, start + length) for each pair, end to end."""
    offsets = _offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
