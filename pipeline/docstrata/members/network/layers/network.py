"""The one network behind every preset: word vectors, a front, a unit encoder and a composer."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.config.sections import ModelSettings
from docstrata.members.inputs.extras import (
    PARAGRAPHS,
    PIECE_COUNTS,
    PIECES,
    SUBWORD_VECTORS,
    TRANSFORMED,
    piece_units,
)
from docstrata.members.network.layers.characters import CharacterEncoder
from docstrata.members.network.layers.composers import COMPOSERS
from docstrata.members.network.layers.encoders import SequenceEncoder
from docstrata.members.network.layers.fronts import Cnn, Tcn
from docstrata.members.network.layers.transformer import Transformer
from docstrata.ragged.batch import Batch, Rows
from docstrata.ragged.reference import ReferenceBackend
from docstrata.text.vocabulary import UNKNOWN_INDEX

STANDARD_DEVIATION = 0.5


class Output(NamedTuple):
    logits: Tensor  # [documents, labels]
    word_weights: Tensor | None  # [tokens]; None where the model has no such attention
    unit_weights: Tensor | None  # [units]
    link_weights: Tensor | None  # [units]


class Network(nn.Module):
    def __init__(
        self, settings: ModelSettings, vectors: Tensor, n_labels: int, transformer: Transformer | None = None
    ) -> None:
        """A transformer takes the place of the word vectors, the front and the unit encoder."""
        super().__init__()
        self.settings, width = settings, 2 * settings.hidden
        is_tuned = not settings.freeze_vectors and transformer is None
        self.vectors = nn.Parameter(vectors, requires_grad=is_tuned)
        self.transformer = transformer
        if transformer is None:
            self.front = _build_front(settings, vectors.shape[1])
            input_width = vectors.shape[1] if self.front is None else self.front.output_width
            self.encoder = _build_encoder(settings, input_width)
            width = self.encoder.output_width
        else:
            transformer.requires_grad_(settings.tune_transformer)
            self.projection = nn.Linear(transformer.width, width)
        self.composer = COMPOSERS[settings.composer](settings, width)
        width = getattr(self.composer, "output_width", width)
        self.output = nn.Linear(width + settings.paragraph_vector, n_labels)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.transformer is not None and not self.settings.tune_transformer:
            self.transformer.eval()  # so that it gives what was stored
        return self

    def forward(self, batch: Batch, backend: ReferenceBackend, vectors: Tensor | None = None) -> Output:
        """`vectors` replaces what `read` gives, for attribution and adversarial training."""
        rows = self.read(batch) if vectors is None else Rows(vectors)
        if self.training and self.settings.vector_dropout:
            rows = Rows(backend.dropout(backend.gather(rows), self.settings.vector_dropout))
        units, word_weights = self._encode(rows, batch, backend)
        if self.settings.units in ("sentences", "edus"):  # else the unit is the document, dropped below
            units = self._drop(units, backend)
        documents, *weights = self.composer(units, batch, backend)
        if self.settings.paragraph_vector:
            documents = torch.cat([documents, STANDARD_DEVIATION * batch.extras[PARAGRAPHS]], 1)
        return Output(self.output(self._drop(documents, backend)), word_weights, *weights)

    def read(self, batch: Batch) -> Rows:
        """A vector for each word; with a transformer, for each word piece or each unit that it has stored."""
        if self.transformer is not None:
            stored = batch.extras.get(TRANSFORMED)
            return Rows(self.transformer.embed(batch.extras[PIECES]) if stored is None else stored)
        words = batch.words
        if self.training and self.settings.word_dropout:
            kept = torch.rand(words.shape, device=words.device) >= self.settings.word_dropout
            words = torch.where(kept, words, UNKNOWN_INDEX)
        if SUBWORD_VECTORS not in batch.extras:
            return Rows(self.vectors, words)
        vectors, unknown = Rows(self.vectors, words).gather(), batch.words == UNKNOWN_INDEX
        from_subwords = batch.extras[SUBWORD_VECTORS].to(vectors.dtype)
        replacements = torch.where(from_subwords.isnan(), vectors[unknown], from_subwords)
        return Rows(vectors.index_put((unknown,), replacements))

    def row_words(self, batch: Batch) -> Tensor:
        """The word of each row that `read` gives, for a batch with no stored units."""
        if self.transformer is None:
            return torch.arange(len(batch.words), device=batch.words.device)
        return torch.repeat_interleave(batch.extras[PIECE_COUNTS].long())

    def row_documents(self, batch: Batch) -> Tensor:
        if TRANSFORMED in batch.extras:
            return batch.documents.owners
        return batch.documents.owners[batch.units.owners[self.row_words(batch)]]

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return [self.vectors] if self.transformer is None else list(self.transformer.parameters())

    def _encode(self, rows: Rows, batch: Batch, backend: ReferenceBackend) -> tuple[Tensor, Tensor | None]:
        if self.transformer is not None:
            stored = TRANSFORMED in batch.extras
            units = rows.table if stored else self.transformer(rows.table, piece_units(batch))
            # Transformers differ widely in the scale of their states.
            units = STANDARD_DEVIATION * functional.layer_norm(units, units.shape[1:])
            return self.projection(units).tanh(), None
        if self.front is not None:
            rows = Rows(self.front(rows, batch.units, backend))
        context = batch.sentences if self.settings.context == "sentence" else None
        return self.encoder(rows, batch.units, backend, context)

    def _drop(self, rows: Tensor, backend: ReferenceBackend) -> Tensor:
        rate = self.settings.dropout
        return backend.dropout(rows, rate) if self.training and rate else rows


def standardise(vectors: Tensor) -> Tensor:
    """Centre each dimension and give it one spread. fastText's own is too small to drive an RNN."""
    shift, scale = standardising_terms(vectors)
    return (vectors - shift) * scale


def standardising_terms(vectors: Tensor) -> tuple[Tensor, Tensor]:
    shift = vectors.mean(0)
    return shift, STANDARD_DEVIATION / (vectors - shift).std(0, correction=0).clamp(min=1e-8)


def _build_front(settings: ModelSettings, width: int) -> Cnn | Tcn | None:
    if settings.front == "cnn":
        return Cnn(width, settings.filters, settings.widths, settings.kmax, settings.front_dropout)
    return Tcn(width, settings.filters, settings.front_dropout) if settings.front == "tcn" else None


def _build_encoder(settings: ModelSettings, width: int) -> SequenceEncoder | CharacterEncoder:
    if settings.units == "characters":
        return CharacterEncoder(width, settings.filters, 2 * settings.hidden, settings.dropout)
    return SequenceEncoder(width, settings.hidden, settings.cell, settings.pooling)
