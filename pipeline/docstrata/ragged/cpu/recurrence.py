"""Bidirectional GRU and LSTM over ragged segments, with hand-written backward passes.

Every buffer is [2 * rows, width] in time-major order, so that step t is one contiguous block,
[2 directions, live segments, width]. Both directions then share a matrix product, and each
sigmoid or tanh runs over contiguous memory, which is what lets torch vectorise it.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.cpu.rows import distinct, invert, sum_rows
from docstrata.ragged.reference import both_directions

_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
_tanh_backward = torch.ops.aten.tanh_backward.grad_input


@dataclass(frozen=True)
class _Layout:
    sizes: list[int]
    slots: Tensor  # [2 * rows]: the time-major place of each (row, direction)
    order: Tensor  # its inverse
    sources: Tensor  # the (table entry, direction) that each time-major place reads
    n_sources: int

    def blocks(self, buffer: Tensor) -> tuple[Tensor, ...]:
        parts = buffer.split([2 * size for size in self.sizes])
        return tuple(part.view(2, -1, buffer.shape[1]) for part in parts)

    def read(self, table: Tensor) -> Tensor:
        return table.view(self.n_sources, -1).index_select(0, self.sources)

    def unread(self, *gradients: Tensor) -> list[Tensor]:
        if self.sources is self.order:  # each entry was read once
            return [self.to_rows(gradient) for gradient in gradients]
        index, offsets = invert(self.sources, self.n_sources)
        return [sum_rows(gradient, index, offsets).view(self.n_sources // 2, -1) for gradient in gradients]

    def to_rows(self, buffer: Tensor) -> Tensor:
        return buffer.index_select(0, self.slots).view(len(buffer) // 2, -1)

    def from_rows(self, rows: Tensor) -> Tensor:
        return rows.reshape(2 * len(rows), -1).index_select(0, self.order)


def _lay_out(inputs: Rows, segments: Segments) -> _Layout:
    steps, forward = segments.steps, segments.positions
    backward = segments.lengths[segments.owners] - 1 - forward
    second_halves = 2 * steps.starts + torch.tensor(steps.sizes)
    block_starts = torch.stack([2 * steps.starts[forward], second_halves[backward]], 1)
    slots = (block_starts + steps.ranks[:, None]).flatten()
    order = torch.empty_like(slots).scatter_(0, slots, torch.arange(len(slots)))
    sources = order if inputs.index is None else 2 * inputs.index[order >> 1] + (order & 1)
    return _Layout(steps.sizes, slots, order, sources, 2 * len(inputs.table))


def _project(table: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.linear(table, weight.flatten(0, 1), bias.flatten())


class _Gru(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, gate_inputs: Tensor, candidate_inputs: Tensor, weight: Tensor, bias: Tensor, layout: _Layout
    ) -> Tensor:
        hidden = weight.shape[2]
        to_gates, to_candidate = (part.mT.contiguous() for part in weight.split(2 * hidden, 1))
        gates, candidates = layout.read(gate_inputs), layout.read(candidate_inputs)
        recalled, states = torch.empty_like(candidates), torch.empty_like(candidates)
        ctx.blocks = list(zip(*map(layout.blocks, (gates, candidates, recalled, states)), strict=True))
        previous, bias = weight.new_zeros(2, layout.sizes[0], hidden), bias[:, None]
        for size, (gate, candidate, recall, state) in zip(layout.sizes, ctx.blocks, strict=True):
            previous = previous[:, :size]
            reset, update = gate.baddbmm_(previous, to_gates).sigmoid_().chunk(2, 2)
            torch.baddbmm(bias, previous, to_candidate, out=recall)
            candidate.addcmul_(reset, recall).tanh_()
            previous = torch.lerp(candidate, previous, update, out=state)
        ctx.layout = layout
        ctx.save_for_backward(weight)
        return layout.to_rows(states)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_rows: Tensor) -> tuple[Tensor | None, ...]:
        (weight,), layout = ctx.saved_tensors, ctx.layout
        hidden = weight.shape[2]
        from_gates, from_candidate = (part.contiguous() for part in weight.split(2 * hidden, 1))
        d_from_gates, d_from_candidate = torch.zeros_like(from_gates), torch.zeros_like(from_candidate)
        d_bias = weight.new_zeros(2, hidden)
        # Each block of d_states is turned, in place, into the gradient of that step's candidate.
        d_states = layout.from_rows(d_rows)
        d_gates = d_states.new_empty(len(d_states), 2 * hidden)
        d_state_blocks, d_gate_blocks = layout.blocks(d_states), layout.blocks(d_gates)
        for step in range(len(layout.sizes) - 1, -1, -1):
            (gate, candidate, recall, state), size = ctx.blocks[step], layout.sizes[step]
            d_state, d_gate = d_state_blocks[step], d_gate_blocks[step]
            (reset, update), (d_reset, d_update) = gate.chunk(2, 2), d_gate.chunk(2, 2)
            d_previous = d_state * update
            d_state.sub_(d_previous)
            # state - candidate = update * (previous - candidate)
            torch.mul(state - candidate, d_state, out=d_update)
            _tanh_backward(d_state, candidate, grad_input=d_state)
            d_recall = d_state * reset
            through_reset = d_recall * recall
            torch.addcmul(through_reset, through_reset, reset, value=-1, out=d_reset)
            d_bias += d_recall.sum(1)
            if step:
                previous = ctx.blocks[step - 1][3][:, :size]
                d_from_gates.baddbmm_(d_gate.mT, previous)
                d_from_candidate.baddbmm_(d_recall.mT, previous)
                d_previous.baddbmm_(d_gate, from_gates).baddbmm_(d_recall, from_candidate)
                d_state_blocks[step - 1][:, :size].add_(d_previous)
        return *layout.unread(d_gates, d_states), torch.cat([d_from_gates, d_from_candidate], 1), d_bias, None


class _Lstm(torch.autograd.Function):
    """Gates are (input, forget, output); the candidate has its own buffer."""

    @staticmethod
    def forward(
        ctx: Any, gate_inputs: Tensor, candidate_inputs: Tensor, weight: Tensor, layout: _Layout
    ) -> Tensor:
        hidden = weight.shape[2]
        to_gates, to_candidate = (part.mT.contiguous() for part in weight.split(3 * hidden, 1))
        gates, candidates = layout.read(gate_inputs), layout.read(candidate_inputs)
        cells, squashed, states = (torch.empty_like(candidates) for _ in range(3))
        ctx.blocks = list(zip(*map(layout.blocks, (gates, candidates, cells, squashed, states)), strict=True))
        for step, (gate, candidate, cell, squash, state) in enumerate(ctx.blocks):
            if step:
                last_cell, _, previous = (block[:, : cell.shape[1]] for block in ctx.blocks[step - 1][2:])
                gate.baddbmm_(previous, to_gates)
                candidate.baddbmm_(previous, to_candidate)
            admit, forget, output = gate.sigmoid_().chunk(3, 2)
            torch.mul(admit, candidate.tanh_(), out=cell)
            if step:
                cell.addcmul_(forget, last_cell)
            torch.mul(output, torch.tanh(cell, out=squash), out=state)
        ctx.layout = layout
        ctx.save_for_backward(weight)
        return layout.to_rows(states)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_rows: Tensor) -> tuple[Tensor | None, ...]:
        (weight,), layout = ctx.saved_tensors, ctx.layout
        hidden = weight.shape[2]
        from_gates, from_candidate = (part.contiguous() for part in weight.split(3 * hidden, 1))
        d_from_gates, d_from_candidate = torch.zeros_like(from_gates), torch.zeros_like(from_candidate)
        # Each block of d_states becomes, in place, the gradient of the cell and then of the candidate.
        d_states = layout.from_rows(d_rows)
        d_gates = d_states.new_empty(len(d_states), 3 * hidden)
        d_state_blocks, d_gate_blocks = layout.blocks(d_states), layout.blocks(d_gates)
        d_later_cell = weight.new_zeros(2, 0, hidden)
        for step in range(len(layout.sizes) - 1, -1, -1):
            (gate, candidate, _, squash, _), size = ctx.blocks[step], layout.sizes[step]
            d_state, d_gate = d_state_blocks[step], d_gate_blocks[step]
            (admit, forget, output), (d_admit, d_forget, d_output) = gate.chunk(3, 2), d_gate.chunk(3, 2)
            torch.mul(d_state, squash, out=d_output)
            d_cell = _tanh_backward(d_state.mul_(output), squash, grad_input=d_state)
            d_cell[:, : d_later_cell.shape[1]].add_(d_later_cell)
            torch.mul(d_cell, candidate, out=d_admit)
            if step:
                last_cell, _, previous = (block[:, :size] for block in ctx.blocks[step - 1][2:])
                torch.mul(d_cell, last_cell, out=d_forget)
                d_later_cell = d_cell * forget
            else:
                d_forget.zero_()
            _sigmoid_backward(d_gate, gate, grad_input=d_gate)
            d_candidate = _tanh_backward(d_cell.mul_(admit), candidate, grad_input=d_cell)
            if step:
                d_from_gates.baddbmm_(d_gate.mT, previous)
                d_from_candidate.baddbmm_(d_candidate.mT, previous)
                d_previous = torch.bmm(d_gate, from_gates).baddbmm_(d_candidate, from_candidate)
                d_state_blocks[step - 1][:, :size].add_(d_previous)
        return *layout.unread(d_gates, d_states), torch.cat([d_from_gates, d_from_candidate], 1), None


def recur(rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
    inputs, hidden = distinct(inputs), rnn.hidden_size
    layout = _lay_out(inputs, segments)
    to_input, to_state, input_bias, state_bias = (
        both_directions(rnn, name) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    if isinstance(rnn, nn.GRU):
        gate_bias, recall_bias = state_bias.split(2 * hidden, 1)
        gates = _project(inputs.table, to_input[:, : 2 * hidden], input_bias[:, : 2 * hidden] + gate_bias)
        candidates = _project(inputs.table, to_input[:, 2 * hidden :], input_bias[:, 2 * hidden :])
        return _Gru.apply(gates, candidates, to_state, recall_bias, layout)

    def candidate_last(weights: Tensor) -> Tensor:
        admit, forget, candidate, output = weights.chunk(4, 1)
        return torch.cat([admit, forget, output, candidate], 1)

    to_input, to_state, bias = map(candidate_last, (to_input, to_state, input_bias + state_bias))
    gates = _project(inputs.table, to_input[:, : 3 * hidden], bias[:, : 3 * hidden])
    candidates = _project(inputs.table, to_input[:, 3 * hidden :], bias[:, 3 * hidden :])
    return _Lstm.apply(gates, candidates, to_state, layout)
