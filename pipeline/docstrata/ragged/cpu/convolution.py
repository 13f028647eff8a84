"""Convolutions over ragged segments, with their outputs side by side and perhaps rectified.

A block of rows stays in the cache while each tap multiplies those rows for which it stays inside the segment.
A tap is a shift and the first of the output columns that it adds to. `room` counts the rows before and after
each row in its segment.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu.compiler import IndexRows, Indices, Kernel, Matrices, Matrix, share, subroutine
from docstrata.ragged.cpu.products import (
    BLOCK_ROWS,
    aligned_zeros,
    multiply,
    padded,
    padded_width,
    product,
)
from docstrata.ragged.cpu.rows import Gather, add_scaled, clear, copy_row, entries_in_use
from docstrata.ragged.cpu.simd import LANES, equal, load, maximum, prefetch, store
from docstrata.ragged.cpu.tally import count_products
from docstrata.ragged.cpu.threads import part_count
from docstrata.ragged.reference import tap_shifts

# A dilated tap takes only some of a block's rows.
_BLOCK = 2 * BLOCK_ROWS


@subroutine
def _pair_up(rows: Indices, partners: Indices, room: IndexRows, first: int, end: int, shift: int) -> int:
    """List the block's rows that have a partner at this shift, and count them."""
    count = 0
    for row in range(first, end):
        rows[count], partners[count] = row, row + shift
        count += -room[0, row] <= shift <= room[1, row]
    return count


@Kernel
def _forward(
    part: int,
    n_parts: int,
    rectify: bool,
    taps: IndexRows,
    room: IndexRows,
    filters: int,
    inputs: Matrix,
    index: Indices,  # empty, unless the inputs are already each word's products with every tap
    weights: Matrices,
    bias: Matrix,
    out: Matrix,
    places: IndexRows,
) -> None:
    start, stop = share(len(out), part, n_parts)
    targets, sources = places[2 * part], places[2 * part + 1]
    for first in range(start, stop, _BLOCK):
        end = min(first + _BLOCK, stop)
        for row in range(first, end):
            copy_row(out, row, bias, row)
        for tap in range(len(taps)):
            count = _pair_up(targets, sources, room, first, end, taps[tap, 0])
            own = out[:, taps[tap, 1] : taps[tap, 1] + filters]
            if len(index):
                products = inputs[:, tap * filters : (tap + 1) * filters]
                for i in range(count):
                    prefetch(products, index[sources[min(i + 8, count - 1)]])
                    add_scaled(own, targets[i], 1.0, products, index[sources[i]])
            else:
                multiply(own, own, targets, inputs, sources[:count], weights[tap])
        for row in range(first, end if rectify else first):
            for j in range(0, out.shape[1], LANES):
                n = out.shape[1] - j
                store(out, row, j, n, maximum(load(out, row, j, n), 0))


@Kernel
def _backward(
    part: int,
    n_parts: int,
    rectify: bool,
    taps: IndexRows,
    room: IndexRows,
    filters: int,
    inputs: Matrix,
    weights: Matrices,
    out: Matrix,
    d_out: Matrix,
    d_inputs: Matrix,  # empty if not wanted
    sums: Matrices,  # for each part and tap, the gradient of the weights and then of a bias
    input_blocks: Matrices,
    output_blocks: Matrices,
    places: IndexRows,
    counting: Indices,
) -> None:
    start, stop = share(len(d_out), part, n_parts)
    sources, targets, x, d = places[2 * part], places[2 * part + 1], input_blocks[part], output_blocks[part]
    for first in range(start, stop, _BLOCK):
        end = min(first + _BLOCK, stop)
        clear(d_inputs[first:end])
        for tap in range(len(taps)):
            count, column = _pair_up(sources, targets, room, first, end, -taps[tap, 0]), taps[tap, 1]
            for i in range(count):
                copy_row(x, i, inputs, sources[i])
                for j in range(0, filters, LANES):
                    n = filters - j
                    gradient = load(d_out, targets[i], column + j, n)
                    if rectify:
                        gradient = gradient * (1 - equal(load(out, targets[i], column + j, n), 0))
                    store(d, i, j, n, gradient)
            own = sums[part * len(taps) + tap]
            multiply(own, own, counting, x[:count].T, counting[: len(own)], d)
            if len(d_inputs):
                multiply(d_inputs, d_inputs, sources, d, counting[:count], weights[tap])


def convolve(convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
    return convolve_each([convolution], inputs, segments, causal, rectify=False)


def convolve_each(
    convolutions: Sequence[nn.Conv1d], inputs: Rows, segments: Segments, causal: bool, rectify: bool
) -> Tensor:
    """They have the same number of filters."""
    filters, (table, index) = convolutions[0].out_channels, (inputs.table, inputs.index)
    taps = [(shift, i * filters) for i, each in enumerate(convolutions) for shift in tap_shifts(each, causal)]
    weights = torch.cat([each.weight.permute(2, 0, 1) for each in convolutions])  # [taps, filters, width]
    bias = torch.cat([each.get_parameter("bias") for each in convolutions])
    if index is not None and torch.is_grad_enabled():
        table, index = Gather.apply(table, index), None
    elif index is not None:  # with no backward pass to come, each distinct word is multiplied only once
        used, index = entries_in_use(index, len(table))
        table = product(table, weights.flatten(0, 1).T, sources=used)
    return _Convolution.apply(
        table, weights, bias, index, (rectify, np.array(taps), _room(segments), filters)
    )


def _room(segments: Segments) -> np.ndarray:
    if _room not in segments.derived:
        offsets, rows = segments.offsets.numpy(), np.arange(segments.n_rows)
        starts, stops = (np.repeat(each, np.diff(offsets)) for each in (offsets[:-1], offsets[1:]))
        segments.derived[_room] = np.stack([rows - starts, stops - 1 - rows])
    return segments.derived[_room]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weights: Tensor, bias: Tensor, index: Tensor | None, layout: tuple[Any, ...]
    ) -> Tensor:
        rectify, taps, room, _ = ctx.layout = layout
        n_pairs = sum(np.count_nonzero(room[0] >= abs(shift)) for shift in taps[:, 0])
        ctx.work = int(n_pairs) * weights[0].numel()
        n_parts = part_count(count_products(ctx.work) if index is None else ctx.work)
        out = inputs.new_empty(room.shape[1], len(bias))
        _forward(
            *(n_parts, *layout, inputs, np.arange(0) if index is None else index),
            *(padded(weights.mT), bias.expand_as(out), out, np.empty((2 * n_parts, _BLOCK), np.int64)),
        )
        ctx.save_for_backward(inputs, weights, out if rectify else out.new_empty(0, 0))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weights, out), needs_inputs = ctx.saved_tensors, ctx.needs_input_grad[0]
        (n_taps, filters, width), n_parts = (
            weights.shape,
            part_count(count_products(ctx.work * (1 + needs_inputs))),
        )
        d_inputs = inputs.new_empty(len(inputs) if needs_inputs else 0, width)
        sums = aligned_zeros(n_parts * n_taps, width + 1, filters)
        _backward(
            *(n_parts, *ctx.layout, inputs, padded(weights), out, d_out.contiguous(), d_inputs, sums),
            inputs.new_ones(n_parts, _BLOCK, padded_width(width + 1)),
            aligned_zeros(n_parts, _BLOCK, filters),
            *(np.empty((2 * n_parts, _BLOCK), np.int64), np.arange(max(_BLOCK, width + 1))),
        )
        sums, reads_every_row = sums.unflatten(0, (n_parts, n_taps)).sum(0), ctx.layout[1][:, 0] == 0
        d_bias = sums[np.flatnonzero(reads_every_row), -1].flatten()
        return d_inputs if needs_inputs else None, sums[:, :-1].mT, d_bias, None, None
