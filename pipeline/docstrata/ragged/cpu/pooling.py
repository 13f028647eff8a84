"""Mean and max pooling, each in one pass. An empty segment gives zeros."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Segments
from docstrata.ragged.cpu.compiler import Indices, Kernel, Matrix, share
from docstrata.ragged.cpu.simd import LANES, equal, fill, load, maximum, store
from docstrata.ragged.cpu.threads import streaming_part_count


@Kernel
def _forward(part: int, n_parts: int, by_max: bool, offsets: Indices, states: Matrix, pooled: Matrix) -> None:
    for segment in range(*share(len(pooled), part, n_parts)):
        start, stop = offsets[segment], offsets[segment + 1]
        for j in range(0, states.shape[1], LANES):
            n = states.shape[1] - j
            result = load(states, start, j, n if stop > start else 0)
            for row in range(start + 1, stop):
                values = load(states, row, j, n)
                result = maximum(result, values) if by_max else result + values
            store(pooled, segment, j, n, result if by_max else result / max(1, stop - start))


@Kernel
def _backward(
    part: int,
    n_parts: int,
    by_max: bool,
    offsets: Indices,
    states: Matrix,
    pooled: Matrix,
    d_pooled: Matrix,
    d_states: Matrix,
) -> None:
    for segment in range(*share(len(pooled), part, n_parts)):
        rows = range(offsets[segment], offsets[segment + 1])
        for j in range(0, states.shape[1], LANES):
            n = states.shape[1] - j
            # Rows that tie for the maximum share its gradient, as in torch.
            peak, count = load(pooled, segment, j, n), fill(0)
            for row in rows:
                count += equal(load(states, row, j, n), peak) if by_max else fill(1)
            each = load(d_pooled, segment, j, n) / count
            for row in rows:
                store(d_states, row, j, n, each * equal(load(states, row, j, n), peak) if by_max else each)


class Pooling(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, segments: Segments, by_max: bool) -> Tensor:
        pooled = states.new_empty(len(segments), states.shape[1])
        _forward(streaming_part_count(states.numel()), by_max, segments.offsets, states, pooled)
        ctx.by_max = by_max
        ctx.save_for_backward(segments.offsets, states, pooled)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor | None, ...]:
        offsets, states, pooled = ctx.saved_tensors
        d_states, n_parts = states.new_empty(states.shape), streaming_part_count(states.numel())
        _backward(n_parts, ctx.by_max, offsets, states, pooled, d_pooled.contiguous(), d_states)
        return d_states, None, None
