"""Reductions over segments that have no weights. An empty segment gives zeros."""

import torch
from torch import Tensor

from docstrata.ragged.batch import Segments


def segment_sum(rows: Tensor, segments: Segments) -> Tensor:
    return rows.new_zeros(len(segments), *rows.shape[1:]).index_add(0, segments.owners, rows)


def segment_mean(rows: Tensor, segments: Segments) -> Tensor:
    return segment_sum(rows, segments) / segments.lengths.clamp(min=1)[:, None]


def segment_max(rows: Tensor, segments: Segments) -> Tensor:
    lowest = rows.new_full((len(segments), rows.shape[1]), -torch.inf)
    largest = lowest.scatter_reduce(0, segments.owners[:, None].expand_as(rows), rows, "amax")
    return torch.where(segments.lengths[:, None] > 0, largest, 0)


def last_states(states: Tensor, segments: Segments) -> Tensor:
    """[rows, 2 * hidden] -> [segments, 2 * hidden]: where each direction of an RNN ended."""
    if not segments.n_rows:
        return segment_sum(states, segments)
    ends = torch.stack([2 * segments.offsets[1:] - 2, 2 * segments.offsets[:-1] + 1], 1)
    halves = states.reshape(2 * segments.n_rows, -1).index_select(0, ends.flatten() % (2 * segments.n_rows))
    return halves.view(len(segments), -1) * (segments.lengths[:, None] > 0)


def group_softmax(scores: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """[rows]: a softmax over the rows that share a value of `groups`."""
    peaks = scores.new_full((n_groups,), -torch.inf).scatter_reduce(0, groups, scores.detach(), "amax")
    weights = (scores - peaks.index_select(0, groups)).exp()
    return weights / weights.new_zeros(n_groups).index_add(0, groups, weights).index_select(0, groups)


def keep_largest(rows: Tensor, segments: Segments, k: int) -> Tensor:
    """k-max pooling in place: each column keeps its k largest values in a segment, and zeros the rest."""
    by_value = rows.detach().T.argsort(dim=1, descending=True, stable=True)
    by_segment = by_value.gather(1, segments.owners[by_value].argsort(dim=1, stable=True))
    kept = (segments.positions < k).expand_as(by_segment)
    return rows * torch.empty_like(by_segment, dtype=torch.bool).scatter_(1, by_segment, kept).T
