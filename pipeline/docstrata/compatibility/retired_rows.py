"""Released parts of the CPU backend that its compiled kernels replaced."""

import torch
from torch import Tensor
from torch.nn import functional

from docstrata.ragged.batch import Rows

SPARSE_SHARE = 0.5


def distinct(rows: Rows) -> Rows:
    if rows.index is None:
        return rows
    used, index = rows.index.unique(return_inverse=True)
    return Rows(rows.table.index_select(0, used), index)


def sum_rows(table: Tensor, index: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    return functional.embedding_bag(
        index, table.detach(), offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def invert(index: Tensor, n_entries: int) -> tuple[Tensor, Tensor]:
    counts = torch.bincount(index, minlength=n_entries)
    return index.argsort(stable=True), functional.pad(counts.cumsum(0), (1, 0))
