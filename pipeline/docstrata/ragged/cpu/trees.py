"""Tree composition, a level at a time, as `ReferenceBackend.compose` defines it.

Units are sorted by depth and then by relation, so those that share a matrix are multiplied together.
A unit's `message` is what it adds to its head, before the weight. The work is small, and takes one thread.
"""

import math
from typing import Any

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


@subroutine
def _add_by_relation(out: Matrix, rows: Matrix, level: Indices, labels: Indices, matrices: Matrices) -> None:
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
            weights[unit] = math.exp(score - peaks[heads[unit]]) if softmax else 1 / (1 + math.exp(-score))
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
    for depth in range(len(offsets) - 1):
        level = order[offsets[depth] : offsets[depth + 1]]
        if depth:
            for unit in level:
                d_weights[unit] = dot(d_units, heads[unit], messages, unit)
                means[heads[unit]] += weights[unit] * d_weights[unit]
            for unit in level:
                head, weight = heads[unit], weights[unit]
                d_score = weight * (d_weights[unit] - (means[head] if softmax else weight * d_weights[unit]))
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
    @staticmethod
    def forward(
        ctx: Any, units: Tensor, attention: Tensor, relations: Tensor | None, forest: Forest, softmax: bool
    ) -> tuple[Tensor, Tensor]:
        vectors = messages = units.clone(memory_format=torch.contiguous_format)
        heads, labels = forest.heads.long().contiguous(), forest.relations.long().contiguous()
        keys, matrices = forest.depths, units.new_empty(0, 0, 0)
        if relations is not None:
            # As in the reference, a relation that has no matrix is an error.
            keys = keys * len(relations) + torch.arange(len(relations)).index_select(0, labels)
            matrices, messages = padded(relations.mT), torch.zeros_like(vectors)
            count_products(units.numel() * units.shape[1])
        offsets = functional.pad(forest.depths.bincount().cumsum(0), (1, 0))
        ctx.layout = softmax, keys.argsort(stable=True), offsets, heads, labels
        weights, peaks, masses = (units.new_full((len(units),), start) for start in (1, -math.inf, 0))
        queries = product(units, attention)
        _forward(1, *ctx.layout, matrices, queries, vectors, messages, weights, peaks, masses)
        ctx.save_for_backward(units, attention, relations, queries, vectors, messages, weights)
        ctx.mark_non_differentiable(weights)
        return vectors, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_vectors: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        units, attention, relations, queries, vectors, messages, weights = ctx.saved_tensors
        d_units = d_messages = d_vectors.clone(memory_format=torch.contiguous_format)
        d_queries, d_relations, matrices = torch.zeros_like(queries), None, units.new_empty(0, 0, 0)
        if relations is not None:
            matrices, d_messages = padded(relations), torch.zeros_like(vectors)
            count_products(units.numel() * units.shape[1])
        _backward(
            *(1, *ctx.layout, matrices, queries, vectors, messages, weights),
            *(d_units, d_messages, d_queries, *weights.new_zeros(2, len(weights))),
        )
        if relations is not None:
            labels = ctx.layout[-1]
            groups = labels.argsort(stable=True).split(labels.bincount(minlength=len(relations)).tolist())
            d_relations = torch.stack(
                [linear_gradients(vectors, d_messages, each, each)[0] for each in groups]
            )
        add_products(d_units, d_queries, attention.T)
        return d_units, linear_gradients(units, d_queries)[0].T, d_relations, None, None
