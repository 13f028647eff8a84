"""Convolve ragged segments, with the outputs of several convolutions side by side and perhaps rectified."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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


class _Layout(NamedTuple):
    """Every kernel in `taps` takes these arguments first."""

    rectify: bool
    taps: np.ndarray  # [taps, 2]: a shift, and the first output column
    room: np.ndarray  # [2, rows]: the rows before and after each one in its segment
    filters: int  # of each convolution

    @property
    def shifts(self) -> np.ndarray:
        return self.taps[:, 0]


def convolve(
    convolutions: Sequence[nn.Conv1d], inputs: Rows, segments: Segments, causal: bool, rectify: bool
) -> Tensor:
    """Return [rows, convolutions * filters]. The convolutions must have the same number of filters."""
    filters = convolutions[0].out_channels
    taps = []
    for number, layer in enumerate(convolutions):
        for shift in tap_shifts(layer, causal):
            taps.append((shift, number * filters))
    layout = _Layout(rectify, np.array(taps), _room(segments), filters)
    weights = torch.cat([layer.weight.permute(2, 0, 1) for layer in convolutions])  # [taps, filters, width]
    bias = torch.cat([layer.get_parameter("bias") for layer in convolutions])
    if inputs.index is None:
        lengths = segments.lengths.numpy()
        n_pairs = int((lengths - abs(layout.shifts)[:, None]).clip(min=0).sum())  # of a row and a tap
        return _OverRows.apply(inputs.table, weights, bias, layout, n_pairs)
    return _OverWords.apply(inputs.table, inputs.index, weights, bias, layout)


def _room(segments: Segments) -> np.ndarray:
    if "room" not in segments.derived:
        offsets = segments.offsets.numpy()
        lengths = np.diff(offsets)
        rows = np.arange(segments.n_rows)
        before = rows - np.repeat(offsets[:-1], lengths)
        after = np.repeat(offsets[1:], lengths) - 1 - rows
        segments.derived["room"] = np.stack([before, after])
    return segments.derived["room"]


def _sum_taps(
    n_parts: int, layout: _Layout, inputs: Tensor, index: np.ndarray, weights: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the output, and as much of it as the backward pass needs."""
    out = inputs.new_empty(layout.room.shape[1], len(bias))
    pairs = np.empty((2 * n_parts, BLOCK), np.int64)
    forward(n_parts, *layout, inputs, index, weights, bias.expand_as(out), out, pairs)
    if layout.rectify:
        return out, out
    return out, out.new_empty(0, 0)


class _OverWords(torch.autograd.Function):
    """This multiplies each distinct word by each tap only once."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, index: Tensor, weights: Tensor, bias: Tensor, layout: _Layout
    ) -> Tensor:
        used, index = entries_in_use(index, len(table))
        products = product(table, weights.flatten(0, 1).T, sources=used)
        ctx.layout = layout
        ctx.n_parts = streaming_part_count(len(index) * products.shape[1])
        no_weights = table.new_empty(0, 0, 0)
        out, kept = _sum_taps(ctx.n_parts, layout, products, index.numpy(), no_weights, bias)
        ctx.save_for_backward(table, used, index, weights, kept)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        table, used, index, weights, out = ctx.saved_tensors
        n_taps, filters, _ = weights.shape
        d_products = table.new_zeros(len(used), n_taps * filters)
        backward_by_word(ctx.n_parts, *ctx.layout, index, out, d_out.contiguous(), d_products)
        d_table = None
        if ctx.needs_input_grad[0]:
            d_table = table.new_zeros(table.shape)
            add_products(d_table, d_products, weights.flatten(0, 1), targets=used)
        d_weights, sums = linear_gradients(table, d_products, used)
        d_bias = _bias_gradient(sums.unflatten(0, (n_taps, filters)), ctx.layout)
        return d_table, None, d_weights.unflatten(0, (n_taps, filters)), d_bias, None


class _OverRows(torch.autograd.Function):
    """This multiplies each row by the taps that stay inside its segment."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weights: Tensor, bias: Tensor, layout: _Layout, n_pairs: int
    ) -> Tensor:
        ctx.layout = layout
        ctx.work = count_products(n_pairs * weights[0].numel())
        no_index = np.arange(0)
        out, kept = _sum_taps(part_count(ctx.work), layout, inputs, no_index, padded(weights.mT), bias)
        ctx.save_for_backward(inputs, weights, kept)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weights, out = ctx.saved_tensors
        n_taps, filters, width = weights.shape
        needs_inputs = ctx.needs_input_grad[0]
        if needs_inputs:
            work = 2 * ctx.work
            d_inputs = inputs.new_empty(len(inputs), width)
        else:
            work = ctx.work
            d_inputs = inputs.new_empty(0, width)
        n_parts = part_count(count_products(work))
        # A bias is the weight of one more input, which is always 1.
        sums = aligned_zeros(n_parts * n_taps, width + 1, filters)
        backward(
            n_parts,
            *ctx.layout,
            inputs=inputs,
            weights=padded(weights),
            out=out,
            d_out=d_out.contiguous(),
            d_inputs=d_inputs,
            sums=sums,
            input_blocks=inputs.new_ones(n_parts, BLOCK, padded_width(width + 1)),
            output_blocks=aligned_zeros(n_parts, BLOCK, filters),
            pairs=np.empty((2 * n_parts, BLOCK), np.int64),
            counting=np.arange(max(BLOCK, width + 1)),
        )
        sums = sums.unflatten(0, (n_parts, n_taps)).sum(0)
        d_weights = sums[:, :-1].mT
        d_bias = _bias_gradient(sums[:, -1], ctx.layout)
        return d_inputs if needs_inputs else None, d_weights, d_bias, None, None


def _bias_gradient(sums: Tensor, layout: _Layout) -> Tensor:
    """Pick it from each tap's sum of the output's gradient. Only a tap with no shift reaches every row."""
    return sums[np.flatnonzero(layout.shifts == 0)].flatten()
