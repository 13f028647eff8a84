"""Run the recurrence of a wide layer, whose weights do not fit on chip and are read in tiles at each step.

A program owns `group` segments and one direction. It computes `tile` columns at a time, from products
`depth` deep. A step reads from memory what the step before it stored, and other threads stored most
of that, so each step ends at a barrier. `recurrence` gives the buffers' shapes.
"""

import triton
import triton.language as tl

from docstrata.ragged.gpu.cells import advance, load_slots, locate, retreat, store_slots, through_weights


@triton.jit(do_not_specialize=["n_segments"])
def streamed_forward(
    projected: tl.tensor,
    weights: tl.tensor,
    biases: tl.tensor,
    order: tl.tensor,
    offsets: tl.tensor,
    n_segments: tl.tensor,
    states: tl.tensor,
    earlier_states: tl.tensor,
    memories: tl.tensor,
    slots: tl.tensor,
    hidden: tl.constexpr,
    lstm: tl.constexpr,
    group: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Fill each row's state, the state before it, its slots and, for an LSTM, its memory."""
    firsts, lengths, stride = locate(order, offsets, n_segments, group)
    rows = firsts
    half = tl.program_id(1) * hidden
    input_width: tl.constexpr = (8 if lstm else 6) * hidden
    step = 0
    n_steps = tl.max(lengths)

    while step < n_steps:
        continues = (rows != firsts) & (step < lengths)
        before = (rows - stride) * (2 * hidden) + half
        for first_column in range(0, hidden, tile):
            across = first_column + tl.arange(0, tile)[None, :]
            columns = half + across
            inside = across < hidden
            live = inside & (step < lengths)
            indices = rows * (2 * hidden) + columns
            bias0, bias1, bias2, bias3 = load_slots(biases + columns, 2 * hidden, inside, lstm)
            input0, input1, input2, input3 = load_slots(
                projected + rows * input_width + columns, 2 * hidden, live, lstm
            )
            sum0 = input0 + bias0
            sum1 = input1 + bias1
            sum3 = input3 + bias3
            recall = tl.broadcast_to(bias2, (group, tile))

            for first_term in range(0, hidden, depth):
                terms = first_term + tl.arange(0, depth)
                part = tl.load(states + before + terms[None, :], continues & (terms[None, :] < hidden), 0.0)
                weight0, weight1, weight2, weight3 = load_slots(
                    weights + columns * hidden + terms[:, None],
                    2 * hidden * hidden,
                    inside & (terms[:, None] < hidden),
                    lstm,
                )
                sum0 = tl.dot(part, weight0, sum0)
                sum1 = tl.dot(part, weight1, sum1)
                recall = tl.dot(part, weight2, recall)
                if lstm:
                    sum3 = tl.dot(part, weight3, sum3)

            memory = tl.load(states + before + across, continues & inside, 0.0)
            tl.store(earlier_states + indices, memory, live)
            if lstm:
                memory = tl.load(memories + before + across, continues & inside, 0.0)
            slot0, slot1, slot2, slot3, memory, state = advance(
                sum0, sum1, input2, recall, sum3, memory, lstm
            )
            store_slots(slots + rows * (8 * hidden) + columns, 2 * hidden, live, slot0, slot1, slot2, slot3)
            tl.store(states + indices, state, live)
            if lstm:
                tl.store(memories + indices, memory, live)
        tl.debug_barrier()
        rows += stride
        step += 1


@triton.jit(do_not_specialize=["n_segments"])
def streamed_backward(
    d_states: tl.tensor,
    weights: tl.tensor,
    order: tl.tensor,
    offsets: tl.tensor,
    n_segments: tl.tensor,
    memories: tl.tensor,
    slots: tl.tensor,
    d_slots: tl.tensor,
    d_memories: tl.tensor,
    hidden: tl.constexpr,
    lstm: tl.constexpr,
    group: tl.constexpr,
    tile: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Fill `d_slots`. `d_memories` is scratch, for what each row passes back to the memory before it."""
    firsts, lengths, stride = locate(order, offsets, n_segments, group)
    half = tl.program_id(1) * hidden
    step = tl.max(lengths) - 1
    rows = firsts + step * stride

    while step >= 0:
        has_later = step + 1 < lengths
        later_slots = d_slots + (rows + stride) * (8 * hidden) + half
        for first_column in range(0, hidden, tile):
            across = first_column + tl.arange(0, tile)[None, :]
            columns = half + across
            inside = across < hidden
            live = inside & (step < lengths)
            indices = rows * (2 * hidden) + columns
            d_state = tl.load(d_states + indices, live, 0.0)

            for first_term in range(0, hidden, depth):
                terms = first_term + tl.arange(0, depth)
                later0, later1, later2, later3 = load_slots(
                    later_slots + terms[None, :], 2 * hidden, has_later & (terms[None, :] < hidden), True
                )
                weight0, weight1, weight2, weight3 = load_slots(
                    weights + (half + terms[:, None]) * hidden + across,
                    2 * hidden * hidden,
                    inside & (terms[:, None] < hidden),
                    lstm,
                )
                d_state = through_weights(
                    d_state, later0, later1, later2, later3, weight0, weight1, weight2, weight3, lstm
                )

            slot0, slot1, slot2, slot3 = load_slots(
                slots + rows * (8 * hidden) + columns, 2 * hidden, live, True
            )
            old_memory = tl.load(memories + indices - stride * (2 * hidden), live & (rows != firsts), 0.0)
            d_memory = tl.load(d_memories + indices + stride * (2 * hidden), inside & has_later, 0.0)
            d0, d1, d2, d3, d_memory = retreat(
                slot0, slot1, slot2, slot3, old_memory, d_state, d_memory, lstm
            )
            store_slots(d_slots + rows * (8 * hidden) + columns, 2 * hidden, live, d0, d1, d2, d3)
            tl.store(d_memories + indices, d_memory, live)
        tl.debug_barrier()
        rows -= stride
        step -= 1
