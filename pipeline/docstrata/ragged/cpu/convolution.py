"""Convolution over ragged segments: a matrix product for each tap, over the rows where it stays inside."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu.products import add_products, linear_gradients, product
from docstrata.ragged.cpu.rows import Gather, add_rows, entries_in_use
from docstrata.ragged.reference import tap_shifts

# A tap, the rows that it reads, and the rows that it adds to.
_Tap = tuple[int, Tensor, Tensor]


def convolve(convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
    shifts, weight, bias = tap_shifts(convolution, causal), convolution.weight, convolution.bias
    # The tap that reads every row comes first.
    by_reach = sorted(enumerate(shifts), key=lambda tap: abs(tap[1]))
    taps = [(tap, *_rows_inside(segments, shift)) for tap, shift in by_reach]
    taps = [tap for tap in taps if len(tap[1])]
    if inputs.index is None:
        return _Convolution.apply(inputs.table, weight, bias, taps)
    if torch.is_grad_enabled():
        return _Convolution.apply(Gather.apply(inputs.table, inputs.index), weight, bias, taps)
    # With no backward pass to come, each distinct word is multiplied only once.
    used, index = entries_in_use(inputs.index, len(inputs.table))
    out = torch.Tensor.repeat(bias, segments.n_rows, 1)
    for tap, sources, targets in taps:
        add_rows(out, targets, product(inputs.table, weight[..., tap].T, sources=used), index[sources])
    return out


def _rows_inside(segments: Segments, shift: int) -> tuple[Tensor, Tensor]:
    if (key := (_rows_inside, shift)) not in segments.derived:
        reach = segments.positions + shift
        targets = (
            (reach >= 0 if shift <= 0 else reach < segments.lengths[segments.owners]).nonzero().flatten()
        )
        segments.derived[key] = targets + shift, targets
    return segments.derived[key]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, taps: list[_Tap]) -> Tensor:
        ctx.taps = taps
        ctx.save_for_backward(rows, weight)
        return _sum_taps(rows, weight.permute(2, 1, 0), bias, taps)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), d_out = ctx.saved_tensors, d_out.contiguous()
        d_rows, d_weight, d_biases = None, torch.zeros_like(weight), []
        for tap, sources, targets in ctx.taps:
            d_weight[..., tap], d_bias = linear_gradients(rows, d_out, sources, targets)
            d_biases.append(d_bias)
        if ctx.needs_input_grad[0]:
            mirrored = [(tap, targets, sources) for tap, sources, targets in ctx.taps]
            d_rows = _sum_taps(d_out, weight.permute(2, 0, 1), None, mirrored)
        return d_rows, d_weight, d_biases[0], None


def _sum_taps(rows: Tensor, weights: Tensor, bias: Tensor | None, taps: list[_Tap]) -> Tensor:
    out = product(rows, weights[taps[0][0]], bias)
    for tap, sources, targets in taps[1:]:
        add_products(out, rows, weights[tap], sources=sources, targets=targets)
    return out
