"""From unit vectors to a document vector, with each unit's attention weight where there is one."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.config.sections import ModelSettings
from docstrata.discourse.relations import RELATIONS
from docstrata.models.encoders import SequenceEncoder
from docstrata.ragged.batch import Batch, Rows
from docstrata.ragged.pooling import segment_mean, segment_sum
from docstrata.ragged.reference import ReferenceBackend


class Composed(NamedTuple):
    documents: Tensor  # [documents, width]
    unit_weights: Tensor | None = None  # [units]: attention within the document
    link_weights: Tensor | None = None  # [units]: attention on the link to each unit's head


class SequenceComposer(nn.Module):
    """HAN's sentence level, and Tang et al.'s gated RNN."""

    def __init__(self, input_width: int, hidden_width: int, cell: str, pooling: str) -> None:
        super().__init__()
        self.encoder = SequenceEncoder(input_width, hidden_width, cell, pooling)
        self.output_width = self.encoder.output_width

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        return Composed(*self.encoder(Rows(units), batch.documents, backend))


class TreeComposer(nn.Module):
    """Ji and Smith's FULL and UNLABELED models. As in their equations, leaves pass through tanh too."""

    def __init__(self, width: int, relations: bool, softmax: bool, readout: SequenceComposer | None) -> None:
        """With a `readout`, the document is pooled from every subtree's vector, not the root's alone."""
        super().__init__()
        self.softmax, self.readout = softmax, readout
        self.attention = nn.Parameter(torch.randn(width, width) / width)
        # Identities make FULL start as UNLABELED, so that deep units are heard from the first step.
        self.relations = nn.Parameter(torch.eye(width).repeat(len(RELATIONS), 1, 1)) if relations else None

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        vectors, weights = backend.compose(
            units, batch.forest, batch.documents, self.attention, self.relations, self.softmax
        )
        if self.readout is None:
            return Composed(_at_roots(vectors, batch), link_weights=weights)
        return self.readout(vectors, batch, backend)._replace(link_weights=weights)


class GuidedComposer(TreeComposer):
    """The units in text order, each told its relation and what its subtree says."""

    def __init__(self, width: int, relations: bool, softmax: bool, readout: SequenceComposer) -> None:
        super().__init__(width, relations, softmax, readout)
        self.roles = nn.Parameter(torch.zeros(len(RELATIONS), width))
        self.gate = nn.Parameter(torch.full((width,), 0.25))

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        assert self.readout is not None
        units = units + functional.embedding(batch.forest.relations, self.roles)
        subtrees, weights = backend.compose(
            units, batch.forest, batch.documents, self.attention, self.relations, self.softmax
        )
        return self.readout(units + self.gate * subtrees, batch, backend)._replace(link_weights=weights)


class RootComposer(nn.Module):
    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        return Composed(_at_roots(units, batch), (batch.forest.heads < 0).to(units.dtype))


class MeanComposer(nn.Module):
    """Ji and Smith's ADDITIVE model."""

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        return Composed(segment_mean(units, batch.documents))


def _sequence(model: ModelSettings, width: int) -> SequenceComposer:
    return SequenceComposer(width, model.hidden, model.cell, model.pooling)


def _tree(kind: type[TreeComposer], model: ModelSettings, width: int, readout: bool) -> TreeComposer:
    softmax = model.tree_attention == "softmax"
    return kind(width, model.relations, softmax, _sequence(model, width) if readout else None)


# By model.composer: from the settings and the units' width. One that changes the width has `output_width`.
COMPOSERS: dict[str, Callable[[ModelSettings, int], nn.Module]] = {
    "sequence": _sequence,
    "gated": lambda model, width: SequenceComposer(width, model.hidden, "gru", "mean"),
    "tree": lambda model, width: _tree(TreeComposer, model, width, readout=False),
    "tree-sequence": lambda model, width: _tree(TreeComposer, model, width, readout=True),
    "guided": lambda model, width: _tree(GuidedComposer, model, width, readout=True),
    "root": lambda model, width: RootComposer(),
    "mean": lambda model, width: MeanComposer(),
}


def _at_roots(units: Tensor, batch: Batch) -> Tensor:
    return segment_sum(units * (batch.forest.heads < 0)[:, None], batch.documents)
