"""These layers read sequences that are laid end to end in one tensor."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from docstrata.ragged.indices import offsets_of, ranges


def take(rows: Tensor, indices: np.ndarray) -> Tensor:
    """Return rows[indices], with a quicker backward pass than indexing has."""
    flat = torch.as_tensor(indices.ravel(), device=rows.device)
    return rows.index_select(0, flat).unflatten(0, indices.shape)


def span_means(rows: Tensor, starts: np.ndarray, ends: np.ndarray) -> Tensor:
    """Average rows[start:end] for each pair. Running sums would leak rounding between documents."""
    counts = ends - starts
    members = torch.as_tensor(ranges(starts, counts), device=rows.device)
    offsets = torch.as_tensor(offsets_of(counts), device=rows.device)
    return functional.embedding_bag(members, rows, offsets, mode="mean")


class WindowedLSTM(nn.Module):
    """This BiLSTM reads each sequence in overlapping windows of one length.

    Equal lengths let torch use its fused kernel, whatever the mix of sequences, and a window's
    contents depend on its own sequence alone.
    """

    def __init__(self, input_width: int, hidden_width: int, window: int, context: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_width, hidden_width, bidirectional=True)
        self.window = window
        self.context = context

    def forward(self, inputs: Tensor, lengths: np.ndarray) -> Tensor:
        """Map [items, input_width] to [items, 2 * hidden_width], given each sequence's length."""
        n_windows = (lengths + self.window - 1) // self.window
        sequence = np.repeat(np.arange(len(lengths)), n_windows)
        steps = np.arange(-self.context, self.window + self.context)[:, None]
        position = ranges(np.zeros_like(lengths), n_windows) * self.window + steps  # [steps, windows]
        is_real = (position >= 0) & (position < lengths[sequence])
        item = np.where(is_real, position + offsets_of(lengths)[sequence], len(inputs))
        padded = functional.pad(inputs, (0, 0, 0, 1))  # a last row of zeros stands outside a sequence
        states, _ = self.lstm(take(padded, item))

        # Each item takes its state from the one window in which it is not context.
        is_central = is_real & (steps >= 0) & (steps < self.window)
        source = np.empty(len(inputs), dtype=np.int64)
        source[item[is_central]] = np.flatnonzero(is_central)
        return take(states.flatten(0, 1), source)
