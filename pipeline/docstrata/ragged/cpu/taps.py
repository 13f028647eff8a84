"""Compute convolutions and their gradients, one tap at a time.

A block of rows stays in the cache while each tap multiplies those rows for which it stays inside the segment.
A tap is a shift and the first of the output columns that it adds to. `room` counts the rows before and after
each row in its segment.
"""

from docstrata.ragged.cpu.compiler import IndexRows, Indices, Kernel, Matrices, Matrix, share, subroutine
from docstrata.ragged.cpu.products import BLOCK_ROWS, multiply_and_fetch
from docstrata.ragged.cpu.rows import clear, copy_row
from docstrata.ragged.cpu.simd import LANES, equal, load, maximum, prefetch, store

# A dilated tap takes only some of a block's rows.
BLOCK = 2 * BLOCK_ROWS


@subroutine
def _pair_up(rows: Indices, partners: Indices, room: IndexRows, first: int, end: int, shift: int) -> int:
    """List the block's rows that have a partner at this shift, and count them."""
    count = 0
    for row in range(first, end):
        # Every row is written and only some are counted, which spares the loop a branch.
        rows[count] = row
        partners[count] = row + shift
        count += -room[0, row] <= shift <= room[1, row]
    return count


@subroutine
def _upcoming(end: int, shift: int) -> slice:
    """Return the rows to fetch during a tap: the next block, for the one tap that takes every row."""
    return slice(end, end if shift else end + BLOCK)


@Kernel
def forward(
    part: int,
    n_parts: int,
    rectify: bool,
    taps: IndexRows,
    room: IndexRows,
    filters: int,
    inputs: Matrix,
    index: Indices,  # empty, unless the inputs are already each word's products with every tap
    weights: Matrices,
    bias: Matrix,
    out: Matrix,
    pairs: IndexRows,  # scratch, two rows for each part
) -> None:
    """Fill `out` with the bias plus what every tap adds, rectified if that is asked for."""
    start, stop = share(len(out), part, n_parts)
    targets = pairs[2 * part]
    sources = pairs[2 * part + 1]
    for first in range(start, stop, BLOCK):
        end = min(first + BLOCK, stop)
        for row in range(first, end):
            copy_row(out, row, bias, row)
        for tap in range(len(taps)):
            shift = taps[tap, 0]
            column = taps[tap, 1]
            count = _pair_up(targets, sources, room, first, end, shift)
            tap_out = out[:, column : column + filters]
            if len(index):
                products = inputs[:, tap * filters : (tap + 1) * filters]
                for i in range(count):
                    word = index[sources[i]]
                    upcoming = index[sources[min(i + 8, count - 1)]]
                    for j in range(0, filters, LANES):
                        n = filters - j
                        prefetch(products, upcoming, j)
                        added = load(tap_out, targets[i], j, n) + load(products, word, j, n)
                        store(tap_out, targets[i], j, n, added)
            else:
                upcoming = out[_upcoming(end, shift)]
                multiply_and_fetch(tap_out, tap_out, targets, inputs, sources[:count], weights[tap], upcoming)
        if rectify:
            for row in range(first, end):
                for j in range(0, out.shape[1], LANES):
                    n = out.shape[1] - j
                    store(out, row, j, n, maximum(load(out, row, j, n), 0))


@Kernel
def backward(
    part: int,
    n_parts: int,
    rectify: bool,
    taps: IndexRows,
    room: IndexRows,
    filters: int,
    inputs: Matrix,
    weights: Matrices,
    out: Matrix,
    d_out: Matrix,
    d_inputs: Matrix,  # empty if not wanted
    sums: Matrices,  # for each part and tap, the gradient of the weights and then of a bias
    input_blocks: Matrices,
    output_blocks: Matrices,
    pairs: IndexRows,  # scratch, two rows for each part
    counting: Indices,  # 0, 1, 2 and so on
) -> None:
    """Fill `sums` and `d_inputs`. Each part takes its own input rows, so no two write to one."""
    start, stop = share(len(d_out), part, n_parts)
    sources = pairs[2 * part]
    targets = pairs[2 * part + 1]
    input_block = input_blocks[part]
    d_block = output_blocks[part]
    for first in range(start, stop, BLOCK):
        end = min(first + BLOCK, stop)
        clear(d_inputs[first:end])
        for tap in range(len(taps)):
            shift = taps[tap, 0]
            column = taps[tap, 1]
            count = _pair_up(sources, targets, room, first, end, -shift)
            for i in range(count):
                copy_row(input_block, i, inputs, sources[i])
                for j in range(0, filters, LANES):
                    n = filters - j
                    gradient = load(d_out, targets[i], column + j, n)
                    if rectify:
                        gradient = gradient * (1 - equal(load(out, targets[i], column + j, n), 0))
                    store(d_block, i, j, n, gradient)
            tap_sums = sums[part * len(taps) + tap]
            upcoming = _upcoming(end, shift)
            transposed = input_block[:count].T
            columns = counting[: len(tap_sums)]
            multiply_and_fetch(tap_sums, tap_sums, counting, transposed, columns, d_block, d_out[upcoming])
            if len(d_inputs):
                rows = counting[:count]
                multiply_and_fetch(d_inputs, d_inputs, sources, d_block, rows, weights[tap], out[upcoming])


@Kernel
def backward_by_word(
    part: int,
    n_parts: int,
    rectify: bool,
    taps: IndexRows,
    room: IndexRows,
    filters: int,
    index: Indices,
    out: Matrix,
    d_out: Matrix,
    d_products: Matrix,
) -> None:
    """Add up the gradient of each word's product with each tap. The parts take different taps."""
    for row in range(len(d_out)):
        for tap in range(*share(len(taps), part, n_parts)):
            shift = taps[tap, 0]
            column = taps[tap, 1]
            d_tap = d_products[:, tap * filters : (tap + 1) * filters]
            upcoming = index[min(max(row + shift + 2, 0), len(index) - 1)]
            if -room[0, row] <= shift <= room[1, row]:
                word = index[row + shift]
                for j in range(0, filters, LANES):
                    n = filters - j
                    prefetch(d_tap, upcoming, j)
                    gradient = load(d_out, row, column + j, n)
                    if rectify:
                        gradient = gradient * (1 - equal(load(out, row, column + j, n), 0))
                    store(d_tap, word, j, n, load(d_tap, word, j, n) + gradient)
