"""Compute the steps of a bidirectional GRU or LSTM, and their gradients.

Segments of similar length advance together as a group, so each step is a small matrix product with weights
that stay in the cache, followed by two passes over the gates. A `slot` is a segment's position in its group.
A `worker` takes one direction of every so many groups. The first axis of an array is the direction or the
worker. Direction 0 is forward.

For the backward pass, each row leaves a `record` of blocks that are `hidden` wide:

            first    keep      candidate    last      (fifth)
    GRU     reset    update    candidate    recall
    LSTM    input    forget    candidate    output    the cell before the step

A recall is the state's part of the candidate's sum, which a GRU's reset gate scales.
"""

from docstrata.ragged.cpu.compiler import IndexRows, Indices, Kernel, Matrices, Matrix, subroutine
from docstrata.ragged.cpu.products import BLOCK_ROWS, multiply, multiply_and_fetch
from docstrata.ragged.cpu.rows import add_scaled, clear, copy_row, prefetch_row
from docstrata.ragged.cpu.simd import LANES, load, multiply_add, prefetch, store, tanh
from docstrata.ragged.cpu.tiles import TILE_ROWS

GROUP = 2 * TILE_ROWS


@subroutine
def _locate(rows: Indices, group: Indices, offsets: Indices, step: int, direction: int) -> int:
    """Fill in the row that each segment reads at this step, and count those that have one."""
    for slot in range(len(group)):
        start = offsets[group[slot]]
        stop = offsets[group[slot] + 1]
        if start + step >= stop:
            return slot
        rows[slot] = stop - 1 - step if direction else start + step
    return len(group)


@Kernel
def forward(
    part: int,
    n_parts: int,
    lstm: bool,
    longest_first: Indices,
    offsets: Indices,
    group_starts: Indices,  # in `gates`, which keeps the records in the order that they are computed
    inputs: Matrices,
    index: Indices,
    input_weights: Matrices,  # empty if the inputs are already projected
    input_biases: Matrices,
    state_weights: Matrices,
    state_biases: Matrices,
    slopes: Matrix,  # one row, with a value for each column of the gates that need no other gate
    states: Matrices,
    gates: Matrices,  # empty if no backward pass will follow
    carried: Matrices,  # scratch: each worker's states and cells
    sums: Matrices,  # scratch: each worker's gate sums from the input and from the state
    row_lists: IndexRows,  # scratch: each worker's rows, and their entries in `inputs` now and a step later
    slots: Indices,  # 0 to GROUP - 1
) -> None:
    """Fill `states`, and the records in `gates`."""
    hidden = states.shape[2]
    n_workers = len(row_lists)
    n_groups = len(group_starts) - 1
    for worker in range(part, n_workers, n_parts):
        direction = worker % 2
        ahead = 1 - 2 * direction  # from a row to the one that is read next
        state = carried[2 * worker]
        memory = carried[2 * worker + 1]
        input_sums = sums[2 * worker]
        y = sums[2 * worker + 1]
        rows = row_lists[worker, :GROUP]
        sources = row_lists[worker, GROUP : 2 * GROUP]
        upcoming = row_lists[worker, 2 * GROUP :]
        table = inputs[direction]
        out = states[direction]
        saved = gates[direction]
        bias = state_biases[direction]
        for number in range(worker // 2, n_groups, n_workers // 2):
            group = longest_first[number * GROUP : (number + 1) * GROUP]
            record = group_starts[number]
            clear(state)
            clear(memory)
            for step in range(offsets[group[0] + 1] - offsets[group[0]]):
                count = _locate(rows, group, offsets, step, direction)
                for slot in range(count):
                    sources[slot] = index[rows[slot]]
                    upcoming[slot] = index[min(max(rows[slot] + ahead, 0), len(index) - 1)]

                # A slot's gate sums are x[x_rows[slot]], from its input, and y[slot], from its state.
                x = table
                x_rows = sources
                if input_weights.shape[1]:
                    x = input_sums
                    x_rows = slots
                    weights = input_weights[direction]
                    multiply(x, input_biases[direction], slots, table, sources[:count], weights)
                known = state if step else state[:, :0]  # the state starts as zeros
                records = saved[record : record + count]
                multiply_and_fetch(y, bias, slots, known, slots[:count], state_weights[direction], records)

                # A gate is a * tanh(a * sum) + 1 - a for its slope a, so one loop serves sigmoids and tanh.
                for slot in range(count):
                    i = x_rows[slot]
                    following = upcoming[slot]
                    for j in range(0, slopes.shape[1], LANES):
                        n = slopes.shape[1] - j
                        prefetch(table, following, j)
                        slope = load(slopes, 0, j, n)
                        squashed = tanh(slope * (load(x, i, j, n) + load(y, slot, j, n)))
                        store(y, slot, j, n, multiply_add(slope, squashed, 1 - slope))

                for slot in range(count):
                    row = rows[slot]
                    i = x_rows[slot]
                    following = upcoming[slot]
                    for j in range(0, hidden, LANES):
                        n = hidden - j
                        prefetch(out, row + ahead, j)
                        first = load(y, slot, j, n)
                        keep = load(y, slot, hidden + j, n)
                        if lstm:
                            candidate = load(y, slot, 2 * hidden + j, n)
                            last = load(y, slot, 3 * hidden + j, n)
                            old_cell = load(memory, slot, j, n)
                            cell = multiply_add(keep, old_cell, first * candidate)
                            store(memory, slot, j, n, cell)
                            if len(saved):
                                store(saved, record, 4 * hidden + j, n, old_cell)
                            new = last * tanh(cell)
                        else:
                            prefetch(table, following, 2 * hidden + j)
                            last = load(y, slot, 2 * hidden + j, n)
                            candidate = tanh(multiply_add(first, last, load(x, i, 2 * hidden + j, n)))
                            new = multiply_add(keep, load(state, slot, j, n) - candidate, candidate)
                        store(state, slot, j, n, new)
                        store(out, row, j, n, new)
                        if len(saved):
                            store(saved, record, j, n, first)
                            store(saved, record, hidden + j, n, keep)
                            store(saved, record, 2 * hidden + j, n, candidate)
                            store(saved, record, 3 * hidden + j, n, last)
                    record += 1


@subroutine
def _gate_gradients(
    lstm: bool,
    saved: Matrix,
    record: int,
    d_out: Matrix,
    row: int,
    d_state: Matrix,
    d_memory: Matrix,
    slot: int,
    old_states: Matrix,
    d_gates: Matrix,
    i: int,
) -> None:
    """Fill d_gates[i], and leave in the slot what passes to the step before it by no weight.

    An LSTM's gradients are in its record's order. A GRU's are of the recall, reset, update and candidate.
    """
    hidden = d_state.shape[1]
    for j in range(0, hidden, LANES):
        n = hidden - j
        first = load(saved, record, j, n)
        keep = load(saved, record, hidden + j, n)
        candidate = load(saved, record, 2 * hidden + j, n)
        last = load(saved, record, 3 * hidden + j, n)
        d_new = load(d_out, row, j, n) + load(d_state, slot, j, n)
        if lstm:
            old_cell = load(saved, record, 4 * hidden + j, n)
            squashed = tanh(keep * old_cell + first * candidate)
            d_cell = load(d_memory, slot, j, n) + d_new * last * (1 - squashed * squashed)
            store(d_gates, i, j, n, d_cell * candidate * first * (1 - first))
            store(d_gates, i, hidden + j, n, d_cell * old_cell * keep * (1 - keep))
            store(d_gates, i, 2 * hidden + j, n, d_cell * first * (1 - candidate * candidate))
            store(d_gates, i, 3 * hidden + j, n, d_new * squashed * last * (1 - last))
            store(d_memory, slot, j, n, d_cell * keep)
            store(d_state, slot, j, n, 0)
        else:
            d_candidate = d_new * (1 - keep) * (1 - candidate * candidate)
            store(d_gates, i, j, n, d_candidate * first)
            store(d_gates, i, hidden + j, n, d_candidate * last * first * (1 - first))
            old_state = load(old_states, i, j, n)
            store(d_gates, i, 2 * hidden + j, n, d_new * (old_state - candidate) * keep * (1 - keep))
            store(d_gates, i, 3 * hidden + j, n, d_candidate)
            store(d_state, slot, j, n, d_new * keep)


@Kernel
def backward(
    part: int,
    n_parts: int,
    lstm: bool,
    longest_first: Indices,
    offsets: Indices,
    group_starts: Indices,
    inputs: Matrix,
    index: Indices,  # empty unless the inputs were already projected
    input_weights: Matrices,
    state_weights: Matrices,
    states: Matrices,
    gates: Matrices,
    d_states: Matrices,
    d_inputs: Matrices,  # by direction, and empty if not wanted
    input_sums: Matrices,  # the gradient of the input weights and bias, or else of the projected inputs
    state_sums: Matrices,  # the gradient of the state weights and bias
    input_blocks: Matrices,  # scratch, as are the next four
    state_blocks: Matrices,
    gate_blocks: Matrices,
    carried: Matrices,
    row_lists: IndexRows,
    zeros: Matrix,
    counting: Indices,  # 0, 1, 2 and so on
) -> None:
    """Walk the steps in reverse, and fill the sums and `d_inputs`.

    The gates' gradients fill a block, and go into the other gradients while it is still in the cache.
    """
    hidden = states.shape[2]
    n_sums = state_weights.shape[1]
    n_workers = len(row_lists)
    n_groups = len(group_starts) - 1
    for worker in range(part, n_workers, n_parts):
        direction = worker % 2
        back = 2 * direction - 1  # from a row to the one that was read before it
        out = states[direction]
        saved = gates[direction]
        d_out = d_states[direction]
        d_state = carried[2 * worker]
        d_memory = carried[2 * worker + 1]
        d_projection = input_sums[worker]
        d_recurrent = state_sums[worker]

        # The block holds these for each of its first `filled` rows.
        filled = 0
        rows = row_lists[worker]
        x = input_blocks[worker]
        old_states = state_blocks[worker]
        d_gates = gate_blocks[worker]
        d_from_state = d_gates[:, :n_sums]
        d_from_input = d_gates[:, 4 * hidden - n_sums : 4 * hidden]

        for number in range(worker // 2, n_groups, n_workers // 2):
            group = longest_first[number * GROUP : (number + 1) * GROUP]
            record = group_starts[number + 1]
            clear(d_state)
            clear(d_memory)
            for step in range(offsets[group[0] + 1] - offsets[group[0]] - 1, -1, -1):
                count = _locate(rows[filled:], group, offsets, step, direction)
                record -= count
                for slot in range(count):
                    i = filled + slot
                    row = rows[i]
                    prefetch_row(d_out, row + back)
                    prefetch_row(out, row + 2 * back)
                    copy_row(old_states, i, out, row + back if step else -1)
                    _gate_gradients(
                        lstm,
                        saved,
                        record + slot,
                        d_out,
                        row,
                        d_state,
                        d_memory,
                        slot,
                        old_states,
                        d_gates,
                        i,
                    )
                    if len(index):
                        prefetch_row(d_projection, index[min(max(row + back, 0), len(index) - 1)])
                        add_scaled(d_projection, index[row], 1.0, d_from_input, i)
                    else:
                        prefetch_row(inputs, row + back)
                        copy_row(x, i, inputs, row)
                if step:
                    newest = counting[filled : filled + count]
                    records = saved[max(record - GROUP, 0) : record]
                    weights = state_weights[direction]
                    multiply_and_fetch(d_state, d_state, counting, d_from_state, newest, weights, records)
                filled += count

                is_last = step == 0 and number + n_workers // 2 >= n_groups
                if is_last or filled + GROUP > BLOCK_ROWS:
                    columns = counting[: hidden + 1]
                    multiply(d_recurrent, d_recurrent, counting, old_states[:filled].T, columns, d_gates)
                    if not len(index):
                        columns = counting[: len(d_projection)]
                        multiply(d_projection, d_projection, counting, x[:filled].T, columns, d_from_input)
                    if len(d_inputs):
                        weights = input_weights[direction]
                        multiply(d_inputs[direction], zeros, rows, d_from_input, counting[:filled], weights)
                    filled = 0
