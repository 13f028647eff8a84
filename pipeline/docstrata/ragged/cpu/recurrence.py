"""A bidirectional GRU or LSTM over ragged segments. Each distinct word is projected only once."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu import cells
from docstrata.ragged.cpu.cells import GROUP
from docstrata.ragged.cpu.products import add_products, linear_gradients, padded, product
from docstrata.ragged.cpu.rows import add_rows, entries_in_use
from docstrata.ragged.cpu.tally import count_products
from docstrata.ragged.cpu.threads import part_count
from docstrata.ragged.reference import both_directions

# Room for a group's indices in whole cache lines, so that no two threads write to one.
_INDEX_ROW = 16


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
        lstm, work = n_sums == 4 * hidden, n_rows * state_weights.numel()
        if index is None:
            used, index, inputs = None, torch.arange(n_rows), table.expand(2, -1, -1)
            projection, work = padded(input_weights.mT), work + n_rows * input_weights.numel()
        else:
            used, index = entries_in_use(index, len(table))
            inputs = _by_direction(
                product(table, input_weights.flatten(0, 1).T, input_biases.flatten(), used)
            )
            projection = table.new_empty(2, 0, 0)
        longest_first = segments.lengths.argsort(descending=True, stable=True)
        states = table.new_empty(n_rows, 2 * hidden)
        gates = table.new_empty(2, n_rows if for_backward else 0, n_sums + hidden)
        n_parts = part_count(count_products(work))
        cells.forward(
            *(n_parts, lstm, longest_first, segments.offsets, inputs, index),
            *(projection, input_biases[:, None].expand(-1, GROUP, -1)),
            *(padded(state_weights.mT), state_biases[:, None].expand(-1, GROUP, -1)),
            *(_by_direction(states), gates),
            *(table.new_empty(2 * n_parts, GROUP, width) for width in (hidden, n_sums)),
            *(index.new_empty(2 * n_parts, _INDEX_ROW), torch.arange(GROUP)),
        )
        ctx.layout = lstm, longest_first, segments.offsets
        ctx.save_for_backward(table, input_weights, state_weights, states, gates, used, index)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        table, input_weights, state_weights, states, gates, used, index = ctx.saved_tensors
        (_, n_sums, hidden), n_rows = state_weights.shape, len(states)
        # A GRU's gradients for the state's weights start with the recall, which torch puts last.
        shift = 4 * hidden - n_sums
        d_gates, earlier_rows = table.new_empty(2, n_rows, 4 * hidden), index.new_empty(2, n_rows)
        n_parts, states = part_count(count_products(n_rows * state_weights.numel())), _by_direction(states)
        cells.backward(
            *(n_parts, *ctx.layout, padded(state_weights.roll(shift, 1)), states, gates),
            *(_by_direction(d_states.contiguous()), d_gates, earlier_rows),
            table.new_empty(2 * n_parts, GROUP, hidden),
            *(index.new_empty(n_parts, _INDEX_ROW), torch.arange(GROUP)),
        )
        d_inputs, d_table = d_gates[..., shift:], None
        if used is not None:
            d_inputs = table.new_zeros(2, len(used), n_sums)
            for sums, rows in zip(d_inputs, d_gates[..., shift:], strict=True):
                add_rows(sums, index, rows)
        if ctx.needs_input_grad[0]:
            d_table = table.new_zeros(table.shape)
            for d_input, weight in zip(d_inputs, input_weights, strict=True):
                add_products(d_table, d_input, weight, targets=used)
        of_input = (linear_gradients(table, each, used) for each in d_inputs)
        of_state = map(linear_gradients, states, d_gates[..., :n_sums], earlier_rows)
        return (
            d_table,
            *map(torch.stack, zip(*of_input, strict=True)),
            *(torch.stack(pair).roll(-shift, 1) for pair in zip(*of_state, strict=True)),
            *(None, None, None),
        )


def _by_direction(rows: Tensor) -> Tensor:
    """[rows, 2 * width] as [2, rows, width]."""
    return rows.view(len(rows), 2, -1).transpose(0, 1)
