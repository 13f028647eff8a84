"""Convolutions over ragged segments, with their outputs side by side and perhaps rectified."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu.products import (
    add_products,
    aligned_zeros,
    linear_gradients,
    padded,
    padded_width,
    product,
)
from docstrata.ragged.cpu.rows import entries_in_use
from docstrata.ragged.cpu.tally import count_products
from docstrata.ragged.cpu.taps import BLOCK, backward, backward_by_word, forward
from docstrata.ragged.cpu.threads import part_count, streaming_part_count
from docstrata.ragged.reference import tap_shifts

# Whether to rectify, the taps, the room, and the filters of each convolution.
_Layout = tuple[bool, np.ndarray, np.ndarray, int]


def convolve(convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
    return convolve_each([convolution], inputs, segments, causal, rectify=False)


def convolve_each(
    convolutions: Sequence[nn.Conv1d], inputs: Rows, segments: Segments, causal: bool, rectify: bool
) -> Tensor:
    """They have the same number of filters."""
    filters = convolutions[0].out_channels
    taps = [(shift, i * filters) for i, each in enumerate(convolutions) for shift in tap_shifts(each, causal)]
    weights = torch.cat([each.weight.permute(2, 0, 1) for each in convolutions])  # [taps, filters, width]
    bias = torch.cat([each.get_parameter("bias") for each in convolutions])
    layout = rectify, np.array(taps), _room(segments), filters
    if inputs.index is None:
        return _OverRows.apply(inputs.table, weights, bias, layout)
    return _OverWords.apply(inputs.table, inputs.index, weights, bias, layout)


def _room(segments: Segments) -> np.ndarray:
    if _room not in segments.derived:
        offsets, rows = segments.offsets.numpy(), np.arange(segments.n_rows)
        starts, stops = (np.repeat(each, np.diff(offsets)) for each in (offsets[:-1], offsets[1:]))
        segments.derived[_room] = np.stack([rows - starts, stops - 1 - rows])
    return segments.derived[_room]


def _sum_taps(
    n_parts: int, layout: _Layout, inputs: Tensor, index: np.ndarray, weights: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    """The output, and as much of it as the backward pass needs."""
    rectify, _, room, _ = layout
    out, places = inputs.new_empty(room.shape[1], len(bias)), np.empty((2 * n_parts, BLOCK), np.int64)
    forward(n_parts, *layout, inputs, index, weights, bias.expand_as(out), out, places)
    return out, out if rectify else out.new_empty(0, 0)


class _OverWords(torch.autograd.Function):
    """Each distinct word is multiplied by each tap only once."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, index: Tensor, weights: Tensor, bias: Tensor, layout: _Layout
    ) -> Tensor:
        used, index = entries_in_use(index, len(table))
        products = product(table, weights.flatten(0, 1).T, sources=used)
        ctx.layout, ctx.n_parts = layout, streaming_part_count(len(index) * products.shape[1])
        out, kept = _sum_taps(ctx.n_parts, layout, products, index.numpy(), table.new_empty(0, 0, 0), bias)
        ctx.save_for_backward(table, used, index, weights, kept)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (table, used, index, weights, out), d_table = ctx.saved_tensors, None
        d_products = table.new_zeros(len(used), weights.shape[0] * weights.shape[1])
        backward_by_word(ctx.n_parts, *ctx.layout, index, out, d_out.contiguous(), d_products)
        if ctx.needs_input_grad[0]:
            d_table = add_products(
                table.new_zeros(table.shape), d_products, weights.flatten(0, 1), targets=used
            )
        d_weights, sums = linear_gradients(table, d_products, used)
        d_bias = _bias_gradient(sums.unflatten(0, weights.shape[:2]), ctx.layout)
        return d_table, None, d_weights.unflatten(0, weights.shape[:2]), d_bias, None


class _OverRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weights: Tensor, bias: Tensor, layout: _Layout) -> Tensor:
        _, taps, room, _ = ctx.layout = layout
        n_pairs = sum(np.count_nonzero(room[0] >= abs(shift)) for shift in taps[:, 0])
        ctx.work = count_products(int(n_pairs) * weights[0].numel())
        out, kept = _sum_taps(part_count(ctx.work), layout, inputs, np.arange(0), padded(weights.mT), bias)
        ctx.save_for_backward(inputs, weights, kept)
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
        backward(
            n_parts,
            *(*ctx.layout, inputs, padded(weights), out, d_out.contiguous(), d_inputs, sums),
            inputs.new_ones(n_parts, BLOCK, padded_width(width + 1)),
            aligned_zeros(n_parts, BLOCK, filters),
            *(np.empty((2 * n_parts, BLOCK), np.int64), np.arange(max(BLOCK, width + 1))),
        )
        sums = sums.unflatten(0, (n_parts, n_taps)).sum(0)
        return (
            d_inputs if needs_inputs else None,
            sums[:, :-1].mT,
            _bias_gradient(sums[:, -1], ctx.layout),
            None,
        )


def _bias_gradient(sums: Tensor, layout: _Layout) -> Tensor:
    """From each tap's sum of the output's gradient. Only a tap with no shift reaches every row."""
    return sums[np.flatnonzero(layout[1][:, 0] == 0)].flatten()
