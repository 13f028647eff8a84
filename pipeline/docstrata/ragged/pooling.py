"""Reduce the rows of each segment, with no learned weights. An empty segment gives zeros."""

import torch
from torch import Tensor

from docstrata.ragged.batch import Segments


def segment_sum(rows: Tensor, segments: Segments) -> Tensor:
    """Add up the rows of each segment, which may have any shape."""
    return rows.new_zeros(len(segments), *rows.shape[1:]).index_add(0, segments.owners, rows)


def segment_mean(rows: Tensor, segments: Segments) -> Tensor:
    """Average [rows, width] to [segments, width]."""
    return segment_sum(rows, segments) / segments.lengths.clamp(min=1)[:, None]


def segment_max(rows: Tensor, segments: Segments) -> Tensor:
    """Return each column's largest value in each segment, [segments, width]."""
    lowest = rows.new_full((len(segments), rows.shape[1]), -torch.inf)
    largest = lowest.scatter_reduce(0, segments.owners[:, None].expand_as(rows), rows, "amax")
    return torch.where(segments.lengths[:, None] > 0, largest, 0)


def last_states(states: Tensor, segments: Segments) -> Tensor:
    """Return the state in which each direction of an RNN ended, [segments, 2 * hidden]."""
    if not segments.n_rows:
        return segment_sum(states, segments)
    halves = states.reshape(2 * segments.n_rows, -1)  # each row's forward state, then its backward one
    forward_ends = 2 * segments.offsets[1:] - 2
    backward_ends = 2 * segments.offsets[:-1] + 1
    ends = torch.stack([forward_ends, backward_ends], 1).flatten()
    # An empty segment may point outside. Whatever it reads is then set to zero.
    found = halves.index_select(0, ends % len(halves)).view(len(segments), -1)
    return found * (segments.lengths[:, None] > 0)


def group_softmax(scores: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """Take a softmax over the rows that share a value of `groups`."""
    peaks = scores.new_full((n_groups,), -torch.inf).scatter_reduce(0, groups, scores.detach(), "amax")
    weights = (scores - peaks.index_select(0, groups)).exp()
    sums = weights.new_zeros(n_groups).index_add(0, groups, weights)
    return weights / sums.index_select(0, groups)


def keep_largest(rows: Tensor, segments: Segments, k: int) -> Tensor:
    """Keep the k largest values of each column in each segment where they are, and set the rest to zero."""
    # Two stable sorts order each column's rows by segment, and within a segment by falling value.
    by_value = rows.detach().T.argsort(dim=1, descending=True, stable=True)
    by_segment = by_value.gather(1, segments.owners[by_value].argsort(dim=1, stable=True))
    is_leading = (segments.positions < k).expand_as(by_segment)
    is_kept = torch.empty_like(by_segment, dtype=torch.bool).scatter_(1, by_segment, is_leading)
    return rows * is_kept.T
