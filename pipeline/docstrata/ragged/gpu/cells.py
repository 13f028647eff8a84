"""Take one step of a GRU or an LSTM on a tile, [segments, columns], for both layouts of the recurrence.

Both cells keep four slots per row and direction, and one memory between steps:

            slots                                 memory
    GRU     reset, update, candidate, recall      the state
    LSTM    input, forget, candidate, output      the cell

A GRU's recall is W_hn h + b_hn, which its reset gate scales. So its input feeds slots 0, 1 and 2,
and its state feeds slots 0, 1 and 3.
"""

import triton
import triton.language as tl

from docstrata.ragged.gpu.activations import tanh


@triton.jit
def locate(
    order: tl.tensor, offsets: tl.tensor, n_segments: tl.tensor, group: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Return the first row and the length of this program's segments, [group, 1], and the row stride.

    Rows are 64-bit, so every address made from them is too.
    """
    ranks = tl.program_id(0) * group + tl.arange(0, group)
    direction = tl.program_id(1)
    segments = tl.load(order + ranks, ranks < n_segments, 0)
    starts = tl.load(offsets + segments).to(tl.int64)
    lengths = tl.where(ranks < n_segments, tl.load(offsets + segments + 1) - starts, 0)
    firsts = starts + direction * (lengths - 1)  # the backward direction starts at a segment's end
    return firsts[:, None], lengths.to(tl.int32)[:, None], 1 - 2 * direction


@triton.jit
def load_slots(
    pointers: tl.tensor, stride: tl.constexpr, mask: tl.tensor, four: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Load tiles that lie `stride` apart. If there are three, the fourth value is only a stand-in."""
    third = tl.load(pointers + 2 * stride, mask, 0.0)
    fourth = third
    if four:
        fourth = tl.load(pointers + 3 * stride, mask, 0.0)
    first = tl.load(pointers, mask, 0.0)
    second = tl.load(pointers + stride, mask, 0.0)
    return first, second, third, fourth


@triton.jit
def store_slots(
    pointers: tl.tensor,
    stride: tl.constexpr,
    mask: tl.tensor,
    first: tl.tensor,
    second: tl.tensor,
    third: tl.tensor,
    fourth: tl.tensor,
) -> None:
    """Store four tiles, `stride` apart."""
    tl.store(pointers, first, mask)
    tl.store(pointers + stride, second, mask)
    tl.store(pointers + 2 * stride, third, mask)
    tl.store(pointers + 3 * stride, fourth, mask)


@triton.jit
def advance(
    sum0: tl.tensor,
    sum1: tl.tensor,
    candidate_input: tl.tensor,
    recall: tl.tensor,
    sum3: tl.tensor,
    memory: tl.tensor,
    lstm: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """Return the four slots, the new memory and the state. A sum adds a gate's input and recurrent parts."""
    slot0 = 1 / (1 + tl.exp(-sum0))
    slot1 = 1 / (1 + tl.exp(-sum1))
    if lstm:
        candidate = tanh(candidate_input + recall)
        slot3 = 1 / (1 + tl.exp(-sum3))
        memory = slot1 * memory + slot0 * candidate
        state = slot3 * tanh(memory)
    else:
        candidate = tanh(candidate_input + slot0 * recall)
        slot3 = recall
        memory = candidate + slot1 * (memory - candidate)
        state = memory
    return slot0, slot1, candidate, slot3, memory, state


@triton.jit
def retreat(
    slot0: tl.tensor,
    slot1: tl.tensor,
    candidate: tl.tensor,
    slot3: tl.tensor,
    old_memory: tl.tensor,
    d_state: tl.tensor,
    d_memory: tl.tensor,
    lstm: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """Return the gradients of the four slots before their activations, and of the old memory."""
    if lstm:
        squashed = tanh(slot1 * old_memory + slot0 * candidate)
        d_memory += d_state * slot3 * (1 - squashed * squashed)
        d_candidate = d_memory * slot0 * (1 - candidate * candidate)
        d_slot0 = d_memory * candidate
        d_slot1 = d_memory * old_memory
        d_slot3 = d_state * squashed * slot3 * (1 - slot3)
    else:
        d_memory += d_state
        d_candidate = d_memory * (1 - slot1) * (1 - candidate * candidate)
        d_slot0 = d_candidate * slot3
        d_slot1 = d_memory * (old_memory - candidate)
        d_slot3 = d_candidate * slot0
    d_sum0 = d_slot0 * slot0 * (1 - slot0)
    d_sum1 = d_slot1 * slot1 * (1 - slot1)
    return d_sum0, d_sum1, d_candidate, d_slot3, d_memory * slot1


@triton.jit
def through_weights(
    d_state: tl.tensor,
    d0: tl.tensor,
    d1: tl.tensor,
    d2: tl.tensor,
    d3: tl.tensor,
    weight0: tl.tensor,
    weight1: tl.tensor,
    weight2: tl.tensor,
    weight3: tl.tensor,
    lstm: tl.constexpr,
) -> tl.tensor:
    """Return d_state, plus what a step's slots pass back to the state before it."""
    d_state = tl.dot(d0, weight0, d_state)
    d_state = tl.dot(d1, weight1, d_state)
    if lstm:
        d_state = tl.dot(d2, weight2, d_state)
        d_state = tl.dot(d3, weight3, d_state)
    else:
        d_state = tl.dot(d3, weight2, d_state)  # a GRU's third matrix feeds its fourth slot
    return d_state
