"""The kernels of convolution.

A block of rows stays in the cache while each tap multiplies those rows for which it stays inside the segment.
A tap is a shift and the first of the output columns that it adds to. `room` counts the rows before and after
each row in its segment.
"""

from docstrata.ragged.cpu.compiler import IndexRows, Indices, Kernel, Matrices, Matrix, share, subroutine
from docstrata.ragged.cpu.products import BLOCK_ROWS, multiply
from docstrata.ragged.cpu.rows import add_scaled, clear, copy_row
from docstrata.ragged.cpu.simd import LANES, equal, load, maximum, prefetch, store

# A dilated tap takes only some of a block's rows.
BLOCK = 2 * BLOCK_ROWS


@subroutine
def _pair_up(rows: Indices, partners: Indices, room: IndexRows, first: int, end: int, shift: int) -> int:
    """List the block's rows that have a partner at this shift, and count them."""
    count = 0
    for row in range(first, end):
        rows[count], partners[count] = row, row + shift
        count += -room[0, row] <= shift <= room[1, row]
    return count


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
    places: IndexRows,
) -> None:
    start, stop = share(len(out), part, n_parts)
    targets, sources = places[2 * part], places[2 * part + 1]
    for first in range(start, stop, BLOCK):
        end = min(first + BLOCK, stop)
        for row in range(first, end):
            copy_row(out, row, bias, row)
        for tap in range(len(taps)):
            count = _pair_up(targets, sources, room, first, end, taps[tap, 0])
            own = out[:, taps[tap, 1] : taps[tap, 1] + filters]
            if len(index):
                products = inputs[:, tap * filters : (tap + 1) * filters]
                for i in range(count):
                    prefetch(products, index[sources[min(i + 8, count - 1)]])
                    add_scaled(own, targets[i], 1.0, products, index[sources[i]])
            else:
                multiply(own, own, targets, inputs, sources[:count], weights[tap])
        for row in range(first, end if rectify else first):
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
    places: IndexRows,
    counting: Indices,
) -> None:
    start, stop = share(len(d_out), part, n_parts)
    sources, targets, x, d = places[2 * part], places[2 * part + 1], input_blocks[part], output_blocks[part]
    for first in range(start, stop, BLOCK):
        end = min(first + BLOCK, stop)
        clear(d_inputs[first:end])
        for tap in range(len(taps)):
            count, column = _pair_up(sources, targets, room, first, end, -taps[tap, 0]), taps[tap, 1]
            for i in range(count):
                copy_row(x, i, inputs, sources[i])
                for j in range(0, filters, LANES):
                    n = filters - j
                    gradient = load(d_out, targets[i], column + j, n)
                    if rectify:
                        gradient = gradient * (1 - equal(load(out, targets[i], column + j, n), 0))
                    store(d, i, j, n, gradient)
            own = sums[part * len(taps) + tap]
            multiply(own, own, counting, x[:count].T, counting[: len(own)], d)
            if len(d_inputs):
                multiply(d_inputs, d_inputs, sources, d, counting[:count], weights[tap])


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
    """Each part has its own taps, and so its own columns of `d_products`."""
    for row in range(len(d_out)):
        for tap in range(*share(len(taps), part, n_parts)):
            shift, column, own = (
                taps[tap, 0],
                taps[tap, 1],
                d_products[:, tap * filters : (tap + 1) * filters],
            )
            prefetch(own, index[min(max(row + shift + 2, 0), len(index) - 1)])
            if -room[0, row] <= shift <= room[1, row]:
                word = index[row + shift]
                for j in range(0, filters, LANES):
                    n = filters - j
                    gradient = load(d_out, row, column + j, n)
                    if rectify:
                        gradient = gradient * (1 - equal(load(out, row, column + j, n), 0))
                    store(own, word, j, n, load(own, word, j, n) + gradient)
