"""Turn the token and tree tables into flat arrays, and those into batches, with no loop over tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.discourse.relations import RELATIONS
from docstrata.members.inputs.alphabet import ALPHABET, N_CHARACTERS
from docstrata.members.inputs.extras import PIECES, SUBWORD_VECTORS, TRANSFORMED
from docstrata.members.inputs.units import find_units, list_lengths, opens_context
from docstrata.ragged.indices import boundaries, offsets_of, ranges
from docstrata.text.vocabulary import REMOVED, UNKNOWN_INDEX, Vocabulary

if TYPE_CHECKING:
    from docstrata.config.sections import ModelSettings
    from docstrata.ragged.batch import Batch


@dataclass(eq=False)
class Runs:
    """This holds a run of rows for each document, laid end to end."""

    rows: np.ndarray
    lengths: np.ndarray  # [documents]

    @classmethod
    def concatenate(cls, parts: list["Runs"]) -> "Runs":
        """Join the documents of several parts, in order."""
        rows = np.concatenate([part.rows for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(rows, lengths)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Return where each document's rows begin, and where the last one's end."""
        return boundaries(self.lengths)

    def take(self, documents: np.ndarray) -> "Runs":
        """Return the runs of these documents, in this order."""
        lengths = self.lengths[documents]
        return Runs(self.rows[ranges(self.offsets[documents], lengths)], lengths)


@dataclass(eq=False)
class EncodedDocuments:
    """This holds documents as vocabulary indices, cut into units that may form trees."""

    words: np.ndarray  # [words]: vocabulary indices, without the tokens that normalisation removes
    word_tokens: np.ndarray  # [words]: each one's index among its document's tokens
    unit_lengths: np.ndarray  # [units], in words
    unit_tokens: np.ndarray  # [units]: each one's first token in its document
    heads: np.ndarray  # [units]: an index among the document's units; -1 for a root or a sentence
    relations: np.ndarray  # [units]
    document_lengths: np.ndarray  # [documents], in units
    sentence_lengths: Runs | None = None  # in words
    extras: dict[str, Runs] = field(default_factory=dict)

    @classmethod
    def array_names(cls) -> list[str]:
        """Return the names of the fields that are plain arrays."""
        return [declared.name for declared in fields(cls) if declared.type is np.ndarray]

    @classmethod
    def concatenate(cls, parts: Iterable["EncodedDocuments"]) -> "EncodedDocuments":
        """Join the documents of one or more parts, which must hold the same extras."""
        parts = list(parts)
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in cls.array_names()}
        extras = {name: Runs.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras}
        joined = cls(**arrays, sentence_lengths=None, extras=extras)
        sentences = [part.sentence_lengths for part in parts if part.sentence_lengths is not None]
        if sentences:
            joined.sentence_lengths = Runs.concatenate(sentences)
        return joined

    def __len__(self) -> int:
        return len(self.document_lengths)

    @cached_property
    def unit_offsets(self) -> np.ndarray:
        """Return where each document's units begin, and where the last one's end."""
        return boundaries(self.document_lengths)

    @cached_property
    def word_offsets(self) -> np.ndarray:
        """Return where each document's words begin, and where the last one's end."""
        return boundaries(self.unit_lengths)[self.unit_offsets]

    @cached_property
    def word_counts(self) -> np.ndarray:
        """Count each document's words, known or not."""
        return np.diff(self.word_offsets)

    def known_word_counts(self) -> np.ndarray:
        """Count each document's words that are in the vocabulary."""
        unknown_offsets = np.searchsorted(np.flatnonzero(self.words == UNKNOWN_INDEX), self.word_offsets)
        return self.word_counts - np.diff(unknown_offsets)

    def readable(self) -> np.ndarray:
        """Tell for each document whether the network has anything of it to read."""
        reads_unknown_words = self.extras.keys() & {SUBWORD_VECTORS, PIECES, TRANSFORMED}
        if reads_unknown_words:
            return self.word_counts > 0
        return self.known_word_counts() > 0

    def token_indices(self, tokens: pa.Table) -> np.ndarray:
        """Return each word's index among all the tokens of the table that was encoded."""
        document_starts = offsets_of(list_lengths(tokens["words"]))
        return self.word_tokens + np.repeat(document_starts, self.word_counts)

    def take(self, documents: np.ndarray) -> "EncodedDocuments":
        """Return these documents, in this order, with their sentences and extras."""
        lengths = self.document_lengths[documents]
        taken = self._of_units(ranges(self.unit_offsets[documents], lengths), lengths)
        if self.sentence_lengths is not None:
            taken.sentence_lengths = self.sentence_lengths.take(documents)
        taken.extras = {name: runs.take(documents) for name, runs in self.extras.items()}
        return taken

    def roots(self) -> "EncodedDocuments":
        """Return each document's root unit alone, without sentences or extras."""
        units = np.flatnonzero(self.heads < 0)
        return self._of_units(units, np.diff(np.searchsorted(units, self.unit_offsets)))

    def _of_units(self, units: np.ndarray, document_lengths: np.ndarray) -> "EncodedDocuments":
        words = ranges(boundaries(self.unit_lengths)[units], self.unit_lengths[units])
        return EncodedDocuments(
            words=self.words[words],
            word_tokens=self.word_tokens[words],
            unit_lengths=self.unit_lengths[units],
            unit_tokens=self.unit_tokens[units],
            heads=self.heads[units],
            relations=self.relations[units],
            document_lengths=document_lengths,
        )

    def batch(self, documents: np.ndarray) -> "Batch":
        """Return these documents, in this order, as tensors on the CPU."""
        import torch

        from docstrata.ragged.batch import Batch, Forest, Segments

        lengths = self.document_lengths[documents]
        units = ranges(self.unit_offsets[documents], lengths)
        words = self.words[ranges(self.word_offsets[documents], self.word_counts[documents])]
        # In a batch, a head is an index among the units of all the documents.
        heads = self.heads[units]
        heads = np.where(heads < 0, -1, heads + np.repeat(offsets_of(lengths), lengths))
        batch = Batch(
            words=torch.from_numpy(words).long(),
            units=Segments.of_lengths(self.unit_lengths[units]),
            documents=Segments.of_lengths(lengths),
            forest=Forest(torch.from_numpy(heads), torch.from_numpy(self.relations[units]).long()),
            extras={name: torch.from_numpy(runs.take(documents).rows) for name, runs in self.extras.items()},
        )
        if self.sentence_lengths is not None:
            batch.sentences = Segments.of_lengths(self.sentence_lengths.take(documents).rows)
        return batch

    def within_budget(self, documents: np.ndarray, token_budget: int) -> Iterator[np.ndarray]:
        """Yield consecutive runs of the documents. None is ever cut, so one alone may pass the budget."""
        offsets = boundaries(self.word_counts[documents])
        start = 0
        while start < len(documents):
            fitting = int(np.searchsorted(offsets[1:], offsets[start] + token_budget, side="right"))
            stop = max(start + 1, fitting)
            yield documents[start:stop]
            start = stop


def encode(
    tokens: pa.Table, trees: pa.Table | None, vocabulary: Vocabulary, settings: "ModelSettings"
) -> EncodedDocuments:
    """Look up the words, and cut them into the trees' EDUs, into sentences, or not at all."""
    if settings.units == "characters":
        return _encode_characters(tokens)
    token_offsets = boundaries(list_lengths(tokens["words"]))
    units = find_units(tokens, trees, token_offsets, settings)

    indices = vocabulary.encode(tokens)
    kept = np.flatnonzero(indices != REMOVED)  # the tokens that are words
    first_words = np.searchsorted(kept, units.first_tokens(token_offsets))
    word_counts = np.diff(np.searchsorted(kept, token_offsets))
    corpus = EncodedDocuments(
        words=indices[kept],
        word_tokens=(kept - np.repeat(token_offsets[:-1], word_counts)).astype(np.int32),
        unit_lengths=np.diff(first_words, append=len(kept)).astype(np.int32),
        unit_tokens=units.starts.astype(np.int32),
        heads=units.heads.astype(np.int32),
        relations=units.relations.astype(np.int8),
        document_lengths=units.counts,
    )
    if settings.context == "sentence":
        opens = opens_context(units, tokens, token_offsets, settings.max_unit_tokens)
        corpus.sentence_lengths = Runs(
            rows=np.diff(first_words[opens], append=len(kept)).astype(np.int32),
            lengths=np.bincount(units.documents[opens], minlength=len(tokens)),
        )
    return corpus


def _encode_characters(tokens: pa.Table) -> EncodedDocuments:
    """Make each document one unit, whose "words" are its first characters, with a space between tokens."""
    texts = pc.utf8_lower(pc.binary_join(tokens["words"], " "))
    texts = pc.utf8_slice_codeunits(texts, 0, N_CHARACTERS)
    lengths = pc.utf8_length(texts).to_numpy()
    code_points = np.frombuffer("".join(texts.to_pylist()).encode("utf-32-le"), "<u4")
    numbers = np.zeros(256, dtype=np.int8)  # by code point; the last stands for all that are higher
    numbers[list(ALPHABET.encode())] = np.arange(1, len(ALPHABET) + 1)
    n_units = np.count_nonzero(lengths)
    return EncodedDocuments(
        words=numbers[code_points.clip(max=len(numbers) - 1)],
        word_tokens=np.zeros(len(code_points), dtype=np.int8),  # nothing is aligned to them
        unit_lengths=lengths[lengths > 0],
        unit_tokens=np.zeros(n_units, dtype=np.int32),
        heads=np.full(n_units, -1, dtype=np.int32),
        relations=np.full(n_units, RELATIONS.index("root"), dtype=np.int8),
        document_lengths=(lengths > 0).astype(np.int64),
    )
