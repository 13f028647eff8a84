"""Define the one network behind every preset: word vectors, a front, a unit encoder and a composer."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.members.inputs.extras import (
    PARAGRAPHS,
    PIECE_COUNTS,
    PIECES,
    SUBWORD_VECTORS,
    TRANSFORMED,
    piece_units,
)
from docstrata.members.network.layers.characters import CharacterEncoder
from docstrata.members.network.layers.composers import COMPOSERS, TreeComposer
from docstrata.members.network.layers.encoders import SequenceEncoder
from docstrata.members.network.layers.fronts import Cnn, Tcn
from docstrata.ragged.batch import Batch, Rows
from docstrata.ragged.reference import ReferenceBackend
from docstrata.text.vocabulary import UNKNOWN_INDEX

if TYPE_CHECKING:  # the layers run on a machine that has only torch, NumPy and PyArrow
    from docstrata.config.sections import ModelSettings
    from docstrata.members.network.layers.transformer import Transformer

STANDARD_DEVIATION = 0.5  # of each dimension of a standardised input


class Output(NamedTuple):
    """This holds a batch's logits, and each kind of attention that the network has."""

    logits: Tensor  # [documents, labels]
    word_weights: Tensor | None  # [tokens]
    unit_weights: Tensor | None  # [units]
    link_weights: Tensor | None  # [units]


class Network(nn.Module):
    """This encodes each unit from its words, composes the units into a document, and scores it."""

    def __init__(
        self, settings: ModelSettings, vectors: Tensor, n_labels: int, transformer: Transformer | None = None
    ) -> None:
        """A transformer takes the place of the word vectors, the front and the unit encoder."""
        super().__init__()
        self.settings = settings
        tunes_vectors = not settings.freeze_vectors and transformer is None
        self.vectors = nn.Parameter(vectors, requires_grad=tunes_vectors)
        self.transformer = transformer
        if transformer is None:
            word_width = vectors.shape[1]
            self.front = _build_front(settings, word_width)
            if self.front is not None:
                word_width = self.front.output_width
            self.encoder = _build_encoder(settings, word_width)
            unit_width = self.encoder.output_width
        else:
            transformer.requires_grad_(settings.tune_transformer)
            unit_width = 2 * settings.hidden
            self.projection = nn.Linear(transformer.width, unit_width)
        self.composer = COMPOSERS[settings.composer](settings, unit_width)
        document_width = getattr(self.composer, "output_width", unit_width)
        self.output = nn.Linear(document_width + settings.paragraph_vector, n_labels)

    def train(self, mode: bool = True) -> Self:
        """Set the mode of every layer but a frozen transformer, which must give what was stored."""
        super().train(mode)
        if self.transformer is not None and not self.settings.tune_transformer:
            self.transformer.eval()
        return self

    def forward(self, batch: Batch, backend: ReferenceBackend, vectors: Tensor | None = None) -> Output:
        """Score the batch. `vectors` replaces what `read` gives, for attribution and adversarial training."""
        rows = self.read(batch) if vectors is None else Rows(vectors)
        if self.training and self.settings.vector_dropout:
            rows = Rows(backend.dropout(backend.gather(rows), self.settings.vector_dropout))
        units, word_weights = self._encode(rows, batch, backend)
        if self.settings.units in ("sentences", "edus"):  # else the unit is the document, dropped out below
            units = self._dropout(units, backend)
        documents, unit_weights, link_weights = self.composer(units, batch, backend)
        if self.settings.paragraph_vector:
            documents = torch.cat([documents, STANDARD_DEVIATION * batch.extras[PARAGRAPHS]], 1)
        logits = self.output(self._dropout(documents, backend))
        return Output(logits, word_weights, unit_weights, link_weights)

    def read(self, batch: Batch) -> Rows:
        """Return a vector for each word. With a transformer, they are for pieces or for stored units."""
        if self.transformer is not None:
            if TRANSFORMED in batch.extras:
                return Rows(batch.extras[TRANSFORMED])
            return Rows(self.transformer.embed(batch.extras[PIECES]))

        words = batch.words
        if self.training and self.settings.word_dropout:
            kept = torch.rand(words.shape, device=words.device) >= self.settings.word_dropout
            words = torch.where(kept, words, UNKNOWN_INDEX)
        if SUBWORD_VECTORS not in batch.extras:
            return Rows(self.vectors, words)

        vectors = Rows(self.vectors, words).gather()
        is_unknown = batch.words == UNKNOWN_INDEX
        from_subwords = batch.extras[SUBWORD_VECTORS].to(vectors.dtype)
        replacements = torch.where(from_subwords.isnan(), vectors[is_unknown], from_subwords)
        return Rows(vectors.index_put((is_unknown,), replacements))

    def row_words(self, batch: Batch) -> Tensor:
        """Return the word of each row that `read` gives, for a batch with no stored units."""
        if self.transformer is None:
            return torch.arange(len(batch.words), device=batch.words.device)
        return torch.repeat_interleave(batch.extras[PIECE_COUNTS].long())

    def row_documents(self, batch: Batch) -> Tensor:
        """Return the document of each row that `read` gives."""
        if TRANSFORMED in batch.extras:
            return batch.documents.owners
        row_units = batch.units.owners[self.row_words(batch)]
        return batch.documents.owners[row_units]

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """Return the weights that train.pretrained_lr applies to."""
        if self.transformer is None:
            return [self.vectors]
        return list(self.transformer.parameters())

    def relation_parameters(self) -> list[nn.Parameter]:
        """Return the weights that train.relations_rate applies to."""
        if isinstance(self.composer, TreeComposer) and self.composer.relations is not None:
            return [self.composer.relations]
        return []

    def _encode(self, rows: Rows, batch: Batch, backend: ReferenceBackend) -> tuple[Tensor, Tensor | None]:
        """Return each unit's vector, and each word's attention weight where there is one."""
        if self.transformer is not None:
            units = rows.table
            if TRANSFORMED not in batch.extras:
                units = self.transformer(rows.table, piece_units(batch))
            # Transformers differ widely in the scale of their states.
            units = STANDARD_DEVIATION * functional.layer_norm(units, units.shape[1:])
            return self.projection(units).tanh(), None
        if self.front is not None:
            rows = Rows(self.front(rows, batch.units, backend))
        context = batch.sentences if self.settings.context == "sentence" else None
        return self.encoder(rows, batch.units, backend, context)

    def _dropout(self, rows: Tensor, backend: ReferenceBackend) -> Tensor:
        if self.training and self.settings.dropout:
            return backend.dropout(rows, self.settings.dropout)
        return rows


def standardise(vectors: Tensor) -> Tensor:
    """Centre each dimension and give it one spread. fastText's spread is too small to drive an RNN."""
    shift, scale = standardising_terms(vectors)
    return (vectors - shift) * scale


def standardising_terms(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Return what `standardise` subtracts from each dimension, and what it then multiplies it by."""
    shift = vectors.mean(0)
    spread = (vectors - shift).std(0, correction=0).clamp(min=1e-8)
    return shift, STANDARD_DEVIATION / spread


def _build_front(settings: ModelSettings, width: int) -> Cnn | Tcn | None:
    if settings.front == "cnn":
        return Cnn(width, settings.filters, settings.widths, settings.kmax, settings.front_dropout)
    if settings.front == "tcn":
        return Tcn(width, settings.filters, settings.front_dropout)
    return None


def _build_encoder(settings: ModelSettings, width: int) -> SequenceEncoder | CharacterEncoder:
    if settings.units == "characters":
        return CharacterEncoder(width, settings.filters, 2 * settings.hidden, settings.dropout)
    encoder = SequenceEncoder(width, settings.hidden, settings.cell, settings.pooling)
    if isinstance(encoder.rnn, nn.LSTM):
        _shift_output_gates(encoder.rnn, settings.output_gate_bias)
    return encoder


@torch.no_grad()
def _shift_output_gates(lstm: nn.LSTM, shift: float) -> None:
    for name in ("bias_ih_l0", "bias_ih_l0_reverse"):
        *_, output_gates = lstm.get_parameter(name).chunk(4)
        output_gates += shift
