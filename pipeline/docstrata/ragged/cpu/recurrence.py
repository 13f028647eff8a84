"""Run a bidirectional GRU or LSTM over ragged segments. Each distinct word is projected only once."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu import cells
from docstrata.ragged.cpu.cells import GROUP
from docstrata.ragged.cpu.products import (
    BLOCK_ROWS,
    add_products,
    aligned_zeros,
    linear_gradients,
    padded,
    padded_width,
    product,
)
from docstrata.ragged.cpu.rows import entries_in_use
from docstrata.ragged.cpu.simd import LANES
from docstrata.ragged.cpu.tally import count_products
from docstrata.ragged.cpu.threads import part_count
from docstrata.ragged.indices import offsets_of
from docstrata.ragged.reference import both_directions


class _Layout(NamedTuple):
    """Both kernels in `cells` take these arguments first."""

    lstm: bool
    longest_first: np.ndarray  # the segments that have rows
    offsets: np.ndarray  # of all the segments
    group_starts: np.ndarray  # [groups + 1]: how many rows the groups before each one have

    @classmethod
    def of(cls, segments: Segments, lstm: bool) -> "_Layout":
        offsets = segments.offsets.numpy()
        lengths = np.diff(offsets)
        longest_first = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        group_starts = np.append(offsets_of(lengths[longest_first])[::GROUP], segments.n_rows)
        return cls(lstm, longest_first, offsets, group_starts)


def recur(rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
    """Compute `ReferenceBackend.recur`. The gates are kept only if a backward pass can follow."""
    weights = [both_directions(rnn, name) for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")]
    return _Recurrence.apply(inputs.table, *weights, inputs.index, segments, torch.is_grad_enabled())


class _Recurrence(torch.autograd.Function):
    """With an index, the entries in use are projected beforehand. Without one, the kernels project rows."""

    @staticmethod
    def forward(
        ctx: Any,
        table: Tensor,
        input_weights: Tensor,
        input_biases: Tensor,
        state_weights: Tensor,
        state_biases: Tensor,
        index: Tensor | None,
        segments: Segments,
        for_backward: bool,
    ) -> Tensor:
        _, n_sums, hidden = state_weights.shape  # a GRU has three sums for each hidden value, an LSTM four
        n_rows = segments.n_rows
        work = n_rows * state_weights.numel()
        if index is None:
            used = None
            index = torch.arange(n_rows)
            inputs = table.expand(2, -1, -1)
            projection = padded(input_weights.mT)
            work += n_rows * input_weights.numel()
        else:
            used, index = entries_in_use(index, len(table))
            projected = product(table, input_weights.flatten(0, 1).T, input_biases.flatten(), used)
            inputs = _by_direction(projected)
            projection = table.new_empty(2, 0, 0)

        ctx.layout = _Layout.of(segments, lstm=n_sums == 4 * hidden)
        states = table.new_empty(n_rows, 2 * hidden)
        gates = table.new_empty(2, n_rows if for_backward else 0, n_sums + hidden)
        n_parts, n_workers = _share_out(work)
        cells.forward(
            n_parts,
            *ctx.layout,
            inputs=inputs,
            index=index,
            input_weights=projection,
            input_biases=input_biases[:, None].expand(-1, GROUP, -1),
            state_weights=padded(state_weights.mT),
            state_biases=state_biases[:, None].expand(-1, GROUP, -1),
            slopes=_slopes(ctx.layout.lstm, hidden),
            states=_by_direction(states),
            gates=gates,
            carried=aligned_zeros(2 * n_workers, GROUP, hidden),
            sums=aligned_zeros(2 * n_workers, GROUP, n_sums),
            row_lists=index.new_empty(n_workers, 3 * GROUP),
            slots=np.arange(GROUP),
        )
        ctx.save_for_backward(table, input_weights, state_weights, states, gates, used, index)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        table, input_weights, state_weights, states, gates, used, index = ctx.saved_tensors
        _, n_sums, hidden = state_weights.shape
        n_rows = len(states)
        width = table.shape[1]
        needs_table = ctx.needs_input_grad[0]

        work_per_row = 2 * state_weights.numel()
        d_inputs = table.new_empty(0, n_rows, width)
        if used is None:
            index = index[:0]
            n_input_rows = width + 1  # a bias is the weight of one more input, which is always 1
            work_per_row += input_weights.numel()
            if needs_table:
                work_per_row += input_weights.numel()
                d_inputs = table.new_empty(2, n_rows, width)
        else:
            n_input_rows = len(used)
        n_parts, n_workers = _share_out(n_rows * work_per_row)
        input_sums = aligned_zeros(n_workers, n_input_rows, n_sums)
        state_sums = aligned_zeros(n_workers, hidden + 1, n_sums)
        # A GRU's gradients for the state's weights start with the recall, which torch puts last.
        shift = 4 * hidden - n_sums
        cells.backward(
            n_parts,
            *ctx.layout,
            inputs=table,
            index=index,
            input_weights=padded(input_weights),
            state_weights=padded(state_weights.roll(shift, 1)),
            states=_by_direction(states),
            gates=gates,
            d_states=_by_direction(d_states.contiguous()),
            d_inputs=d_inputs,
            input_sums=input_sums,
            state_sums=state_sums,
            input_blocks=table.new_ones(n_workers, BLOCK_ROWS, padded_width(width + 1)),
            state_blocks=table.new_ones(n_workers, BLOCK_ROWS, padded_width(hidden + 1)),
            gate_blocks=aligned_zeros(n_workers, BLOCK_ROWS, 4 * hidden + LANES),
            carried=aligned_zeros(2 * n_workers, GROUP, hidden),
            row_lists=index.new_empty(n_workers, BLOCK_ROWS),
            zeros=table.new_zeros(width).expand(n_rows, -1),
            counting=np.arange(1 + max(BLOCK_ROWS, width, hidden)),
        )

        input_sums = _add_workers(input_sums)
        d_state_weights, d_state_biases = _weights_and_biases(_add_workers(state_sums).roll(-shift, 2))
        d_table = None
        if used is None:
            d_input_weights, d_input_biases = _weights_and_biases(input_sums)
            if needs_table:
                d_table = d_inputs[0].add_(d_inputs[1])
        else:
            d_input_weights, d_input_biases = _projection_gradients(table, used, input_sums)
            if needs_table:
                d_table = table.new_zeros(table.shape)
                for d_projected, weights in zip(input_sums, input_weights, strict=True):
                    add_products(d_table, d_projected, weights, targets=used)
        return d_table, d_input_weights, d_input_biases, d_state_weights, d_state_biases, None, None, None


def _slopes(lstm: bool, hidden: int) -> np.ndarray:
    """Return each column's slope, as `cells.forward` uses it: 1 / 2 gives a sigmoid, and 1 gives tanh."""
    by_gate = [0.5, 0.5, 1, 0.5] if lstm else [0.5, 0.5]
    return np.array([by_gate], np.float32).repeat(hidden, 1)


def _share_out(multiply_adds: int) -> tuple[int, int]:
    """Return the numbers of parts and of workers. Each direction has as many workers as the other."""
    n_parts = part_count(count_products(multiply_adds))
    n_workers = n_parts if n_parts % 2 == 0 else 2 * n_parts
    return n_parts, n_workers


def _add_workers(sums: Tensor) -> Tensor:
    """Add up the sums of each direction's workers."""
    if len(sums) == 2:
        return sums
    return sums.unflatten(0, (-1, 2)).sum(0)


def _weights_and_biases(sums: Tensor) -> tuple[Tensor, Tensor]:
    """Split [2, inputs + 1, outputs] into torch's weights, [2, outputs, inputs], and biases."""
    return sums[:, :-1].mT, sums[:, -1]


def _projection_gradients(table: Tensor, used: Tensor, d_projected: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gradients of both directions' input weights and biases, from those of the projections."""
    forward_weights, forward_biases = linear_gradients(table, d_projected[0], used)
    backward_weights, backward_biases = linear_gradients(table, d_projected[1], used)
    return torch.stack([forward_weights, backward_weights]), torch.stack([forward_biases, backward_biases])


def _by_direction(rows: Tensor) -> Tensor:
    """View [rows, 2 * width] as [2, rows, width]."""
    return rows.view(len(rows), 2, -1).transpose(0, 1)
