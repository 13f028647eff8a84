"""Convolution over ragged segments: multiply each row by every tap, then sum the products that meet."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu.rows import distinct, invert, sum_rows
from docstrata.ragged.reference import tap_shifts

# A tap that stays inside the segment for fewer rows than this multiplies those rows alone.
SPARSE_SHARE = 0.5


class _Taps:
    """Which products each output row sums. Dense taps' products come first, then each sparse tap's."""

    def __init__(self, inputs: Rows, segments: Segments, shifts: list[int]) -> None:
        reach = segments.positions[:, None] + torch.tensor(shifts)
        inside = (reach >= 0) & (reach < segments.lengths[segments.owners, None])  # [rows, taps]
        sources = torch.arange(segments.n_rows)[:, None] + torch.tensor(shifts)
        sources = sources.clamp(0, segments.n_rows - 1)
        if inputs.index is not None:
            sources = inputs.index[sources]
        is_dense = inside.sum(0) >= SPARSE_SHARE * len(inputs.table)
        self.dense = is_dense.nonzero().flatten()
        products = sources * len(self.dense) + (is_dense.cumsum(0) - 1)
        self.n_dense = self.n_products = len(inputs.table) * len(self.dense)
        self.sparse: list[tuple[int, Tensor, slice]] = []
        for tap in (~is_dense).nonzero().flatten().tolist():
            rows = sources[:, tap][inside[:, tap]]
            products[:, tap] = self.n_products + inside[:, tap].cumsum(0) - 1
            self.sparse.append((tap, rows, slice(self.n_products, self.n_products + len(rows))))
            self.n_products += len(rows)
        self.products, self.counts = products[inside], inside.sum(1)
        self.offsets = functional.pad(self.counts.cumsum(0), (1, 0))

    @cached_property
    def inverse(self) -> tuple[Tensor, Tensor]:
        order, offsets = invert(self.products, self.n_products)
        return torch.repeat_interleave(self.counts)[order], offsets


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, bias: Tensor, taps: _Taps) -> Tensor:
        """weight: [taps, filters, width]."""
        products = table.new_empty(taps.n_products, weight.shape[1])
        torch.mm(table, weight[taps.dense].flatten(0, 1).T, out=products[: taps.n_dense].view(len(table), -1))
        for tap, rows, place in taps.sparse:
            torch.mm(table.index_select(0, rows), weight[tap].T, out=products[place])
        ctx.taps = taps
        ctx.save_for_backward(table, weight)
        return sum_rows(products, taps.products, taps.offsets).add_(bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_rows: Tensor) -> tuple[Tensor | None, ...]:
        (table, weight), taps = ctx.saved_tensors, ctx.taps
        d_products = sum_rows(d_rows.contiguous(), *taps.inverse)
        d_dense, d_weight = d_products[: taps.n_dense].view(len(table), -1), torch.empty_like(weight)
        d_weight[taps.dense] = (d_dense.T @ table).view(-1, *weight.shape[1:])
        d_table = d_dense @ weight[taps.dense].flatten(0, 1) if ctx.needs_input_grad[0] else None
        for tap, rows, place in taps.sparse:
            d_weight[tap] = d_products[place].T @ table.index_select(0, rows)
            if d_table is not None:
                d_table.index_add_(0, rows, d_products[place] @ weight[tap])
        return d_table, d_weight, d_rows.sum(0), None


def convolve(convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
    inputs, shifts = distinct(inputs), tap_shifts(convolution, causal)
    # A TCN uses each set of shifts four times. Taps over a table of words serve that table alone.
    known = segments.derived if inputs.index is None else {}
    if (key := (_Taps, *shifts)) not in known:
        known[key] = _Taps(inputs, segments, shifts)
    weight = convolution.weight.permute(2, 0, 1).contiguous()
    return _Convolution.apply(inputs.table, weight, convolution.bias, known[key])
