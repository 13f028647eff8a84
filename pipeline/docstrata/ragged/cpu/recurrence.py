"""A bidirectional GRU or LSTM over ragged segments. Each distinct word is projected only once."""

from typing import Any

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
from docstrata.ragged.indices import boundaries
from docstrata.ragged.reference import both_directions


def recur(rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
    weights = [both_directions(rnn, name) for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")]
    return _Recurrence.apply(inputs.table, *weights, inputs.index, segments, torch.is_grad_enabled())


class _Recurrence(torch.autograd.Function):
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
        (_, n_sums, hidden), n_rows = state_weights.shape, segments.n_rows
        work = n_rows * state_weights.numel()
        if index is None:
            used, index, inputs = None, torch.arange(n_rows), table.expand(2, -1, -1)
            projection, work = padded(input_weights.mT), work + n_rows * input_weights.numel()
        else:
            used, index = entries_in_use(index, len(table))
            projected = product(table, input_weights.flatten(0, 1).T, input_biases.flatten(), used)
            inputs, projection = _by_direction(projected), table.new_empty(2, 0, 0)
        ctx.layout = n_sums == 4 * hidden, *_group(segments)
        states = table.new_empty(n_rows, 2 * hidden)
        gates = table.new_empty(2, n_rows if for_backward else 0, n_sums + hidden)
        n_parts, n_workers = _share_out(work)
        cells.forward(
            n_parts,
            *(*ctx.layout, inputs, index),
            *(projection, input_biases[:, None].expand(-1, GROUP, -1)),
            *(padded(state_weights.mT), state_biases[:, None].expand(-1, GROUP, -1)),
            *(_by_direction(states), gates),
            *(aligned_zeros(2 * n_workers, GROUP, width) for width in (hidden, n_sums)),
            *(index.new_empty(n_workers, 2 * GROUP), np.arange(GROUP)),
        )
        ctx.save_for_backward(table, input_weights, state_weights, states, gates, used, index)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        table, input_weights, state_weights, states, gates, used, index = ctx.saved_tensors
        (_, n_sums, hidden), n_rows, width = state_weights.shape, len(states), table.shape[1]
        by_row, needs_table = used is None, ctx.needs_input_grad[0]
        work = 2 * state_weights.numel() + by_row * (1 + needs_table) * input_weights.numel()
        n_parts, n_workers = _share_out(n_rows * work)
        d_inputs = table.new_empty(2 if by_row and needs_table else 0, n_rows, width)
        # A bias is the weight of one more input, which is always 1.
        input_sums = aligned_zeros(n_workers, width + 1 if by_row else len(used), n_sums)
        state_sums = aligned_zeros(n_workers, hidden + 1, n_sums)
        # A GRU's gradients for the state's weights start with the recall, which torch puts last.
        shift = 4 * hidden - n_sums
        cells.backward(
            *(n_parts, *ctx.layout, table, index[:0] if by_row else index),
            *(padded(input_weights), padded(state_weights.roll(shift, 1))),
            *(_by_direction(states), gates, _by_direction(d_states.contiguous())),
            *(d_inputs, input_sums, state_sums),
            *(table.new_ones(n_workers, BLOCK_ROWS, padded_width(each + 1)) for each in (width, hidden)),
            aligned_zeros(n_workers, BLOCK_ROWS, 4 * hidden + LANES),
            *(aligned_zeros(2 * n_workers, GROUP, hidden), index.new_empty(n_workers, BLOCK_ROWS)),
            *(table.new_zeros(width).expand(n_rows, -1), np.arange(1 + max(BLOCK_ROWS, width, hidden))),
        )
        input_sums, state_sums = _add_workers(input_sums), _add_workers(state_sums).roll(-shift, 2)
        of_state, d_table = (state_sums[:, :-1].mT, state_sums[:, -1]), None
        if by_row:
            d_table = d_inputs[0].add_(d_inputs[1]) if needs_table else None
            return d_table, input_sums[:, :-1].mT, input_sums[:, -1], *of_state, None, None, None
        if needs_table:
            d_table = table.new_zeros(table.shape)
            for d_projected, weight in zip(input_sums, input_weights, strict=True):
                add_products(d_table, d_projected, weight, targets=used)
        of_input = zip(*(linear_gradients(table, each, used) for each in input_sums), strict=True)
        return d_table, *map(torch.stack, of_input), *of_state, None, None, None


def _group(segments: Segments) -> tuple[np.ndarray, ...]:
    """The segments that have rows, longest first; all the offsets; and the rows before each group."""
    offsets = segments.offsets.numpy()
    lengths = np.diff(offsets)
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    return order, offsets, np.append(boundaries(lengths[order])[:-1:GROUP], segments.n_rows)


def _share_out(multiply_adds: int) -> tuple[int, int]:
    """The numbers of parts and of workers. Each direction has as many workers as the other."""
    n_parts = part_count(count_products(multiply_adds))
    return n_parts, n_parts if n_parts % 2 == 0 else 2 * n_parts


def _add_workers(sums: Tensor) -> Tensor:
    return sums if len(sums) == 2 else sums.unflatten(0, (-1, 2)).sum(0)


def _by_direction(rows: Tensor) -> Tensor:
    """[rows, 2 * width] as [2, rows, width]."""
    return rows.view(len(rows), 2, -1).transpose(0, 1)
