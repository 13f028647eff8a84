"""Convolve by one matrix product, of every row with every tap, and a sum of the shifted products."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.gpu.launch import launch
from docstrata.ragged.reference import tap_shifts

CHUNK = 32
TILE = 64


# The shifts are not compiled in, so that all of a TCN's dilations share one kernel.
@triton.jit(do_not_specialize=["n_rows", "first_shift", "dilation"])
def sum_taps(
    products: tl.tensor,
    bias: tl.tensor,
    output: tl.tensor,
    owners: tl.tensor,
    n_rows: tl.tensor,
    first_shift: tl.tensor,
    dilation: tl.tensor,
    taps: tl.constexpr,
    filters: tl.constexpr,
    chunk: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Set output[row] to the bias plus each products[row + shift, tap] that is in the same segment."""
    rows = tl.program_id(0).to(tl.int64) * chunk + tl.arange(0, chunk)[:, None]
    columns = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    owner = tl.load(owners + rows, rows < n_rows, -1)
    inside = columns < filters
    total = tl.broadcast_to(tl.load(bias + columns, inside, 0.0), (chunk, tile))
    for tap in tl.static_range(taps):
        sources = rows + first_shift + tap * dilation
        joined = tl.load(owners + sources, (sources >= 0) & (sources < n_rows), -2) == owner
        total += tl.load(products + (sources * taps + tap) * filters + columns, joined & inside, 0.0)
    tl.store(output + rows * filters + columns, total, (rows < n_rows) & inside)


@triton.jit(do_not_specialize=["n_rows", "first_shift", "dilation"])
def spread_taps(
    d_output: tl.tensor,
    d_products: tl.tensor,
    d_biases: tl.tensor,
    owners: tl.tensor,
    n_rows: tl.tensor,
    first_shift: tl.tensor,
    dilation: tl.tensor,
    taps: tl.constexpr,
    filters: tl.constexpr,
    chunk: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Apply the transpose of `sum_taps`. `d_biases`, [chunks, filters], gets each chunk's sum."""
    part = tl.program_id(0).to(tl.int64)
    rows = part * chunk + tl.arange(0, chunk)[:, None]
    columns = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    owner = tl.load(owners + rows, rows < n_rows, -1)
    inside = columns < filters
    live = (rows < n_rows) & inside
    for tap in tl.static_range(taps):
        readers = rows - first_shift - tap * dilation
        joined = tl.load(owners + readers, (readers >= 0) & (readers < n_rows), -2) == owner
        d_product = tl.load(d_output + readers * filters + columns, joined & inside, 0.0)
        tl.store(d_products + (rows * taps + tap) * filters + columns, d_product, live)
    d_bias = tl.sum(tl.load(d_output + rows * filters + columns, live, 0.0), 0)
    tl.store(d_biases + part * filters + columns, d_bias[None, :], inside)


class _SumTaps(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, products: Tensor, bias: Tensor, owners: Tensor, first_shift: int, dilation: int
    ) -> Tensor:
        """Sum the products, [rows, taps, filters], into [rows, filters]."""
        n_rows, taps, filters = products.shape
        ctx.grid = (triton.cdiv(n_rows, CHUNK), triton.cdiv(filters, TILE))
        ctx.shape = products.shape
        ctx.sizes = (n_rows, first_shift, dilation, taps, filters, CHUNK, TILE)
        output = products.new_empty(n_rows, filters)
        launch(sum_taps, ctx.grid, products, bias, output, owners, *ctx.sizes)
        ctx.save_for_backward(owners)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        (owners,) = ctx.saved_tensors
        n_chunks = ctx.grid[0]
        d_products = d_output.new_empty(ctx.shape)
        d_biases = d_output.new_empty(n_chunks, d_output.shape[1])
        launch(spread_taps, ctx.grid, d_output.contiguous(), d_products, d_biases, owners, *ctx.sizes)
        return d_products, d_biases.sum(0), None, None, None


def convolve(convolution: nn.Conv1d, inputs: Rows, segments: Segments, causal: bool) -> Tensor:
    """Compute `ReferenceBackend.convolve` for at least one row of float32."""
    by_tap = convolution.weight.permute(2, 0, 1)  # [taps, filters, width]
    products = functional.linear(inputs.gather(), by_tap.flatten(0, 1)).unflatten(1, by_tap.shape[:2])
    first_shift = tap_shifts(convolution, causal)[0]
    return _SumTaps.apply(products, convolution.bias, segments.owners, first_shift, convolution.dilation[0])
