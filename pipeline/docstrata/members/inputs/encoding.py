"""From the token and tree tables to flat arrays, and from those to batches, with no loop over tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ModelSettings
from docstrata.discourse.relations import RELATIONS
from docstrata.members.inputs.alphabet import ALPHABET, N_CHARACTERS
from docstrata.members.inputs.extras import PIECES, SUBWORD_VECTORS, TRANSFORMED
from docstrata.ragged.indices import boundaries, ranges
from docstrata.text.vocabulary import REMOVED, UNKNOWN_INDEX, Vocabulary

if TYPE_CHECKING:
    from docstrata.ragged.batch import Batch


@dataclass(eq=False)
class Runs:
    """A run of rows for each document."""

    rows: np.ndarray
    lengths: np.ndarray  # [documents]

    @classmethod
    def concatenate(cls, parts: list["Runs"]) -> "Runs":
        return cls(*map(np.concatenate, zip(*((part.rows, part.lengths) for part in parts), strict=True)))

    @cached_property
    def offsets(self) -> np.ndarray:
        return boundaries(self.lengths)

    def take(self, documents: np.ndarray) -> np.ndarray:
        return self.rows[ranges(self.offsets[documents], self.lengths[documents])]


@dataclass(eq=False)
class EncodedDocuments:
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
    def concatenate(cls, parts: Iterable["EncodedDocuments"]) -> "EncodedDocuments":
        parts = list(parts)
        arrays = [each.name for each in fields(cls) if each.type is np.ndarray]
        sentences = [part.sentence_lengths for part in parts if part.sentence_lengths is not None]
        return cls(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays},
            sentence_lengths=Runs.concatenate(sentences) if sentences else None,
            extras={
                name: Runs.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras
            },
        )

    def __len__(self) -> int:
        return len(self.document_lengths)

    @cached_property
    def unit_offsets(self) -> np.ndarray:
        """[documents + 1]: where each document's units begin."""
        return boundaries(self.document_lengths)

    @cached_property
    def word_offsets(self) -> np.ndarray:
        """[documents + 1]: where each document's words begin."""
        return boundaries(self.unit_lengths)[self.unit_offsets]

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.diff(self.word_offsets)

    def known_word_counts(self) -> np.ndarray:
        unknown = np.searchsorted(np.flatnonzero(self.words == UNKNOWN_INDEX), self.word_offsets)
        return self.word_counts - np.diff(unknown)

    def readable(self) -> np.ndarray:
        """[documents]: whether the network has anything of it to read."""
        reads_any_word = self.extras.keys() & {SUBWORD_VECTORS, PIECES, TRANSFORMED}
        return (self.word_counts if reads_any_word else self.known_word_counts()) > 0

    def token_indices(self, tokens: pa.Table) -> np.ndarray:
        """[words]: each one's place among all the tokens of the table that was encoded."""
        return self.word_tokens + np.repeat(boundaries(_lengths(tokens["words"]))[:-1], self.word_counts)

    def take(self, documents: np.ndarray) -> "EncodedDocuments":
        def own(runs: Runs) -> Runs:
            return Runs(runs.take(documents), runs.lengths[documents])

        lengths, sentences = self.document_lengths[documents], self.sentence_lengths
        taken = self._of_units(ranges(self.unit_offsets[documents], lengths), lengths)
        taken.sentence_lengths = sentences and own(sentences)
        taken.extras = {name: own(runs) for name, runs in self.extras.items()}
        return taken

    def roots(self) -> "EncodedDocuments":
        """Each document's root unit alone. Sentences and extras are left out."""
        units = np.flatnonzero(self.heads < 0)
        return self._of_units(units, np.diff(np.searchsorted(units, self.unit_offsets)))

    def _of_units(self, units: np.ndarray, document_lengths: np.ndarray) -> "EncodedDocuments":
        words = ranges(boundaries(self.unit_lengths)[units], self.unit_lengths[units])
        by_unit = self.unit_lengths[units], self.unit_tokens[units], self.heads[units], self.relations[units]
        return EncodedDocuments(self.words[words], self.word_tokens[words], *by_unit, document_lengths)

    def batch(self, documents: np.ndarray) -> "Batch":
        """These documents, in this order, on the CPU."""
        import torch

        from docstrata.ragged.batch import Batch, Forest, Segments

        lengths = self.document_lengths[documents]
        units = ranges(self.unit_offsets[documents], lengths)
        words = self.words[ranges(self.word_offsets[documents], self.word_counts[documents])]
        heads = self.heads[units]
        heads = np.where(heads < 0, -1, heads + np.repeat(boundaries(lengths)[:-1], lengths))
        sentences = self.sentence_lengths
        return Batch(
            torch.from_numpy(words).long(),
            Segments.of_lengths(self.unit_lengths[units]),
            Segments.of_lengths(lengths),
            Forest(torch.from_numpy(heads), torch.from_numpy(self.relations[units]).long()),
            None if sentences is None else Segments.of_lengths(sentences.take(documents)),
            {name: torch.from_numpy(runs.take(documents)) for name, runs in self.extras.items()},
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
    """Units are the trees' EDUs if the model reads trees, else sentences or whole documents."""
    if settings.units == "characters":
        return _encode_characters(tokens)
    longest = settings.max_unit_tokens
    token_offsets = boundaries(_lengths(tokens["words"]))
    if settings.units == "edus":
        assert trees is not None
        starts, counts = _flat(trees["edu_starts"]), _lengths(trees["edu_starts"])
        heads = _flat(trees["heads"])
        relations = pc.index_in(pc.list_flatten(trees["relations"]), pa.array(RELATIONS)).to_numpy()
    else:
        starts, counts = _flat(tokens["sentence_starts"]), _lengths(tokens["sentence_starts"])
        if settings.units == "document":
            counts, longest = counts.clip(max=1), max(1, int(token_offsets[-1]))
            starts = np.zeros(counts.sum(), dtype=np.int64)
        heads, relations = np.full(len(starts), -1), np.full(len(starts), RELATIONS.index("root"))
    owners = np.repeat(np.arange(len(counts)), counts)
    sizes = np.diff(starts + token_offsets[owners], append=token_offsets[-1])

    # A long unit becomes several pieces. In a tree the later ones depend on the first, as same-unit.
    n_pieces = -(-sizes // longest)
    first_pieces, unit_offsets = boundaries(n_pieces), boundaries(counts)
    unit = np.repeat(np.arange(len(sizes)), n_pieces)
    piece = np.arange(len(unit)) - first_pieces[unit]
    starts = starts[unit] + piece * longest
    first_unit = unit_offsets[owners[unit]]
    continues = (piece > 0) & (settings.units == "edus")
    head_pieces = first_pieces[np.where(continues, unit, first_unit + heads[unit])] - first_pieces[first_unit]

    indices = vocabulary.encode(tokens)
    kept = np.flatnonzero(indices != REMOVED)
    word_starts = np.searchsorted(kept, starts + token_offsets[owners[unit]])
    word_counts = np.diff(np.searchsorted(kept, token_offsets))
    sentence_lengths = None
    if settings.context == "sentence":
        counts = _lengths(tokens["sentence_starts"])
        openings = _flat(tokens["sentence_starts"]) + np.repeat(token_offsets[:-1], counts)
        # A run of units ends where a sentence does, or once it is as long as a unit may be.
        firsts = starts + token_offsets[owners[unit]]
        sentence = np.searchsorted(openings, firsts, side="right") - 1
        stretch = (firsts - openings[sentence]) // settings.max_unit_tokens
        opens = (np.diff(sentence, prepend=-1) != 0) | (np.diff(stretch, prepend=-1) != 0)
        sentence_lengths = Runs(
            np.diff(word_starts[opens], append=len(kept)).astype(np.int32),
            np.bincount(owners[unit][opens], minlength=len(counts)),
        )
    return EncodedDocuments(
        words=indices[kept],
        word_tokens=(kept - np.repeat(token_offsets[:-1], word_counts)).astype(np.int32),
        unit_lengths=np.diff(word_starts, append=len(kept)).astype(np.int32),
        unit_tokens=starts.astype(np.int32),
        heads=np.where(continues | (heads[unit] >= 0), head_pieces, -1).astype(np.int32),
        relations=np.where(continues, RELATIONS.index("same-unit"), relations[unit]).astype(np.int8),
        document_lengths=np.diff(first_pieces[unit_offsets]),
        sentence_lengths=sentence_lengths,
    )


def _encode_characters(tokens: pa.Table) -> EncodedDocuments:
    """A document is one unit, whose "words" are its first characters, with a space between tokens."""
    texts = pc.utf8_slice_codeunits(pc.utf8_lower(pc.binary_join(tokens["words"], " ")), 0, N_CHARACTERS)
    lengths = pc.utf8_length(texts).to_numpy()
    numbers = np.zeros(256, dtype=np.int8)
    numbers[list(ALPHABET.encode())] = np.arange(1, len(ALPHABET) + 1)
    points = np.frombuffer("".join(texts.to_pylist()).encode("utf-32-le"), "<u4")
    n_units = np.count_nonzero(lengths)
    return EncodedDocuments(
        words=numbers[points.clip(max=len(numbers) - 1)],
        word_tokens=np.zeros(len(points), dtype=np.int8),  # nothing is aligned to them
        unit_lengths=lengths[lengths > 0],
        unit_tokens=np.zeros(n_units, dtype=np.int32),
        heads=np.full(n_units, -1, dtype=np.int32),
        relations=np.full(n_units, RELATIONS.index("root"), dtype=np.int8),
        document_lengths=(lengths > 0).astype(np.int64),
    )


def _flat(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy().astype(np.int64)


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).to_numpy().astype(np.int64)
