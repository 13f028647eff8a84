"""The kernels of a bidirectional GRU or LSTM.

Segments of similar length advance together as a group, so each step is a small matrix product with weights
that stay in the cache, followed by all the gates in one pass. A `slot` is a segment's place in its group.
A `worker` takes one direction of every so many groups. The first axis of an array is one of these two.
"""

from docstrata.ragged.cpu.compiler import IndexRows, Indices, Kernel, Matrices, Matrix, subroutine
from docstrata.ragged.cpu.products import BLOCK_ROWS, TILE_ROWS, multiply
from docstrata.ragged.cpu.rows import add_scaled, clear, copy_row
from docstrata.ragged.cpu.simd import LANES, load, prefetch, sigmoid, store, tanh

GROUP = 2 * TILE_ROWS


@subroutine
def _locate(rows: Indices, group: Indices, offsets: Indices, step: int, direction: int) -> int:
    """Fill in the row that each segment reads at this step, and count those that have one."""
    for slot in range(len(group)):
        start, stop = offsets[group[slot]], offsets[group[slot] + 1]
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
    group_starts: Indices,  # in `gates`, which keeps the rows in the order that they are computed
    inputs: Matrices,
    index: Indices,
    input_weights: Matrices,  # empty if the inputs are already projected
    input_biases: Matrices,
    state_weights: Matrices,
    state_biases: Matrices,
    states: Matrices,
    gates: Matrices,  # empty if no backward pass will follow
    carried: Matrices,
    sums: Matrices,
    places: IndexRows,
    slots: Indices,
) -> None:
    h, n_workers = states.shape[2], len(places)
    for worker in range(part, n_workers, n_parts):
        direction = worker % 2
        state, memory = carried[2 * worker], carried[2 * worker + 1]
        from_input, from_state = sums[2 * worker], sums[2 * worker + 1]
        rows, sources = places[worker, :GROUP], places[worker, GROUP:]
        table, out, saved, bias = (
            inputs[direction],
            states[direction],
            gates[direction],
            state_biases[direction],
        )
        for number in range(worker // 2, len(group_starts) - 1, n_workers // 2):
            group, place = longest_first[number * GROUP : (number + 1) * GROUP], group_starts[number]
            clear(state)
            clear(memory)
            for step in range(offsets[group[0] + 1] - offsets[group[0]]):
                count = _locate(rows, group, offsets, step, direction)
                for slot in range(count):
                    sources[slot] = index[rows[slot]]
                x, x_rows, y = table, sources, bias
                if input_weights.shape[1]:
                    x, x_rows = from_input, slots
                    multiply(
                        x, input_biases[direction], slots, table, sources[:count], input_weights[direction]
                    )
                if step:
                    y = from_state
                    multiply(y, bias, slots, state, slots[:count], state_weights[direction])
                for slot in range(count):
                    row, i = rows[slot], x_rows[slot]
                    following = min(max(row + 1 - 2 * direction, 0), len(index) - 1)
                    prefetch(table, index[following])
                    prefetch(out, following)
                    for j in range(0, h, LANES):
                        n = h - j
                        # A GRU's reset and update gates, or an LSTM's input and forget gates.
                        first = sigmoid(load(x, i, j, n) + load(y, slot, j, n))
                        keep = sigmoid(load(x, i, h + j, n) + load(y, slot, h + j, n))
                        recall = load(y, slot, 2 * h + j, n)
                        candidate = tanh(load(x, i, 2 * h + j, n) + (recall if lstm else first * recall))
                        if lstm:
                            last = sigmoid(load(x, i, 3 * h + j, n) + load(y, slot, 3 * h + j, n))
                            old_cell = load(memory, slot, j, n)
                            cell = keep * old_cell + first * candidate
                            store(memory, slot, j, n, cell)
                            if len(saved):
                                store(saved, place, 4 * h + j, n, old_cell)
                            new = last * tanh(cell)
                        else:
                            last = recall
                            new = candidate + keep * (load(state, slot, j, n) - candidate)
                        store(state, slot, j, n, new)
                        store(out, row, j, n, new)
                        if len(saved):
                            store(saved, place, j, n, first)
                            store(saved, place, h + j, n, keep)
                            store(saved, place, 2 * h + j, n, candidate)
                            store(saved, place, 3 * h + j, n, last)
                    place += 1


@subroutine
def _retreat(
    lstm: bool,
    saved: Matrix,
    place: int,
    d_out: Matrix,
    row: int,
    d_state: Matrix,
    d_memory: Matrix,
    slot: int,
    old_states: Matrix,
    d: Matrix,
    i: int,
) -> None:
    """Fill d[i]: an LSTM's four gates, or a GRU's recall, reset, update and candidate."""
    h = d_state.shape[1]
    for j in range(0, h, LANES):
        n = h - j
        first, keep = load(saved, place, j, n), load(saved, place, h + j, n)
        candidate, last = load(saved, place, 2 * h + j, n), load(saved, place, 3 * h + j, n)
        d_new = load(d_out, row, j, n) + load(d_state, slot, j, n)
        if lstm:
            old_cell = load(saved, place, 4 * h + j, n)
            squashed = tanh(keep * old_cell + first * candidate)
            d_cell = load(d_memory, slot, j, n) + d_new * last * (1 - squashed * squashed)
            store(d, i, j, n, d_cell * candidate * first * (1 - first))
            store(d, i, h + j, n, d_cell * old_cell * keep * (1 - keep))
            store(d, i, 2 * h + j, n, d_cell * first * (1 - candidate * candidate))
            store(d, i, 3 * h + j, n, d_new * squashed * last * (1 - last))
            store(d_memory, slot, j, n, d_cell * keep)
            store(d_state, slot, j, n, 0)
        else:
            d_candidate = d_new * (1 - keep) * (1 - candidate * candidate)
            store(d, i, j, n, d_candidate * first)
            store(d, i, h + j, n, d_candidate * last * first * (1 - first))
            store(d, i, 2 * h + j, n, d_new * (load(old_states, i, j, n) - candidate) * keep * (1 - keep))
            store(d, i, 3 * h + j, n, d_candidate)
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
    state_sums: Matrices,
    input_blocks: Matrices,
    state_blocks: Matrices,
    gate_blocks: Matrices,
    carried: Matrices,
    places: IndexRows,
    zeros: Matrix,
    counting: Indices,
) -> None:
    """The gates' gradients fill a block, and go into the other gradients while it is still in the cache."""
    h, n_sums, n_workers = states.shape[2], state_weights.shape[1], len(places)
    for worker in range(part, n_workers, n_parts):
        direction, filled = worker % 2, 0
        out, saved, d_out = states[direction], gates[direction], d_states[direction]
        d_state, d_memory, rows = carried[2 * worker], carried[2 * worker + 1], places[worker]
        x, old_states, d = input_blocks[worker], state_blocks[worker], gate_blocks[worker]
        d_from_state, d_from_input = d[:, :n_sums], d[:, 4 * h - n_sums : 4 * h]
        of_input, of_state = input_sums[worker], state_sums[worker]
        for number in range(worker // 2, len(group_starts) - 1, n_workers // 2):
            group, place = longest_first[number * GROUP : (number + 1) * GROUP], group_starts[number + 1]
            clear(d_state)
            clear(d_memory)
            for step in range(offsets[group[0] + 1] - offsets[group[0]] - 1, -1, -1):
                count = _locate(rows[filled:], group, offsets, step, direction)
                place, back = place - count, 2 * direction - 1
                for slot in range(count):
                    i, row = filled + slot, rows[filled + slot]
                    prefetch(saved, place - count + slot)
                    prefetch(d_out, row + back)
                    prefetch(out, row + 2 * back)
                    copy_row(old_states, i, out, row + back if step else -1)
                    _retreat(lstm, saved, place + slot, d_out, row, d_state, d_memory, slot, old_states, d, i)
                    if len(index):
                        prefetch(of_input, index[min(max(row + back, 0), len(index) - 1)])
                        add_scaled(of_input, index[row], 1.0, d_from_input, i)
                    else:
                        prefetch(inputs, row + back)
                        copy_row(x, i, inputs, row)
                if step:
                    newest = counting[filled : filled + count]
                    multiply(d_state, d_state, counting, d_from_state, newest, state_weights[direction])
                filled += count
                is_last = step == 0 and number + n_workers // 2 >= len(group_starts) - 1
                if is_last or filled + GROUP > BLOCK_ROWS:
                    multiply(of_state, of_state, counting, old_states[:filled].T, counting[: h + 1], d)
                    if not len(index):
                        columns = counting[: len(of_input)]
                        multiply(of_input, of_input, counting, x[:filled].T, columns, d_from_input)
                    if len(d_inputs):
                        weights = input_weights[direction]
                        multiply(d_inputs[direction], zeros, rows, d_from_input, counting[:filled], weights)
                    filled = 0
