"""Compose the trees of a whole batch, with no shape that depends on the trees."""

from typing import Any

import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Forest, Segments
from docstrata.ragged.gpu.launch import launch
from docstrata.ragged.gpu.tree_kernels import tree_backward, tree_forward, tree_sort_keys

KEYS_PER_PROGRAM = 128
MATRIX_TILE_VALUES = 8192


def _layout(width: int, softmax: bool, related: bool) -> dict[str, int]:
    tile = max(32, triton.next_power_of_2(width))
    return {
        "softmax": softmax,
        "related": related,
        "width": width,
        "tile": tile,
        "depth": min(tile, MATRIX_TILE_VALUES // tile),
        # Without matrices a step is a few values per thread, and one warp sums them with no shared memory.
        "num_warps": 8 if related else 1,
        "num_stages": 1,
    }


def _sort(heads: Tensor, documents: Segments) -> Tensor:
    """Return the order in which the kernels walk the units."""
    keys = torch.empty_like(heads)
    grid = (triton.cdiv(len(heads), KEYS_PER_PROGRAM),)
    launch(
        tree_sort_keys, grid, heads, documents.owners, documents.offsets, len(heads), keys, KEYS_PER_PROGRAM
    )
    return keys.argsort(stable=True)


class _Composition(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        units: Tensor,
        queries: Tensor,
        relations: Tensor | None,
        forest: Forest,
        documents: Segments,
        softmax: bool,
    ) -> tuple[Tensor, Tensor]:
        heads = forest.heads
        order = _sort(heads, documents)
        walk = (order, heads.index_select(0, order), forest.relations, documents.offsets)
        totals = units.clone()
        scores = units.new_empty(len(units))
        log_masses = units.new_empty(len(units))
        ctx.layout = _layout(units.shape[1], softmax, relations is not None)
        # Without relations, `units` stands in for an argument that the kernels never read.
        matrices = units if relations is None else relations.mT.contiguous()
        grid = (len(documents),)
        launch(tree_forward, grid, units, queries, matrices, *walk, totals, scores, log_masses, **ctx.layout)

        weights = (scores - log_masses[heads]).exp() if softmax else scores.sigmoid()
        vectors = totals.tanh()
        weights = weights.masked_fill(heads < 0, 1)
        ctx.save_for_backward(units, queries, relations, heads, totals, vectors, weights, *walk)
        ctx.mark_non_differentiable(weights)
        ctx.set_materialize_grads(False)
        return vectors, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_vectors: Tensor, _: None) -> tuple[Tensor | None, ...]:
        units, queries, relations, heads, totals, vectors, weights, *walk = ctx.saved_tensors
        order, sorted_heads, labels, offsets = walk
        d_totals = torch.empty_like(units)
        d_queries = torch.zeros_like(units)
        matrices = units if relations is None else relations.contiguous()
        launch(
            tree_backward,
            (len(offsets) - 1,),
            d_vectors.contiguous(),
            units,
            queries,
            matrices,
            order,
            sorted_heads,
            labels,
            offsets,
            totals,
            weights,
            d_totals,
            d_queries,
            **ctx.layout,
        )

        d_relations = None
        if ctx.needs_input_grad[2]:
            # One dense product serves every relation, so that no shape depends on the labels.
            has_relation = labels[:, None] == torch.arange(len(relations), device=labels.device)
            shares = has_relation * (weights * (heads >= 0))[:, None]  # [units, relations]
            d_messages = (shares[:, :, None] * d_totals[heads][:, None]).flatten(1)
            d_relations = (d_messages.T @ vectors).view_as(relations)
        return d_totals, d_queries, d_relations, None, None, None


def compose(
    units: Tensor,
    forest: Forest,
    documents: Segments,
    attention: Tensor,
    relations: Tensor | None,
    softmax: bool,
) -> tuple[Tensor, Tensor]:
    """Compute `ReferenceBackend.compose` for at least one unit of float32."""
    return _Composition.apply(units.contiguous(), units @ attention, relations, forest, documents, softmax)
