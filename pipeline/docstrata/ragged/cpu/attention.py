"""Pool by attention. A block of rows is projected, scored and pooled while it is in the cache."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Segments
from docstrata.ragged.cpu.compiler import Indices, Kernel, Matrices, Matrix, Values, share, subroutine
from docstrata.ragged.cpu.products import BLOCK_ROWS, aligned_zeros, multiply_and_fetch, padded
from docstrata.ragged.cpu.rows import dot
from docstrata.ragged.cpu.simd import LANES, fill, load, multiply_add, prefetch, store, tanh, total
from docstrata.ragged.cpu.tally import count_products
from docstrata.ragged.cpu.threads import part_count


@subroutine
def _pool(pooled: Matrix, segment: int, rows: range, states: Matrix, weights: Values) -> None:
    """Turn the rows' scores into their softmax, and add up the weighted states."""
    peak = -math.inf
    mass = 0.0
    for row in rows:
        peak = max(peak, weights[row])
    for row in rows:
        weights[row] = math.exp(weights[row] - peak)
        mass += weights[row]
    for row in rows:
        weights[row] /= mass
    for j in range(0, states.shape[1], LANES):
        n = states.shape[1] - j
        sums = fill(0)
        for row in rows:
            sums = multiply_add(weights[row], load(states, row, j, n), sums)
        store(pooled, segment, j, n, sums)


@Kernel
def _forward(
    part: int,
    n_parts: int,
    offsets: Indices,
    part_starts: Indices,  # [parts + 1]: each one's first segment
    states: Matrix,
    projection: Matrix,
    bias: Matrix,
    context: Matrix,
    keys: Matrix,  # empty if no backward pass will follow
    weights: Values,
    pooled: Matrix,
    blocks: Matrices,  # scratch
    counting: Indices,  # 0, 1, 2 and so on
) -> None:
    """Score the rows a block at a time, and pool each segment once all its rows have scores."""
    width = states.shape[1]
    block = blocks[part]
    start = part_starts[part]
    stop = part_starts[part + 1]
    row = offsets[start]  # the first that has no score
    for segment in range(start, stop):
        while row < offsets[segment + 1]:
            count = min(BLOCK_ROWS, offsets[stop] - row)
            upcoming = states[row + count : row + 2 * count]
            multiply_and_fetch(block, bias, counting, states[row:], counting[:count], projection, upcoming)
            for i in range(count):
                score = fill(0)
                for j in range(0, width, LANES):
                    n = width - j
                    key = tanh(load(block, i, j, n))
                    score = multiply_add(key, load(context, 0, j, n), score)
                    if len(keys):
                        prefetch(keys, row + count, j)
                        store(keys, row, j, n, key)
                weights[row] = total(score)
                row += 1
        _pool(pooled, segment, range(offsets[segment], offsets[segment + 1]), states, weights)


@Kernel
def _backward(
    part: int,
    n_parts: int,
    owners: Indices,
    states: Matrix,
    projection: Matrix,
    context: Matrix,
    keys: Matrix,
    weights: Values,
    pooled: Matrix,
    d_pooled: Matrix,
    d_states: Matrix,
    sums: Matrices,  # for each part, the gradients of the projection's transpose, its bias and the context
    blocks: Matrices,  # scratch
    counting: Indices,
) -> None:
    """Fill `d_states` and the sums, a block of rows at a time."""
    width = states.shape[1]
    d_keys = blocks[part]
    d_projection = sums[part, :width]
    d_bias = sums[part, width : width + 1]
    d_context = sums[part, width + 1 :]
    start, stop = share(len(states), part, n_parts)
    mean = np.float32(0)
    for first in range(start, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - first)
        for i in range(count):
            row = first + i
            segment = owners[row]
            if row == start or segment != owners[row - 1]:
                mean = dot(pooled, segment, d_pooled, segment)  # of the weights' gradients, by weight
            weight = weights[row]
            d_score = weight * (dot(states, row, d_pooled, segment) - mean)
            for j in range(0, width, LANES):
                n = width - j
                prefetch(d_states, row + count, j)
                key = load(keys, row, j, n)
                d_key = d_score * load(context, 0, j, n) * (1 - key * key)
                store(d_keys, i, j, n, d_key)
                store(d_bias, 0, j, n, load(d_bias, 0, j, n) + d_key)
                store(d_context, 0, j, n, multiply_add(d_score, key, load(d_context, 0, j, n)))
                store(d_states, row, j, n, weight * load(d_pooled, segment, j, n))
        block = slice(first, first + count)
        upcoming = slice(first + count, first + 2 * count)
        d_block = d_states[block]
        multiply_and_fetch(d_block, d_block, counting, d_keys, counting[:count], projection, keys[upcoming])
        inputs = states[block].T
        multiply_and_fetch(
            d_projection, d_projection, counting, inputs, counting[:width], d_keys, states[upcoming]
        )


def attend(
    states: Tensor, projection: nn.Linear, context: Tensor, segments: Segments
) -> tuple[Tensor, Tensor]:
    """Compute `ReferenceBackend.attend`. The keys are kept only if a backward pass can follow."""
    for_backward = torch.is_grad_enabled()
    return _Attention.apply(states, projection.weight, projection.bias, context, segments, for_backward)


def _part_starts(segments: Segments, n_parts: int) -> np.ndarray:
    """Cut between segments so that the parts have about as many rows each."""
    first_rows = np.arange(n_parts) * segments.n_rows // n_parts
    return np.append(np.searchsorted(segments.offsets.numpy(), first_rows), len(segments))


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        context: Tensor,
        segments: Segments,
        for_backward: bool,
    ) -> tuple[Tensor, Tensor]:
        n_rows, width = states.shape
        if bias is None:
            bias = states.new_zeros(width)
        context = context.contiguous()[None]
        keys = states.new_empty(n_rows if for_backward else 0, width)
        weights = states.new_empty(n_rows)
        pooled = states.new_empty(len(segments), width)
        n_parts = part_count(count_products(n_rows * weight.numel()))
        _forward(
            n_parts,
            segments.offsets,
            _part_starts(segments, n_parts),
            states,
            projection=padded(weight.T),
            bias=bias.contiguous().expand(BLOCK_ROWS, -1),
            context=context,
            keys=keys,
            weights=weights,
            pooled=pooled,
            blocks=aligned_zeros(n_parts, BLOCK_ROWS, width),
            counting=np.arange(BLOCK_ROWS),
        )
        if for_backward:
            # The copy leaves a caller free to change the result in place.
            ctx.save_for_backward(segments.owners, states, weight, context, keys, weights, pooled.clone())
        ctx.mark_non_differentiable(weights)
        return pooled, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        owners, states, weight, context, keys, weights, pooled = ctx.saved_tensors
        n_rows, width = states.shape
        d_states = torch.empty_like(keys)
        n_parts = part_count(count_products(2 * n_rows * weight.numel()))
        sums = aligned_zeros(n_parts, width + 2, width)
        _backward(
            n_parts,
            owners,
            states,
            projection=padded(weight),
            context=context,
            keys=keys,
            weights=weights,
            pooled=pooled,
            d_pooled=d_pooled.contiguous(),
            d_states=d_states,
            sums=sums,
            blocks=aligned_zeros(n_parts, BLOCK_ROWS, width),
            counting=np.arange(max(BLOCK_ROWS, width)),
        )
        sums = sums.sum(0)
        d_bias = sums[width] if ctx.needs_input_grad[2] else None
        return d_states, sums[:width].T, d_bias, sums[width + 1], None, None
