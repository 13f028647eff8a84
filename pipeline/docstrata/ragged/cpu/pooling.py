"""Pool by the mean or the maximum, in one pass. An empty segment gives zeros."""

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
        start = offsets[segment]
        stop = offsets[segment + 1]
        for j in range(0, states.shape[1], LANES):
            n = states.shape[1] - j
            result = load(states, start, j, n if stop > start else 0)
            for row in range(start + 1, stop):
                values = load(states, row, j, n)
                result = maximum(result, values) if by_max else result + values
            if not by_max:
                result = result / max(1, stop - start)
            store(pooled, segment, j, n, result)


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
            if by_max:
                # Rows that tie for the maximum share its gradient, as in torch.
                peak = load(pooled, segment, j, n)
                n_ties = fill(0)
                for row in rows:
                    n_ties += equal(load(states, row, j, n), peak)
                d_state = load(d_pooled, segment, j, n) / n_ties
                for row in rows:
                    store(d_states, row, j, n, d_state * equal(load(states, row, j, n), peak))
            else:
                d_state = load(d_pooled, segment, j, n) / len(rows)
                for row in rows:
                    store(d_states, row, j, n, d_state)


class Pooling(torch.autograd.Function):
    """This computes `ReferenceBackend.pool` for the mean and the maximum."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, segments: Segments, by_max: bool) -> Tensor:
        """Reduce [rows, width] to [segments, width]."""
        pooled = states.new_empty(len(segments), states.shape[1])
        _forward(streaming_part_count(states.numel()), by_max, segments.offsets, states, pooled)
        ctx.by_max = by_max
        ctx.save_for_backward(segments.offsets, states, pooled)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor) -> tuple[Tensor | None, ...]:
        """Share each segment's gradient among the rows that made its value."""
        offsets, states, pooled = ctx.saved_tensors
        d_states = states.new_empty(states.shape)
        n_parts = streaming_part_count(states.numel())
        _backward(n_parts, ctx.by_max, offsets, states, pooled, d_pooled.contiguous(), d_states)
        return d_states, None, None
