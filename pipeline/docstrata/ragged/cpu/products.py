"""Multiply matrices whose rows are read and written by index, so that nothing is gathered or scattered first.

All products go through `multiply`, which cuts the result into tiles.
"""

import numpy as np
import torch
from torch import Tensor

from docstrata.ragged.cpu.compiler import Indices, Kernel, Matrices, Matrix, share, subroutine
from docstrata.ragged.cpu.rows import copy_row
from docstrata.ragged.cpu.simd import CACHE_LINE, LANES
from docstrata.ragged.cpu.tally import count_products
from docstrata.ragged.cpu.threads import part_count
from docstrata.ragged.cpu.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile

# So many rows stay in the cache while the other matrix passes by.
BLOCK_ROWS = 8 * TILE_ROWS


def padded(matrix: Tensor) -> Tensor:
    """Return a copy that `multiply` can take as its right side."""
    *shape, width = matrix.shape
    result = matrix.new_zeros(*shape, padded_width(width))
    result[..., :width] = matrix.detach()
    return result


def aligned_zeros(count: int, n_rows: int, width: int) -> Tensor:
    """Return `count` matrices whose rows start on cache lines, and have room for whole lanes."""
    return torch.zeros(count, n_rows, padded_width(width), dtype=torch.float32, device="cpu")[..., :width]


def padded_width(width: int) -> int:
    """Round up to an odd number of cache lines, so that rows use different cache sets."""
    n_lines = -(-width // CACHE_LINE)
    return (n_lines | 1) * CACHE_LINE


@subroutine
def multiply(
    out: Matrix, base: Matrix, targets: Indices, left: Matrix, sources: Indices, right: Matrix
) -> None:
    """Set out[targets] to base[targets] + left[sources] @ right.

    The targets must be distinct, and `left` may have any strides.
    """
    multiply_and_fetch(out, base, targets, left, sources, right, right[:0])


@subroutine
def multiply_and_fetch(
    out: Matrix,
    base: Matrix,
    targets: Indices,
    left: Matrix,
    sources: Indices,
    right: Matrix,
    upcoming: Matrix,
) -> None:
    """Do as `multiply` does, and meanwhile bring the upcoming rows into the cache.

    Memory is idle during a product. A burst of prefetches elsewhere would only wait for it.
    """
    n_vectors = _divide_up(out.shape[1], LANES)
    n_panels = _divide_up(n_vectors, TILE_VECTORS)
    n_terms = n_panels * _divide_up(len(sources), TILE_ROWS) * left.shape[1]
    n_bytes = len(upcoming) * upcoming.strides[0]
    pace = min(_divide_up(n_bytes, max(n_terms, 1)), CACHE_LINE * upcoming.itemsize)
    address = np.int64(upcoming.ctypes.data)
    for panel in range(n_panels):
        start, stop = share(n_vectors, panel, n_panels)  # evenly, since a narrow tile is slow
        column = start * LANES
        for first in range(0, len(sources), TILE_ROWS):
            multiply_tile(
                out, base, targets, left, sources, right, first, column, stop - start, address, pace
            )
            address += pace * left.shape[1]


@subroutine
def _divide_up(count: int, size: int) -> int:
    """Return count / size, rounded up."""
    return (count + size - 1) // size


@Kernel
def _products(
    part: int,
    n_parts: int,
    out: Matrix,
    base: Matrix,
    targets: Indices,
    left: Matrix,
    sources: Indices,
    right: Matrix,
) -> None:
    start, stop = share(len(sources), part, n_parts)
    for first in range(start, stop, BLOCK_ROWS):
        end = min(first + BLOCK_ROWS, stop)
        multiply(out, base, targets[first:end], left, sources[first:end], right)


@Kernel
def _outer_products(
    part: int,
    n_parts: int,
    sums: Matrices,
    left: Matrix,
    sources: Indices,
    right: Matrix,
    left_blocks: Matrices,
    right_blocks: Matrices,
    columns: Indices,
) -> None:
    """Add left[sources].T @ right to the sums, of which each part has one matrix."""
    start, stop = share(len(sources), part, n_parts)
    part_sums = sums[part]
    left_block = left_blocks[part]
    right_block = right_blocks[part]
    for first in range(start, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - first)
        for row in range(count):
            copy_row(left_block, row, left, sources[first + row])
            copy_row(right_block, row, right, first + row)
        multiply(part_sums, part_sums, columns, left_block[:count].T, columns, right_block)


def add_products(
    out: Tensor,
    left: Tensor,
    right: Tensor,
    *,
    base: Tensor | None = None,
    sources: Tensor | None = None,
    targets: Tensor | None = None,
) -> Tensor:
    """Set out[targets] to base[targets] + left[sources] @ right, and return `out`.

    By default, all rows are read and written in order, and `out` is the base.
    """
    if sources is None:
        sources = torch.arange(len(left))
    if targets is None:
        targets = torch.arange(len(sources))
    if base is None:
        base = out
    n_parts = part_count(count_products(len(sources) * right.numel()))
    _products(n_parts, out, base.expand_as(out), targets, left, sources, padded(right))
    return out


def product(left: Tensor, right: Tensor, bias: Tensor | None = None, sources: Tensor | None = None) -> Tensor:
    """Return left[sources] @ right + bias, in a new tensor."""
    if sources is None:
        sources = torch.arange(len(left))
    if bias is None:
        bias = left.new_zeros(right.shape[1])
    out = left.new_empty(len(sources), right.shape[1])
    return add_products(out, left, right, base=bias.contiguous(), sources=sources)


def linear_gradients(
    inputs: Tensor, d_outputs: Tensor, sources: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the gradients of the weight and the bias that made the outputs from inputs[sources].

    The weight's is [outputs, inputs]. A source of -1 stands for a row of zeros.
    """
    if sources is None:
        sources = torch.arange(len(inputs))
    n_inputs = inputs.shape[1]
    n_outputs = d_outputs.shape[1]
    n_parts = part_count(count_products(len(sources) * n_inputs * n_outputs))
    # The bias is the weight of one more input, which is always 1.
    sums = aligned_zeros(n_parts, n_inputs + 1, n_outputs)
    left_blocks = inputs.new_ones(n_parts, BLOCK_ROWS, padded_width(n_inputs + 1))
    right_blocks = aligned_zeros(n_parts, BLOCK_ROWS, n_outputs)
    columns = torch.arange(n_inputs + 1)
    _outer_products(n_parts, sums, inputs, sources, d_outputs, left_blocks, right_blocks, columns)
    sums = sums.sum(0)
    return sums[:-1].T, sums[-1]
