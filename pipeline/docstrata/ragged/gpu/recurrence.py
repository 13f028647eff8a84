"""Bidirectional GRU and LSTM over ragged segments, in one launch per pass.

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

# A tensor core's smallest tile: the segments that share a program, and the fewest columns.
GROUP = 16
# Chosen from ptxas's register figures, not from timings: see docs/results.md.
# At 128, an LSTM's weights are 256 KB a direction, and a program has 227 KB of shared memory on sm_90.
WIDEST_RESIDENT = 64


def has_tf32(device: torch.device) -> bool:
    """From compute capability 8. The interpreter stands for such a GPU."""
    return device.type != "cuda" or torch.cuda.get_device_capability(device)[0] >= 8


def _is_resident(hidden: int, device: torch.device) -> bool:
    """Without TF32, a product is unrolled into scalar ones, and weights held on chip spill."""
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
        hidden, lstm = weights.shape[-1], len(weights) == 4
        resident = _is_resident(hidden, rows.device)
        projected = torch.addmm(input_biases.flatten(), rows, input_weights.flatten(0, 2).T)
        # A program runs until its longest segment ends, so similar lengths go together.
        order = offsets.diff().int().argsort(descending=True, stable=True)
        states, earlier_states = rows.new_empty(len(rows), 2 * hidden), rows.new_empty(len(rows), 2 * hidden)
        memories, slots = torch.empty_like(states) if lstm else states, rows.new_empty(len(rows), 8 * hidden)
        launch(
            resident_forward if resident else streamed_forward,
            (triton.cdiv(len(order), GROUP), 2),
            *(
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
            ),
            **_layout(hidden, lstm, resident),
        )
        ctx.save_for_backward(rows, input_weights, weights, order, offsets, earlier_states, memories, slots)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        rows, input_weights, weights, order, offsets, earlier_states, memories, slots = ctx.saved_tensors
        n_gates, hidden, n_groups = len(weights), weights.shape[-1], triton.cdiv(len(order), GROUP)
        resident, d_slots = _is_resident(hidden, rows.device), torch.empty_like(slots)
        scratch = slots.new_empty(n_groups, 8 * hidden) if resident else torch.empty_like(memories)
        launch(
            resident_backward if resident else streamed_backward,
            (n_groups, 2),
            *(d_states.contiguous(), weights, order, offsets, len(order), memories, slots, d_slots, scratch),
            **_layout(hidden, n_gates == 4, resident),
        )
        d_biases = (scratch if resident else d_slots).sum(0).view(4, 2, hidden)
        # One aligned product pairs each direction with both; the diagonal pairs it with itself.
        d_weights = (d_slots.T @ earlier_states).view(4, 2, hidden, 2, hidden).diagonal(dim1=1, dim2=3)
        d_projected = d_slots[:, : n_gates * 2 * hidden]
        return (
            d_projected @ input_weights.flatten(0, 2) if ctx.needs_input_grad[0] else None,
            (d_projected.T @ rows).view_as(input_weights),
            d_biases[:n_gates].clone(),  # clipping scales in place, so two gradients must not share memory
            _fed_by_state(d_weights.movedim(-1, 1), n_gates),
            _fed_by_state(d_biases, n_gates),
            None,
        )


def _fed_by_state(by_slot: Tensor, n_gates: int) -> Tensor:
    return by_slot if n_gates == 4 else torch.cat([by_slot[:2], by_slot[3:]])


def _by_gate(rnn: nn.GRU | nn.LSTM, name: str) -> Tensor:
    """[gates, 2 directions, hidden, ...]."""
    directions = (getattr(rnn, f"{name}_l0{suffix}") for suffix in ("", "_reverse"))
    return torch.stack([values.unflatten(0, (-1, rnn.hidden_size)) for values in directions], 1)


def recur(rnn: nn.GRU | nn.LSTM, inputs: Rows, segments: Segments) -> Tensor:
    parameters = (_by_gate(rnn, name) for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh"))
    return _Recurrence.apply(inputs.gather(), *parameters, segments.offsets)
