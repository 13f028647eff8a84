"""Pad a batch to one of a few sizes, and lay it out in one buffer, which takes one copy to a device."""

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
    """Spare tokens form dummy units, and spare units form dummy documents, whose share of the loss is 0."""

    n_tokens: int
    n_units: int
    n_documents: int

    @classmethod
    def holding(cls, batch: Batch) -> "Bucket":
        """Tokens cost the most, so they are rounded finely, and the other two sizes to a power of two."""
        real = len(batch.words)
        step = max(SMALLEST_TOKEN_STEP, _power_of_two(real) // (2 * TOKEN_STEPS_PER_DOUBLING))
        n_tokens = step * max(1, -(-real // step))
        n_units = _power_of_two(len(batch.units) + -(-(n_tokens - real) // LONGEST_DUMMY))
        return cls(n_tokens, n_units, _power_of_two(len(batch.documents)) + -(-n_units // LONGEST_DUMMY))

    def pack(self, batch: Batch, targets: np.ndarray, shares: np.ndarray, pinned: bool) -> Tensor:
        """On the host. torch reuses pinned memory, but not before the copy from it has run."""
        buffer = torch.empty(sum(self._spans()), dtype=torch.int64, pin_memory=pinned)
        sentences = batch.units if batch.sentences is None else batch.sentences
        contents: list[tuple[np.ndarray, np.ndarray | int]] = [
            # Repeating the batch's words spreads the dummies over many rows of the vectors' gradient.
            (words := batch.words.numpy(), np.resize(words, self.n_tokens - len(words))),
            (batch.units.offsets.numpy(), _dummies(batch.units, self.n_tokens, self.n_units)),
            (sentences.offsets.numpy(), _dummies(sentences, self.n_tokens, self.n_units)),
            (batch.documents.offsets.numpy(), _dummies(batch.documents, self.n_units, self.n_documents)),
            (batch.forest.heads.numpy(), -1),
            (batch.forest.relations.numpy(), 0),
            (targets, 0),
            (shares, 0),
        ]
        for part, (real, padding) in zip(map(Tensor.numpy, self._split(buffer)), contents, strict=True):
            part[: len(real)], part[len(real) :] = real, padding
        return buffer

    def unpack(self, buffer: Tensor) -> tuple[Batch, Tensor, Tensor]:
        """The batch, its targets and its shares: views of the buffer, in objects that have cached nothing."""
        words, units, sentences, documents, heads, relations, targets, shares = self._split(buffer)
        batch = Batch(
            words,
            Segments(units, self.n_tokens),
            Segments(documents, self.n_units),
            Forest(heads, relations),
            Segments(sentences, self.n_tokens),
        )
        return batch, targets, shares

    def _lengths(self) -> list[int]:
        units, documents = self.n_units, self.n_documents
        return [self.n_tokens, units + 1, units + 1, documents + 1, units, units, documents, documents]

    def _spans(self) -> list[int]:
        # Triton compiles a kernel again for a pointer that is not a multiple of 16 bytes.
        return [length + length % 2 for length in self._lengths()]

    def _split(self, buffer: Tensor) -> list[Tensor]:
        *integers, shares = buffer.split(self._spans())
        parts = [*integers, shares.view(torch.float32)]
        return [part[:length] for part, length in zip(parts, self._lengths(), strict=True)]


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _dummies(real: Segments, n_rows: int, n_segments: int) -> np.ndarray:
    """Where each dummy segment ends. Those that no row is left for are empty."""
    return np.minimum(real.n_rows + LONGEST_DUMMY * np.arange(1, n_segments - len(real) + 1), n_rows)
