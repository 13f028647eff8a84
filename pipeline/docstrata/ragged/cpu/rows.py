"""Moving rows about on a CPU, where a gather is several times quicker than a scatter."""

import torch
from torch import Tensor
from torch.nn import functional

from docstrata.ragged.batch import Rows


def distinct(rows: Rows) -> Rows:
    """The same rows, over a table that holds only the entries in use."""
    if rows.index is None:
        return rows
    used, index = rows.index.unique(return_inverse=True)
    return Rows(rows.table.index_select(0, used), index)


def sum_rows(table: Tensor, index: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    """[len(offsets) - 1, width]: sums of runs of table[index], in one pass. Not differentiable."""
    return functional.embedding_bag(
        index, table.detach(), offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def invert(index: Tensor, n_entries: int) -> tuple[Tensor, Tensor]:
    """The index and offsets with which `sum_rows` is the backward pass of table[index]."""
    counts = torch.bincount(index, minlength=n_entries)
    return index.argsort(stable=True), functional.pad(counts.cumsum(0), (1, 0))


def entries_in_use(index: Tensor, n_entries: int) -> tuple[Tensor, Tensor]:
    """As index.unique(return_inverse=True), without sorting. An index outside the table is an error."""
    is_used = torch.zeros(n_entries, dtype=torch.bool).scatter_(0, index.long(), True)
    used = is_used.nonzero().flatten()
    places = used.new_empty(n_entries).scatter_(0, used, torch.arange(len(used)))
    return used, places.index_select(0, index)
