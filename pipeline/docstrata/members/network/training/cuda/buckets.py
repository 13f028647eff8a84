"""Pad a batch to one of a few sizes, and lay it out in one buffer, which takes one copy to a device."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from docstrata.ragged.batch import Batch, Forest, Segments

SMALLEST_TOKEN_STEP = 1024
TOKEN_STEPS_PER_DOUBLING = 4
# A recurrence takes as long as its longest segment, so padding comes in short ones.
LONGEST_DUMMY = 16


@dataclass(frozen=True)
class Bucket:
    """A bucket is a size to which batches are padded.

    Spare tokens form dummy units, and spare units form dummy documents, whose share of the loss is 0.
    """

    n_tokens: int
    n_units: int
    n_documents: int

    @classmethod
    def holding(cls, batch: Batch) -> "Bucket":
        """Return the batch's bucket. Tokens cost the most, so they are rounded more finely than the rest."""
        n_words = len(batch.words)
        step = max(SMALLEST_TOKEN_STEP, _power_of_two(n_words) // (2 * TOKEN_STEPS_PER_DOUBLING))
        n_tokens = step * max(1, math.ceil(n_words / step))
        n_dummy_units = math.ceil((n_tokens - n_words) / LONGEST_DUMMY)
        n_units = _power_of_two(len(batch.units) + n_dummy_units)
        n_dummy_documents = math.ceil(n_units / LONGEST_DUMMY)
        return cls(n_tokens, n_units, _power_of_two(len(batch.documents)) + n_dummy_documents)

    def pack(self, batch: Batch, truth: np.ndarray, shares: np.ndarray, pinned: bool) -> Tensor:
        """Fill a new buffer on the host. torch reuses pinned memory only after the copy from it has run."""
        buffer = torch.empty(sum(self._spans()), dtype=torch.int64, pin_memory=pinned)
        words = batch.words.numpy()
        sentences = batch.units if batch.sentences is None else batch.sentences
        # Each pair holds a part's real values, and the padding that follows them.
        contents: list[tuple[np.ndarray, np.ndarray | int]] = [
            # Repeating the batch's words spreads the dummies over many rows of the vectors' gradient.
            (words, np.resize(words, self.n_tokens - len(words))),
            (batch.units.offsets.numpy(), _dummy_ends(batch.units, self.n_tokens, self.n_units)),
            (sentences.offsets.numpy(), _dummy_ends(sentences, self.n_tokens, self.n_units)),
            (batch.documents.offsets.numpy(), _dummy_ends(batch.documents, self.n_units, self.n_documents)),
            (batch.forest.heads.numpy(), -1),
            (batch.forest.relations.numpy(), 0),
            (truth, 0),
            (shares, 0),
        ]
        for part, (real, padding) in zip(self._split(buffer), contents, strict=True):
            values = part.numpy()
            values[: len(real)] = real
            values[len(real) :] = padding
        return buffer

    def unpack(self, buffer: Tensor) -> tuple[Batch, Tensor, Tensor]:
        """Return the batch, its truth and its shares, as views of the buffer that have cached nothing."""
        words, units, sentences, documents, heads, relations, truth, shares = self._split(buffer)
        batch = Batch(
            words=words,
            units=Segments(units, self.n_tokens),
            documents=Segments(documents, self.n_units),
            forest=Forest(heads, relations),
            sentences=Segments(sentences, self.n_tokens),
        )
        return batch, truth, shares

    def _lengths(self) -> list[int]:
        return [
            self.n_tokens,  # words
            self.n_units + 1,  # the units' offsets
            self.n_units + 1,  # the sentences' offsets
            self.n_documents + 1,  # the documents' offsets
            self.n_units,  # heads
            self.n_units,  # relations
            self.n_documents,  # truth
            self.n_documents,  # shares
        ]

    def _spans(self) -> list[int]:
        # Triton compiles a kernel again for a pointer that is not a multiple of 16 bytes.
        return [length + length % 2 for length in self._lengths()]

    def _split(self, buffer: Tensor) -> list[Tensor]:
        *integers, shares = buffer.split(self._spans())
        parts = [*integers, shares.view(torch.float32)]
        return [part[:length] for part, length in zip(parts, self._lengths(), strict=True)]


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _dummy_ends(real: Segments, n_rows: int, n_segments: int) -> np.ndarray:
    """Return where each dummy segment ends. Those that no row is left for are empty."""
    n_dummies = n_segments - len(real)
    return np.minimum(real.n_rows + LONGEST_DUMMY * np.arange(1, n_dummies + 1), n_rows)
