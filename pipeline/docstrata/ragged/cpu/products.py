"""Matrix products that read and write rows by index, so that nothing is gathered or scattered first.

All of them go through `multiply`, which keeps a tile of the result in registers.
"""

import torch
from torch import Tensor

from docstrata.ragged.cpu.compiler import Indices, Kernel, Matrices, Matrix, share, subroutine
from docstrata.ragged.cpu.rows import copy_row
from docstrata.ragged.cpu.simd import LANES, element, half_multiply_add, load, multiply_add, store
from docstrata.ragged.cpu.tally import count_products
from docstrata.ragged.cpu.threads import part_count

TILE_ROWS = 6
# So many rows stay in the cache while the other matrix passes by.
BLOCK_ROWS = 16 * TILE_ROWS


def padded(matrix: Tensor) -> Tensor:
    """A copy that `multiply` can take as its right side."""
    *shape, width = matrix.shape
    result = matrix.new_zeros(*shape, padded_width(width))
    result[..., :width] = matrix.detach()
    return result


def aligned_zeros(count: int, n_rows: int, width: int) -> Tensor:
    """Each row starts a cache line, and `multiply` may read on to the end of its last lanes."""
    return torch.zeros(count, n_rows, padded_width(width), dtype=torch.float32, device="cpu")[..., :width]


def padded_width(width: int) -> int:
    """Whole lanes, in an odd number of cache lines, lest the rows all compete for one set of the cache."""
    return -(-width // LANES) * LANES | 16


@subroutine
def multiply(
    out: Matrix, base: Matrix, targets: Indices, left: Matrix, sources: Indices, right: Matrix
) -> None:
    """out[targets] = base[targets] + left[sources] @ right. Targets are distinct; `left` has any strides."""
    last, width = len(sources) - 1, out.shape[1]
    for j in range(0, width, LANES):
        n = width - j
        for first in range(0, last + 1, TILE_ROWS):
            # A short tile repeats its last row.
            i1, i2, i3 = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            i4, i5 = min(first + 4, last), min(first + 5, last)
            s0, s1, s2 = sources[first], sources[i1], sources[i2]
            s3, s4, s5 = sources[i3], sources[i4], sources[i5]
            t0, t1, t2 = targets[first], targets[i1], targets[i2]
            t3, t4, t5 = targets[i3], targets[i4], targets[i5]
            sum0, sum1, sum2 = load(base, t0, j, n), load(base, t1, j, n), load(base, t2, j, n)
            sum3, sum4, sum5 = load(base, t3, j, n), load(base, t4, j, n), load(base, t5, j, n)
            if n > LANES // 2:
                for k in range(left.shape[1]):
                    weights = load(right, k, j, LANES)
                    sum0 = multiply_add(element(left, s0, k), weights, sum0)
                    sum1 = multiply_add(element(left, s1, k), weights, sum1)
                    sum2 = multiply_add(element(left, s2, k), weights, sum2)
                    sum3 = multiply_add(element(left, s3, k), weights, sum3)
                    sum4 = multiply_add(element(left, s4, k), weights, sum4)
                    sum5 = multiply_add(element(left, s5, k), weights, sum5)
            else:
                for k in range(left.shape[1]):
                    weights = load(right, k, j, LANES)
                    sum0 = half_multiply_add(element(left, s0, k), weights, sum0)
                    sum1 = half_multiply_add(element(left, s1, k), weights, sum1)
                    sum2 = half_multiply_add(element(left, s2, k), weights, sum2)
                    sum3 = half_multiply_add(element(left, s3, k), weights, sum3)
                    sum4 = half_multiply_add(element(left, s4, k), weights, sum4)
                    sum5 = half_multiply_add(element(left, s5, k), weights, sum5)
            store(out, t0, j, n, sum0)
            store(out, t1, j, n, sum1)
            store(out, t2, j, n, sum2)
            store(out, t3, j, n, sum3)
            store(out, t4, j, n, sum4)
            store(out, t5, j, n, sum5)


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
    targets: Indices,
    left_blocks: Matrices,
    right_blocks: Matrices,
    columns: Indices,
) -> None:
    start, stop = share(len(sources), part, n_parts)
    own, left_block, right_block = sums[part], left_blocks[part], right_blocks[part]
    for first in range(start, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - first)
        for row in range(count):
            copy_row(left_block, row, left, sources[first + row])
            copy_row(right_block, row, right, targets[first + row])
        multiply(own, own, columns, left_block[:count].T, columns, right_block)


def add_products(
    out: Tensor,
    left: Tensor,
    right: Tensor,
    *,
    base: Tensor | None = None,
    sources: Tensor | None = None,
    targets: Tensor | None = None,
) -> Tensor:
    """out[targets] = base[targets] + left[sources] @ right. By default, all rows, and `out` is the base."""
    sources = torch.arange(len(left)) if sources is None else sources
    targets = torch.arange(len(sources)) if targets is None else targets
    base = out if base is None else base.expand_as(out)
    n_parts = part_count(count_products(len(sources) * right.numel()))
    _products(n_parts, out, base, targets, left, sources, padded(right))
    return out


def product(left: Tensor, right: Tensor, bias: Tensor | None = None, sources: Tensor | None = None) -> Tensor:
    """left[sources] @ right + bias."""
    out = left.new_empty(len(left if sources is None else sources), right.shape[1])
    base = left.new_zeros(right.shape[1]) if bias is None else bias.contiguous()
    return add_products(out, left, right, base=base, sources=sources)


def linear_gradients(
    inputs: Tensor, d_outputs: Tensor, sources: Tensor | None = None, targets: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Of the weight, [outputs, inputs], and bias that made outputs[targets] from inputs[sources].

    A source of -1 stands for a row of zeros.
    """
    sources = torch.arange(len(inputs)) if sources is None else sources
    targets = torch.arange(len(sources)) if targets is None else targets
    n_inputs, n_outputs = inputs.shape[1], d_outputs.shape[1]
    n_parts = part_count(count_products(len(sources) * n_inputs * n_outputs))
    # The bias is the weight of one more input, which is always 1.
    sums = aligned_zeros(n_parts, n_inputs + 1, n_outputs)
    left_blocks = inputs.new_ones(n_parts, BLOCK_ROWS, padded_width(n_inputs + 1))
    right_blocks = aligned_zeros(n_parts, BLOCK_ROWS, n_outputs)
    columns = torch.arange(n_inputs + 1)
    _outer_products(n_parts, sums, inputs, sources, d_outputs, targets, left_blocks, right_blocks, columns)
    sums = sums.sum(0)
    return sums[:-1].T, sums[-1]
