"""Compose unit vectors into a document vector, with each unit's attention weight where there is one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.discourse.relations import RELATIONS
from docstrata.members.network.layers.encoders import SequenceEncoder
from docstrata.ragged.batch import Batch, Rows
from docstrata.ragged.pooling import segment_mean, segment_sum
from docstrata.ragged.reference import ReferenceBackend

if TYPE_CHECKING:
    from docstrata.config.sections import ModelSettings

# How many units away self-attention looks, so that its cost grows only in line with a document's length.
ATTENTION_REACH = 128


class Composed(NamedTuple):
    """Every composer returns this."""

    documents: Tensor  # [documents, width]
    unit_weights: Tensor | None = None  # [units]: attention within the document
    link_weights: Tensor | None = None  # [units]: attention on the link to each unit's head


class SequenceComposer(nn.Module):
    """This is HAN's sentence level, and Tang et al.'s gated RNN."""

    def __init__(self, input_width: int, hidden_width: int, cell: str, pooling: str) -> None:
        super().__init__()
        self.encoder = SequenceEncoder(input_width, hidden_width, cell, pooling)
        self.output_width = self.encoder.output_width

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        """Read each document's units in text order, and pool them."""
        documents, unit_weights = self.encoder(Rows(units), batch.documents, backend)
        return Composed(documents, unit_weights)


class TreeComposer(nn.Module):
    """This is Ji and Smith's FULL or UNLABELED model. As in their equations, leaves pass through tanh too."""

    def __init__(self, width: int, relations: bool, softmax: bool, readout: SequenceComposer | None) -> None:
        """With a `readout`, the document is pooled from every subtree's vector, not the root's alone."""
        super().__init__()
        self.softmax = softmax
        self.readout = readout
        self.attention = nn.Parameter(torch.randn(width, width) / width)
        self.relations: nn.Parameter | None = None
        if relations:
            # Identities make FULL start as UNLABELED, so that deep units are heard from the first step.
            self.relations = nn.Parameter(torch.eye(width).repeat(len(RELATIONS), 1, 1))

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        """Compose each subtree from the leaves up, and read the document from the results."""
        subtrees, link_weights = self._subtrees(units, batch, backend)
        if self.readout is None:
            return Composed(_at_roots(subtrees, batch), link_weights=link_weights)
        return self.readout(subtrees, batch, backend)._replace(link_weights=link_weights)

    def _subtrees(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> tuple[Tensor, Tensor]:
        return backend.compose(
            units, batch.forest, batch.documents, self.attention, self.relations, self.softmax
        )


class GuidedComposer(TreeComposer):
    """This reads the units in text order, after telling each its relation and what its subtree says."""

    def __init__(self, width: int, relations: bool, softmax: bool, readout: SequenceComposer) -> None:
        super().__init__(width, relations, softmax, readout)
        self.roles = nn.Parameter(torch.zeros(len(RELATIONS), width))
        self.gate = nn.Parameter(torch.full((width,), 0.25))

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        """Add to each unit its relation's vector and a gated share of its subtree's, and read them out."""
        assert self.readout is not None
        units = units + functional.embedding(batch.forest.relations, self.roles)
        subtrees, link_weights = self._subtrees(units, batch, backend)
        guided = units + self.gate * subtrees
        return self.readout(guided, batch, backend)._replace(link_weights=link_weights)


class RootComposer(nn.Module):
    """This is Ji and Smith's ROOT model."""

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        """Return the root's vector, and give the root all the attention."""
        is_root = batch.forest.heads < 0
        return Composed(_at_roots(units, batch), is_root.to(units.dtype))


class MeanComposer(nn.Module):
    """This is Ji and Smith's ADDITIVE model."""

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        """Average each document's units, whatever their order or tree."""
        return Composed(segment_mean(units, batch.documents))


class DepthComposer(nn.Module):
    """This is Bhatia et al.'s weighting (2015): a unit counts max(0.5, 1 - depth / 6), so none is silent."""

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        """Average each document's units by those weights."""
        heads = batch.forest.heads
        depths = units.new_zeros(len(heads))
        # The weight is at its floor from depth 3 on. Unlike `Forest.depths`, this fits in a CUDA graph.
        for _ in range(3):
            depths = torch.where(heads < 0, 0, depths[heads] + 1)
        weights = 1 - depths / 6
        weights = weights / segment_sum(weights, batch.documents)[batch.documents.owners]
        return Composed(segment_sum(weights[:, None] * units, batch.documents), weights)


class SelfAttentionComposer(nn.Module):
    """This lets the units of a document find their links by attention, with no parser."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, 3 * width, bias=False)  # to queries, keys and values
        self.pooler = SequenceEncoder(width, 0, "none", "attention")

    def forward(self, units: Tensor, batch: Batch, backend: ReferenceBackend) -> Composed:
        """Add to each unit what it attends to in its document, and pool the results by attention."""
        queries, keys, values = self.projection(units).chunk(3, 1)
        attended = _attend_nearby(queries, keys, values, batch.documents.owners)
        documents, unit_weights = self.pooler(Rows(units + attended), batch.documents, backend)
        return Composed(documents, unit_weights)


def _attend_nearby(queries: Tensor, keys: Tensor, values: Tensor, owners: Tensor) -> Tensor:
    """Attend to the units within reach that have the same owner, and return [units, width].

    Each block of rows reads itself and the block on either side. No shape depends on where documents
    end, so a CUDA graph can hold it.
    """
    n_units = len(owners)
    if not n_units:
        return values
    size = min(n_units, ATTENTION_REACH)

    def blocks(rows: Tensor, span: int) -> Tensor:
        """Return [blocks, span * size, columns], with rows of zeros past the ends."""
        margin = span // 2 * size
        to_fill_last_block = -n_units % size
        padded = functional.pad(rows, (0, 0, margin, margin + to_fill_last_block))
        return padded.unfold(0, span * size, size).mT

    positions = torch.arange(3 * size, device=owners.device)
    is_near = (positions[size : 2 * size, None] - positions).abs() <= ATTENTION_REACH
    documents = owners[:, None] + 1  # 0 is the padding, which attends only to padding
    allowed = is_near & (blocks(documents, 1) == blocks(documents, 3).mT)
    scores = blocks(queries / queries.shape[1] ** 0.5, 1) @ blocks(keys, 3).mT
    weights = scores.masked_fill(~allowed, -torch.inf).softmax(2)
    return (weights @ blocks(values, 3)).flatten(0, 1)[:n_units]


def _at_roots(units: Tensor, batch: Batch) -> Tensor:
    is_root = batch.forest.heads < 0
    return segment_sum(units * is_root[:, None], batch.documents)


def _sequence(model: ModelSettings, width: int) -> SequenceComposer:
    return SequenceComposer(width, model.hidden, model.cell, model.pooling)


def _tree(kind: type[TreeComposer], model: ModelSettings, width: int, readout: bool) -> TreeComposer:
    softmax = model.tree_attention == "softmax"
    return kind(width, model.relations, softmax, _sequence(model, width) if readout else None)


# Each entry builds a value of model.composer from the settings and the units' width.
# A composer that returns another width says so in `output_width`.
COMPOSERS: dict[str, Callable[[ModelSettings, int], nn.Module]] = {
    "sequence": _sequence,
    "gated": lambda model, width: SequenceComposer(width, model.hidden, "gru", "mean"),
    "tree": lambda model, width: _tree(TreeComposer, model, width, readout=False),
    "tree-sequence": lambda model, width: _tree(TreeComposer, model, width, readout=True),
    "guided": lambda model, width: _tree(GuidedComposer, model, width, readout=True),
    "root": lambda model, width: RootComposer(),
    "mean": lambda model, width: MeanComposer(),
    "depth-weighted": lambda model, width: DepthComposer(),
    "self-attention": lambda model, width: SelfAttentionComposer(width),
}
