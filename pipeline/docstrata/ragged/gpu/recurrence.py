"""Run a bidirectional GRU or LSTM over ragged segments, in one launch for each pass.

The buffers have these shapes:

    projected                           [rows, gates, 2 directions, hidden]
    weights                             [gates, 2, hidden out, hidden in]
    biases                              [gates, 2, hidden]
    states, earlier_states, memories    [rows, 2, hidden]
    slots                               [rows, 4, 2, hidden]; see `cells`

Every row belongs to a segment, so the kernels write all of each buffer and none is zeroed first.
"""

from typing import Any

import torch
import triton
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from docstrata.ragged.batch import Rows, Segments
from docstrata.ragged.gpu.launch import launch
from docstrata.ragged.gpu.resident import resident_backward, resident_forward
from docstrata.ragged.gpu.streamed import streamed_backward, streamed_forward

# This is a tensor core's smallest tile: the segments that share a program, and the fewest columns.
GROUP = 16
# This comes from ptxas's figures, which tests/ragged/gpu/registers.py prints, and not from timings.
# At 128, an LSTM's weights are 256 KB a direction, and a program has 227 KB of shared memory on sm_90.
WIDEST_RESIDENT = 64


def has_tf32(device: torch.device) -> bool:
    """Tell whether the compute capability is 8 or more. The interpreter stands for such a GPU."""
    return device.type != "cuda" or torch.cuda.get_device_capability(device)[0] >= 8


def _is_resident(hidden: int, device: torch.device) -> bool:
    """Tell whether the weights can stay on chip. Without TF32, products are unrolled and they spill."""
    return hidden <= WIDEST_RESIDENT and has_tf32(device)


def _layout(hidden: int, lstm: bool, resident: bool) -> dict[str, int]:
    common = {"hidden": hidden, "lstm": lstm, "group": GROUP}
    if not resident:
        return common | {"tile": 64, "depth": 32, "num_warps": 8, "num_stages": 2}
    tile = max(GROUP, triton.next_power_of_2(hidden))
    return common | {"tile": tile, "num_warps": tile // 8, "num_stages": 1}


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        rows: Tensor,
        input_weights: Tensor,
        input_biases: Tensor,
        weights: Tensor,
        biases: Tensor,
        offsets: Tensor,
    ) -> Tensor:
        hidden = weights.shape[-1]
        lstm = len(weights) == 4
        resident = _is_resident(hidden, rows.device)
        projected = torch.addmm(input_biases.flatten(), rows, input_weights.flatten(0, 2).T)
        # A program runs until its longest segment ends, so similar lengths go together.
        order = offsets.diff().int().argsort(descending=True, stable=True)
        states = rows.new_empty(len(rows), 2 * hidden)
        earlier_states = torch.empty_like(states)
        memories = torch.empty_like(states) if lstm else states  # a GRU's memory is its state
        slots = rows.new_empty(len(rows), 8 * hidden)
        launch(
            resident_forward if resident else streamed_forward,
            (triton.cdiv(len(order), GROUP), 2),
            projected,
            weights,
            biases,
            order,
            offsets,
            len(order),
            states,
            earlier_states,
            memories,
            slots,
            **_layout(hidden, lstm, resident),
        )
        ctx.save_for_backward(rows, input_weights, weights, order, offsets, earlier_states, memories, slots)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        rows, input_weights, weights, order, offsets, earlier_states, memories, slots = ctx.saved_tensors
        n_gates = len(weights)
        hidden = weights.shape[-1]
        n_groups = triton.cdiv(len(order), GROUP)
        resident = _is_resident(hidden, rows.device)
        d_slots = torch.empty_like(slots)
        if resident:
            kernel = resident_backward
            scratch = slots.new_empty(n_groups, 8 * hidden)  # each group's sum of d_slots
            bias_terms = scratch
        else:
            kernel = streamed_backward
            scratch = torch.empty_like(memories)  # the memories' gradients
            bias_terms = d_slots
        launch(
            kernel,
            (n_groups, 2),
            d_states.contiguous(),
            weights,
            order,
            offsets,
            len(order),
            memories,
            slots,
            d_slots,
            scratch,
            **_layout(hidden, n_gates == 4, resident),
        )

        d_biases = bias_terms.sum(0).view(4, 2, hidden)
        # One aligned product pairs each direction with both; the diagonal pairs it with itself.
        d_weights = (d_slots.T @ earlier_states).view(4, 2, hidden, 2, hidden).diagonal(dim1=1, dim2=3)
        d_projected = d_slots[:, : n_gates * 2 * hidden]
        d_rows = None
        if ctx.needs_input_grad[0]:
            d_rows = d_projected @ input_weights.flatten(0, 2)
        d_input_weights = (d_projected.T @ rows).view_as(input_weights)
        # Clipping scales in place, so two gradients must not share memory.
        d_input_biases = d_biases[:n_gates].clone()
        d_state_weights = _fed_by_state(d_weights.movedim(-1, 1), n_gates)
        d_state_biases = _fed_by_state(d_biases, n_gates)
        return d_rows, d_input_weights, d_input_biases, d_state_weights, d_state_biases, None


def _fed_by_state(by_slot: Tensor, n_gates: int) -> Tensor:
    """Keep the slots that the state feeds. It does not feed a GRU's slot 2."""
    if n_gates == 4:
        return by_slot
    return torch.cat([by_slot[:2], by_slot[3:]])


def _by_gate(rnn: nn.GRU | nn.LSTM, name: str) -> Tensor:
    """Arrange one of the RNN's parameters as [gates, 2 directions, hidden, ...]."""
    directions = [getattr(rnn, f"{name}_l0"), getattr(rnn, f"{name}_l0_reverse")]
    return torch.stack([values.unflatten(0, (-1, rnn.hidden_size)) for values in directions], 1)


def recur(rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
    """Compute `ReferenceBackend.recur` for at least one row of float32."""
    parameters = [_by_gate(rnn, name) for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")]
    return _Recurrence.apply(inputs.gather(), *parameters, segments.offsets)
