"""Pool by attention. Between the matrix products, each segment is finished while it is in the cache."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Segments
from docstrata.ragged.cpu.compiler import Indices, Kernel, Matrices, Matrix, Values, share
from docstrata.ragged.cpu.products import add_products, aligned_zeros, linear_gradients, product
from docstrata.ragged.cpu.rows import add_scaled, dot
from docstrata.ragged.cpu.simd import LANES, load, store, tanh
from docstrata.ragged.cpu.threads import streaming_part_count


@Kernel
def _forward(
    part: int,
    n_parts: int,
    offsets: Indices,
    states: Matrix,
    keys: Matrix,  # given before their tanh
    context: Matrix,
    weights: Values,
    pooled: Matrix,
) -> None:
    """Score the rows, take a softmax in each segment, and add the weighted states to `pooled`."""
    for segment in range(*share(len(pooled), part, n_parts)):
        rows = range(offsets[segment], offsets[segment + 1])
        peak = -math.inf
        mass = 0.0
        for row in rows:
            for j in range(0, keys.shape[1], LANES):
                n = keys.shape[1] - j
                store(keys, row, j, n, tanh(load(keys, row, j, n)))
        for row in rows:
            weights[row] = dot(keys, row, context, 0)
            peak = max(peak, weights[row])
        for row in rows:
            weights[row] = math.exp(weights[row] - peak)
            mass += weights[row]
        for row in rows:
            weights[row] /= mass
            add_scaled(pooled, segment, weights[row], states, row)


@Kernel
def _backward(
    part: int,
    n_parts: int,
    offsets: Indices,
    states: Matrix,
    keys: Matrix,
    context: Matrix,
    weights: Values,
    d_pooled: Matrix,
    d_weights: Values,
    d_states: Matrix,
    d_keys: Matrix,
    d_contexts: Matrices,
) -> None:
    """Fill the gradients. `d_states` still lacks what comes through the keys."""
    d_context = d_contexts[part]
    for segment in range(*share(len(d_pooled), part, n_parts)):
        rows = range(offsets[segment], offsets[segment + 1])
        mean = 0.0
        for row in rows:
            d_weights[row] = dot(states, row, d_pooled, segment)
            mean += weights[row] * d_weights[row]
        for row in rows:
            d_score = weights[row] * (d_weights[row] - mean)
            add_scaled(d_context, 0, d_score, keys, row)
            for j in range(0, keys.shape[1], LANES):
                n = keys.shape[1] - j
                key = load(keys, row, j, n)
                store(d_keys, row, j, n, d_score * load(context, 0, j, n) * (1 - key * key))
                store(d_states, row, j, n, weights[row] * load(d_pooled, segment, j, n))


class Attention(torch.autograd.Function):
    """This computes `ReferenceBackend.attend` from the projection's weight and bias."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, context: Tensor, segments: Segments
    ) -> tuple[Tensor, Tensor]:
        """Return the pooled states, [segments, width], and each row's weight."""
        keys = product(states, weight.T, bias)
        context = context.contiguous()[None]
        weights = states.new_empty(len(states))
        pooled = states.new_zeros(len(segments), states.shape[1])
        _forward(streaming_part_count(keys.numel()), segments.offsets, states, keys, context, weights, pooled)
        ctx.save_for_backward(weight, segments.offsets, states, keys, context, weights)
        ctx.mark_non_differentiable(weights)
        return pooled, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of the states, the projection's weight and bias, and the context."""
        weight, offsets, states, keys, context, weights = ctx.saved_tensors
        d_states = torch.empty_like(keys)
        d_keys = torch.empty_like(keys)
        n_parts = streaming_part_count(keys.numel())
        d_contexts = aligned_zeros(n_parts, *context.shape)
        _backward(
            n_parts,
            offsets,
            states,
            keys,
            context,
            weights,
            d_pooled=d_pooled.contiguous(),
            d_weights=torch.empty_like(weights),
            d_states=d_states,
            d_keys=d_keys,
            d_contexts=d_contexts,
        )
        add_products(d_states, d_keys, weight)
        d_weight, d_bias = linear_gradients(states, d_keys)
        return d_states, d_weight, d_bias, d_contexts.sum((0, 1)), None
