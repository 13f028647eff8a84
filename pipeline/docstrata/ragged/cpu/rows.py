"""Copy, combine and gather rows, and add them up by index."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from docstrata.ragged.cpu.compiler import Indices, Kernel, Matrix, share, subroutine
from docstrata.ragged.cpu.simd import (
    CACHE_LINE,
    LANES,
    fill,
    load,
    maximum,
    multiply_add,
    prefetch,
    store,
    total,
)
from docstrata.ragged.cpu.threads import streaming_part_count


@subroutine
def clear(matrix: Matrix) -> None:
    """Set every value to zero."""
    for row in range(len(matrix)):
        for j in range(0, matrix.shape[1], LANES):
            store(matrix, row, j, matrix.shape[1] - j, 0)


@subroutine
def copy_row(out: Matrix, target: int, matrix: Matrix, source: int) -> None:
    """Set out[target] to matrix[source]. A source of -1 gives zeros."""
    for j in range(0, matrix.shape[1], LANES):
        n = matrix.shape[1] - j
        store(out, target, j, n, load(matrix, source, j, n if source >= 0 else 0))


@subroutine
def prefetch_row(matrix: Matrix, row: int) -> None:
    """Start to bring a whole row into the cache."""
    for j in range(0, matrix.shape[1], CACHE_LINE):
        prefetch(matrix, row, j)


@subroutine
def dot(left: Matrix, i: int, right: Matrix, k: int) -> float:
    """Return left[i] @ right[k]."""
    sums = fill(0)
    for j in range(0, left.shape[1], LANES):
        n = left.shape[1] - j
        sums = multiply_add(load(left, i, j, n), load(right, k, j, n), sums)
    return total(sums)


@subroutine
def add_scaled(out: Matrix, i: int, scale: float, rows: Matrix, k: int) -> None:
    """Add scale * rows[k] to out[i]."""
    for j in range(0, out.shape[1], LANES):
        n = out.shape[1] - j
        store(out, i, j, n, multiply_add(scale, load(rows, k, j, n), load(out, i, j, n)))


@Kernel
def _add_rows(part: int, n_parts: int, out: Matrix, targets: Indices, rows: Matrix) -> None:
    for i in range(len(targets)):
        # One part makes all of a target's additions, in order. Short runs share the frequent words out.
        if (targets[i] >> 2) % n_parts == part:
            add_scaled(out, targets[i], 1.0, rows, i)


class Gather(torch.autograd.Function):
    """This is table[index], with a backward pass whose sums do not depend on the number of threads."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        """Copy out the rows that the index names."""
        ctx.shape = table.shape
        ctx.index = index
        return table.index_select(0, index)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_rows: Tensor) -> tuple[Tensor, None]:
        """Add each row's gradient to that of its entry in the table."""
        d_table = d_rows.new_zeros(ctx.shape)
        index = ctx.index.long().contiguous()
        _add_rows(streaming_part_count(d_rows.numel()), d_table, index, d_rows.contiguous())
        return d_table, None


@Kernel
def _add_and_rectify(part: int, n_parts: int, out: Matrix, left: Matrix, right: Matrix) -> None:
    for row in range(*share(len(out), part, n_parts)):
        for j in range(0, out.shape[1], LANES):
            n = out.shape[1] - j
            store(out, row, j, n, maximum(load(left, row, j, n) + load(right, row, j, n), 0))


class RectifiedSum(torch.autograd.Function):
    """This computes `ReferenceBackend.add_and_rectify`."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, residual: Tensor) -> Tensor:
        """Return the ReLU of the sum."""
        out = rows.new_empty(rows.shape)
        _add_and_rectify(streaming_part_count(out.numel()), out, rows, residual)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        """Give both terms the gradient wherever their sum was positive."""
        d_sum = torch.ops.aten.threshold_backward(d_out, *ctx.saved_tensors, 0)
        return d_sum, d_sum


def entries_in_use(index: Tensor, n_entries: int) -> tuple[Tensor, Tensor]:
    """Return what index.unique(return_inverse=True) would, without sorting. A bad index is an error."""
    is_used = torch.zeros(n_entries, dtype=torch.bool).scatter_(0, index.long(), True)
    used = is_used.nonzero().flatten()
    ranks = used.new_empty(n_entries).scatter_(0, used, torch.arange(len(used)))
    return used, ranks.index_select(0, index)
