"""Compose trees a level at a time, as `ReferenceBackend.compose` defines it.

Units are sorted by depth and then by relation, so those that share a matrix are multiplied together.
A unit's `message` is what it adds to its head, before the weight. The work is small, and takes one thread.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from docstrata.ragged.batch import Forest
from docstrata.ragged.cpu.compiler import Indices, Kernel, Matrices, Matrix, Values, subroutine
from docstrata.ragged.cpu.products import add_products, linear_gradients, multiply, padded, product
from docstrata.ragged.cpu.rows import add_scaled, dot
from docstrata.ragged.cpu.simd import LANES, load, store, tanh
from docstrata.ragged.cpu.tally import count_products


class _Layout(NamedTuple):
    """Both kernels take these arguments first."""

    softmax: bool
    order: Tensor  # [units], by depth and then by relation
    offsets: Tensor  # [depths + 1]: where each depth begins in `order`
    heads: Tensor
    labels: Tensor  # [units]: each one's relation


@subroutine
def _add_by_relation(out: Matrix, rows: Matrix, level: Indices, labels: Indices, matrices: Matrices) -> None:
    """Add to each unit of the level its row times its relation's matrix, a relation at a time."""
    start = 0
    for stop in range(1, len(level) + 1):
        if stop == len(level) or labels[level[stop]] != labels[level[start]]:
            multiply(out, out, level[start:stop], rows, level[start:stop], matrices[labels[level[start]]])
            start = stop


@Kernel
def _forward(
    part: int,
    n_parts: int,
    softmax: bool,
    order: Indices,
    offsets: Indices,
    heads: Indices,
    labels: Indices,
    matrices: Matrices,  # empty without relations, and then `messages` is `vectors`
    queries: Matrix,
    vectors: Matrix,  # given as the units
    messages: Matrix,
    weights: Values,
    peaks: Values,
    masses: Values,
) -> None:
    """From the deepest level up, finish each unit's vector and add its weighted message to its head."""
    for depth in range(len(offsets) - 2, -1, -1):
        level = order[offsets[depth] : offsets[depth + 1]]
        for unit in level:
            for j in range(0, vectors.shape[1], LANES):
                n = vectors.shape[1] - j
                store(vectors, unit, j, n, tanh(load(vectors, unit, j, n)))
        if depth == 0:
            return
        if len(matrices):
            _add_by_relation(messages, vectors, level, labels, matrices)
        for unit in level:
            weights[unit] = dot(queries, heads[unit], vectors, unit)
            peaks[heads[unit]] = max(peaks[heads[unit]], weights[unit])
        for unit in level:
            score = weights[unit]
            if softmax:
                weights[unit] = math.exp(score - peaks[heads[unit]])
            else:
                weights[unit] = 1 / (1 + math.exp(-score))
            masses[heads[unit]] += weights[unit]
        for unit in level:
            if softmax:
                weights[unit] /= masses[heads[unit]]
            add_scaled(vectors, heads[unit], weights[unit], messages, unit)


@Kernel
def _backward(
    part: int,
    n_parts: int,
    softmax: bool,
    order: Indices,
    offsets: Indices,
    heads: Indices,
    labels: Indices,
    matrices: Matrices,  # empty without relations, and then `d_messages` is `d_units`
    queries: Matrix,
    vectors: Matrix,
    messages: Matrix,
    weights: Values,
    d_units: Matrix,  # given as the vectors' gradient
    d_messages: Matrix,
    d_queries: Matrix,
    d_weights: Values,
    means: Values,
) -> None:
    """From the roots down, give each unit its part of its head's gradient, and pass that through tanh."""
    for depth in range(len(offsets) - 1):
        level = order[offsets[depth] : offsets[depth + 1]]
        if depth:
            for unit in level:
                d_weights[unit] = dot(d_units, heads[unit], messages, unit)
                means[heads[unit]] += weights[unit] * d_weights[unit]
            for unit in level:
                head = heads[unit]
                weight = weights[unit]
                if softmax:
                    d_score = weight * (d_weights[unit] - means[head])
                else:
                    d_score = weight * (d_weights[unit] - weight * d_weights[unit])
                add_scaled(d_messages, unit, weight, d_units, head)
                add_scaled(d_units, unit, d_score, queries, head)
                add_scaled(d_queries, head, d_score, vectors, unit)
            if len(matrices):
                _add_by_relation(d_units, d_messages, level, labels, matrices)
        for unit in level:
            for j in range(0, vectors.shape[1], LANES):
                n = vectors.shape[1] - j
                vector = load(vectors, unit, j, n)
                store(d_units, unit, j, n, load(d_units, unit, j, n) * (1 - vector * vector))


class Composition(torch.autograd.Function):
    """This computes `ReferenceBackend.compose`. Without relations, a unit's message is its vector."""

    @staticmethod
    def forward(
        ctx: Any, units: Tensor, attention: Tensor, relations: Tensor | None, forest: Forest, softmax: bool
    ) -> tuple[Tensor, Tensor]:
        """Return each subtree's vector, and the weight of each unit's link to its head."""
        vectors = units.clone(memory_format=torch.contiguous_format)
        labels = forest.relations.long().contiguous()
        if relations is None:
            sort_keys = forest.depths
            matrices = units.new_empty(0, 0, 0)
            messages = vectors
        else:
            # As in the reference, a relation that has no matrix is an error.
            checked_labels = torch.arange(len(relations)).index_select(0, labels)
            sort_keys = forest.depths * len(relations) + checked_labels
            matrices = padded(relations.mT)
            messages = torch.zeros_like(vectors)
            count_products(units.numel() * units.shape[1])
        ctx.layout = _Layout(
            softmax=softmax,
            order=sort_keys.argsort(stable=True),
            offsets=functional.pad(forest.depths.bincount().cumsum(0), (1, 0)),
            heads=forest.heads.long().contiguous(),
            labels=labels,
        )
        queries = product(units, attention)
        weights = units.new_ones(len(units))  # a root keeps its 1
        peaks = units.new_full((len(units),), -math.inf)
        masses = units.new_zeros(len(units))
        _forward(1, *ctx.layout, matrices, queries, vectors, messages, weights, peaks, masses)
        ctx.save_for_backward(units, attention, relations, queries, vectors, messages, weights)
        ctx.mark_non_differentiable(weights)
        return vectors, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_vectors: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of the units, the attention's matrix and the relations' matrices."""
        units, attention, relations, queries, vectors, messages, weights = ctx.saved_tensors
        d_units = d_vectors.clone(memory_format=torch.contiguous_format)
        d_queries = torch.zeros_like(queries)
        if relations is None:
            matrices = units.new_empty(0, 0, 0)
            d_messages = d_units
        else:
            matrices = padded(relations)
            d_messages = torch.zeros_like(vectors)
            count_products(units.numel() * units.shape[1])
        _backward(
            1,
            *ctx.layout,
            matrices=matrices,
            queries=queries,
            vectors=vectors,
            messages=messages,
            weights=weights,
            d_units=d_units,
            d_messages=d_messages,
            d_queries=d_queries,
            d_weights=torch.zeros_like(weights),
            means=torch.zeros_like(weights),
        )
        d_relations = None
        if relations is not None:
            d_relations = _relation_gradients(vectors, d_messages, ctx.layout.labels, len(relations))
        add_products(d_units, d_queries, attention.T)
        d_transposed, _ = linear_gradients(units, d_queries)
        return d_units, d_transposed.T, d_relations, None, None


def _relation_gradients(vectors: Tensor, d_messages: Tensor, labels: Tensor, n_relations: int) -> Tensor:
    counts = labels.bincount(minlength=n_relations).tolist()
    order = labels.argsort(stable=True)
    inputs = vectors.index_select(0, order).split(counts)
    d_outputs = d_messages.index_select(0, order).split(counts)
    return torch.stack([d_rows.T @ rows for d_rows, rows in zip(d_outputs, inputs, strict=True)])
