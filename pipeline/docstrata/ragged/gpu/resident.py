"""Run the recurrence of a narrow layer, whose weights and state stay on chip for the whole time loop.

A program owns `group` segments and one direction. It loads each step's inputs one step early, so
that memory is off the chain of dependent steps. `recurrence` gives the buffers' shapes.
Time loops are `while` loops, since Triton 3.6's interpreter cannot take a tensor in `range`.
"""

import triton
import triton.language as tl

from docstrata.ragged.gpu.cells import advance, load_slots, locate, retreat, store_slots, through_weights


@triton.jit(do_not_specialize=["n_segments"])
def resident_forward(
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
) -> None:
    """Fill each row's state, the state before it, its slots and, for an LSTM, its memory."""
    rows, lengths, stride = locate(order, offsets, n_segments, group)
    across = tl.arange(0, tile)[None, :]
    down = tl.arange(0, tile)[:, None]
    columns = tl.program_id(1) * hidden + across
    inside = across < hidden
    weight0, weight1, weight2, weight3 = load_slots(
        weights + columns * hidden + down, 2 * hidden * hidden, inside & (down < hidden), lstm
    )
    bias0, bias1, bias2, bias3 = load_slots(biases + columns, 2 * hidden, inside, lstm)
    input_width: tl.constexpr = (8 if lstm else 6) * hidden
    input0, input1, input2, input3 = load_slots(
        projected + rows * input_width + columns, 2 * hidden, inside & (lengths > 0), lstm
    )

    state = tl.full((group, tile), 0, tl.float32)
    memory = tl.full((group, tile), 0, tl.float32)
    step = 0
    n_steps = tl.max(lengths)

    while step < n_steps:
        live = inside & (step < lengths)
        indices = rows * (2 * hidden) + columns
        next0, next1, next2, next3 = load_slots(
            projected + (rows + stride) * input_width + columns,
            2 * hidden,
            inside & (step + 1 < lengths),
            lstm,
        )

        tl.store(earlier_states + indices, state, live)
        sum0 = tl.dot(state, weight0, input0 + bias0)
        sum1 = tl.dot(state, weight1, input1 + bias1)
        recall = tl.dot(state, weight2) + bias2
        sum3 = input3  # a GRU has no fourth sum
        if lstm:
            sum3 = tl.dot(state, weight3, input3 + bias3)
        slot0, slot1, slot2, slot3, memory, state = advance(sum0, sum1, input2, recall, sum3, memory, lstm)
        store_slots(slots + rows * (8 * hidden) + columns, 2 * hidden, live, slot0, slot1, slot2, slot3)
        tl.store(states + indices, state, live)
        if lstm:
            tl.store(memories + indices, memory, live)

        input0 = next0
        input1 = next1
        input2 = next2
        input3 = next3
        rows += stride
        step += 1


@triton.jit(do_not_specialize=["n_segments"])
def resident_backward(
    d_states: tl.tensor,
    weights: tl.tensor,
    order: tl.tensor,
    offsets: tl.tensor,
    n_segments: tl.tensor,
    memories: tl.tensor,
    slots: tl.tensor,
    d_slots: tl.tensor,
    d_biases: tl.tensor,
    hidden: tl.constexpr,
    lstm: tl.constexpr,
    group: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Fill `d_slots`, and give `d_biases`, [groups, 4, 2, hidden], each group's sum of them.

    Until the loop reaches a segment's last step, all that it loads is zero, and so are its gradients.
    """
    firsts, lengths, stride = locate(order, offsets, n_segments, group)
    across = tl.arange(0, tile)[None, :]
    down = tl.arange(0, tile)[:, None]
    direction = tl.program_id(1)
    columns = direction * hidden + across
    inside = across < hidden
    weight0, weight1, weight2, weight3 = load_slots(
        weights + (direction * hidden + down) * hidden + across,
        2 * hidden * hidden,
        inside & (down < hidden),
        lstm,
    )

    zeros = tl.full((group, tile), 0, tl.float32)
    d_state = zeros
    d_memory = zeros
    total0 = zeros
    total1 = zeros
    total2 = zeros
    total3 = zeros
    step = tl.max(lengths) - 1
    rows = firsts + step * stride
    live = inside & (step < lengths) & (lengths > 0)
    indices = rows * (2 * hidden) + columns
    slot0, slot1, slot2, slot3 = load_slots(slots + rows * (8 * hidden) + columns, 2 * hidden, live, True)
    old_memory = tl.load(memories + indices - stride * (2 * hidden), live & (rows != firsts), 0.0)
    d_output = tl.load(d_states + indices, live, 0.0)

    while step >= 0:
        next_rows = rows - stride
        next_live = inside & (step <= lengths) & (rows != firsts)
        next_indices = next_rows * (2 * hidden) + columns
        next0, next1, next2, next3 = load_slots(
            slots + next_rows * (8 * hidden) + columns, 2 * hidden, next_live, True
        )
        next_memory = tl.load(
            memories + next_indices - stride * (2 * hidden), next_live & (next_rows != firsts), 0.0
        )
        next_output = tl.load(d_states + next_indices, next_live, 0.0)

        d0, d1, d2, d3, d_memory = retreat(
            slot0, slot1, slot2, slot3, old_memory, d_state + d_output, d_memory, lstm
        )
        store_slots(
            d_slots + rows * (8 * hidden) + columns, 2 * hidden, inside & (step < lengths), d0, d1, d2, d3
        )
        d_state = through_weights(zeros, d0, d1, d2, d3, weight0, weight1, weight2, weight3, lstm)
        total0 = total0 + d0
        total1 = total1 + d1
        total2 = total2 + d2
        total3 = total3 + d3

        slot0 = next0
        slot1 = next1
        slot2 = next2
        slot3 = next3
        rows = next_rows
        old_memory = next_memory
        d_output = next_output
        step -= 1

    store_slots(
        d_biases + tl.program_id(0).to(tl.int64) * (8 * hidden) + columns,
        2 * hidden,
        inside,
        tl.sum(total0, 0)[None, :],
        tl.sum(total1, 0)[None, :],
        tl.sum(total2, 0)[None, :],
        tl.sum(total3, 0)[None, :],
    )
