"""The kernels of a bidirectional GRU or LSTM.

A task is one direction over a group of segments of similar length. They advance together, so each step
is a small matrix product with weights that stay in the cache, followed by all the gates in one pass.
A `slot` is a segment's place in its group. The first axis of most arrays is the direction or the part.
"""

from docstrata.ragged.cpu.compiler import IndexRows, Indices, Kernel, Matrices, Matrix, subroutine
from docstrata.ragged.cpu.products import TILE_ROWS, multiply
from docstrata.ragged.cpu.simd import LANES, load, sigmoid, store, tanh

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


@subroutine
def _clear(matrix: Matrix) -> None:
    for row in range(len(matrix)):
        for j in range(0, matrix.shape[1], LANES):
            store(matrix, row, j, matrix.shape[1] - j, 0)


@Kernel
def forward(
    part: int,
    n_parts: int,
    lstm: bool,
    longest_first: Indices,
    offsets: Indices,
    inputs: Matrices,
    index: Indices,
    input_weights: Matrices,  # empty if the inputs are already projected
    input_biases: Matrices,
    state_weights: Matrices,
    state_biases: Matrices,
    states: Matrices,
    gates: Matrices,  # for the backward pass; empty if there will be none
    carried: Matrices,
    sums: Matrices,
    places: IndexRows,
    slots: Indices,
) -> None:
    h = states.shape[2]
    state, memory = carried[2 * part], carried[2 * part + 1]
    from_input, from_state = sums[2 * part], sums[2 * part + 1]
    rows, sources = places[2 * part], places[2 * part + 1]
    for task in range(part, 2 * -(-len(longest_first) // GROUP), n_parts):
        direction, group = task % 2, longest_first[task // 2 * GROUP :][:GROUP]
        table, out, saved = inputs[direction], states[direction], gates[direction]
        _clear(state)
        _clear(memory)
        for step in range(offsets[group[0] + 1] - offsets[group[0]]):
            live = slots[: _locate(rows, group, offsets, step, direction)]
            for slot in range(len(live)):
                sources[slot] = index[rows[slot]]
            x, x_rows = table, sources
            if input_weights.shape[1]:
                weights = input_weights[direction]
                multiply(from_input, input_biases[direction], live, table, sources[: len(live)], weights)
                x, x_rows = from_input, slots
            multiply(from_state, state_biases[direction], live, state, live, state_weights[direction])
            for slot in range(len(live)):
                row, i = rows[slot], x_rows[slot]
                for j in range(0, h, LANES):
                    n = h - j
                    # A GRU's reset and update gates, or an LSTM's input and forget gates.
                    first = sigmoid(load(x, i, j, n) + load(from_state, slot, j, n))
                    keep = sigmoid(load(x, i, h + j, n) + load(from_state, slot, h + j, n))
                    recall = load(from_state, slot, 2 * h + j, n)
                    candidate = tanh(load(x, i, 2 * h + j, n) + (recall if lstm else first * recall))
                    if lstm:
                        last = sigmoid(load(x, i, 3 * h + j, n) + load(from_state, slot, 3 * h + j, n))
                        cell = keep * load(memory, slot, j, n) + first * candidate
                        store(memory, slot, j, n, cell)
                        if len(saved):
                            store(saved, row, 4 * h + j, n, cell)
                        new = last * tanh(cell)
                    else:
                        last = recall
                        new = candidate + keep * (load(state, slot, j, n) - candidate)
                    store(state, slot, j, n, new)
                    store(out, row, j, n, new)
                    if len(saved):
                        store(saved, row, j, n, first)
                        store(saved, row, h + j, n, keep)
                        store(saved, row, 2 * h + j, n, candidate)
                        store(saved, row, 3 * h + j, n, last)


@Kernel
def backward(
    part: int,
    n_parts: int,
    lstm: bool,
    longest_first: Indices,
    offsets: Indices,
    state_weights: Matrices,
    states: Matrices,
    gates: Matrices,
    d_states: Matrices,
    d_gates: Matrices,  # an LSTM's four; a GRU's recall, reset, update and candidate
    earlier_rows: IndexRows,  # filled with the row whose state each row read, or -1
    carried: Matrices,
    places: IndexRows,
    slots: Indices,
) -> None:
    h = states.shape[2]
    d_state, d_memory, rows = carried[2 * part], carried[2 * part + 1], places[part]
    for task in range(part, 2 * -(-len(longest_first) // GROUP), n_parts):
        direction, group = task % 2, longest_first[task // 2 * GROUP :][:GROUP]
        out, saved, d_out, d = states[direction], gates[direction], d_states[direction], d_gates[direction]
        d_from_state = d[:, : state_weights.shape[1]]
        _clear(d_state)
        _clear(d_memory)
        for step in range(offsets[group[0] + 1] - offsets[group[0]] - 1, -1, -1):
            count = _locate(rows, group, offsets, step, direction)
            for slot in range(count):
                row = rows[slot]
                earlier = earlier_rows[direction, row] = row - 1 + 2 * direction if step else -1
                for j in range(0, h, LANES):
                    n, n_earlier = h - j, h - j if step else 0
                    first, keep = load(saved, row, j, n), load(saved, row, h + j, n)
                    candidate, last = load(saved, row, 2 * h + j, n), load(saved, row, 3 * h + j, n)
                    d_new = load(d_out, row, j, n) + load(d_state, slot, j, n)
                    if lstm:
                        squashed = tanh(load(saved, row, 4 * h + j, n))
                        d_cell = load(d_memory, slot, j, n) + d_new * last * (1 - squashed * squashed)
                        old_cell = load(saved, earlier, 4 * h + j, n_earlier)
                        store(d, row, j, n, d_cell * candidate * first * (1 - first))
                        store(d, row, h + j, n, d_cell * old_cell * keep * (1 - keep))
                        store(d, row, 2 * h + j, n, d_cell * first * (1 - candidate * candidate))
                        store(d, row, 3 * h + j, n, d_new * squashed * last * (1 - last))
                        store(d_memory, slot, j, n, d_cell * keep)
                        store(d_state, slot, j, n, 0)
                    else:
                        d_candidate = d_new * (1 - keep) * (1 - candidate * candidate)
                        old = load(out, earlier, j, n_earlier)
                        store(d, row, j, n, d_candidate * first)
                        store(d, row, h + j, n, d_candidate * last * first * (1 - first))
                        store(d, row, 2 * h + j, n, d_new * (old - candidate) * keep * (1 - keep))
                        store(d, row, 3 * h + j, n, d_candidate)
                        store(d_state, slot, j, n, d_new * keep)
            if step:
                multiply(d_state, d_state, slots, d_from_state, rows[:count], state_weights[direction])
