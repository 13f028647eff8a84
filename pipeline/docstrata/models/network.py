"""The one network behind every preset: word vectors, a front, a unit encoder and a composer."""

from typing import NamedTuple

from torch import Tensor, nn

from docstrata.config.sections import ModelSettings
from docstrata.models.composers import MeanComposer, RootComposer, SequenceComposer, TreeComposer
from docstrata.models.encoders import SequenceEncoder
from docstrata.models.fronts import Cnn, Tcn
from docstrata.ragged.batch import Batch, Rows
from docstrata.ragged.reference import ReferencePath

STANDARD_DEVIATION = 0.5


class Output(NamedTuple):
    logits: Tensor  # [documents, labels]
    word_weights: Tensor | None  # [tokens]; None where the model has no such attention
    unit_weights: Tensor | None  # [units]
    link_weights: Tensor | None  # [units]


class Network(nn.Module):
    def __init__(self, settings: ModelSettings, vectors: Tensor, n_labels: int) -> None:
        super().__init__()
        self.settings = settings
        self.vectors = nn.Parameter(vectors, requires_grad=not settings.freeze_vectors)
        self.front = _build_front(settings, vectors.shape[1])
        width = vectors.shape[1] if self.front is None else self.front.output_width
        self.encoder = SequenceEncoder(width, settings.hidden, settings.cell, settings.pooling)
        self.composer = _build_composer(settings)
        self.output = nn.Linear(2 * settings.hidden, n_labels)

    def forward(self, batch: Batch, path: ReferencePath, vectors: Tensor | None = None) -> Output:
        """`vectors`, [tokens, width], replaces the words' own, for attribution."""
        rows = Rows(self.vectors, batch.words) if vectors is None else Rows(vectors)
        if self.training and self.settings.vector_dropout:
            rows = Rows(path.dropout(rows.gather(), self.settings.vector_dropout))
        if self.front is not None:
            rows = Rows(self.front(rows, batch.units, path))
        units, word_weights = self.encoder(rows, batch.units, path)
        documents, *weights = self.composer(self._drop(units, path), batch, path)
        return Output(self.output(self._drop(documents, path)), word_weights, *weights)

    def _drop(self, rows: Tensor, path: ReferencePath) -> Tensor:
        return path.dropout(rows, self.settings.dropout) if self.training and self.settings.dropout else rows


def standardise(vectors: Tensor) -> Tensor:
    """Centre each dimension and give it one spread. fastText's own is too small to drive an RNN."""
    centred = vectors - vectors.mean(0)
    return centred * (STANDARD_DEVIATION / centred.std(0, correction=0).clamp(min=1e-8))


def _build_front(settings: ModelSettings, width: int) -> Cnn | Tcn | None:
    if settings.front == "cnn":
        return Cnn(width, settings.filters, settings.kmax, settings.front_dropout)
    return Tcn(width, settings.filters, settings.front_dropout) if settings.front == "tcn" else None


def _build_composer(settings: ModelSettings) -> nn.Module:
    if settings.composer in ("root", "mean"):
        return RootComposer() if settings.composer == "root" else MeanComposer()
    sequence = None
    if settings.composer != "tree":
        sequence = SequenceComposer(settings.hidden, settings.cell, settings.pooling)
        if settings.composer == "sequence":
            return sequence
    return TreeComposer(
        2 * settings.hidden, settings.relations, settings.tree_attention == "softmax", sequence
    )
