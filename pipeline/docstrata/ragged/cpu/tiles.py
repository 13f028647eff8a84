"""Multiply one tile of a matrix product, with all its sums in registers.

Numba keeps only separate variables in registers. So the tile's instructions are built here, where a Python
loop can make a variable for each sum. Every sum adds its terms in order, whichever tile it falls in.
"""

from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from docstrata.ragged.cpu.simd import LANES, address_of, fuse, read_lanes, repeat, request_line, write_lanes

TILE_ROWS = 6
# A tile's sums then take 24 of the 32 registers of AVX-512 or Arm, or 12 of the 16 of AVX2.
TILE_VECTORS = 4 if LANES == 16 else 2

_INDEX = cgutils.intp_t


class _Operands(NamedTuple):
    out: Any
    base: Any
    targets: Any
    left: Any
    sources: Any
    right: Any


@intrinsic
def multiply_tile(
    _: Any,
    out: Any,
    base: Any,
    targets: Any,
    left: Any,
    sources: Any,
    right: Any,
    first: Any,
    column: Any,
    n_vectors: Any,
    upcoming: Any,
    pace: Any,
) -> Any:
    """Compute `multiply` for TILE_ROWS sources from `first`, and n_vectors * LANES columns from `column`.

    With each term it prefetches an address, which starts at `upcoming` and grows by `pace` bytes.
    """
    kinds = (out, base, targets, left, sources, right)
    integers = [types.int64] * 5

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [context.make_array(kind)(context, builder, values[i]) for i, kind in enumerate(kinds)]
        first, column, n_vectors, upcoming, pace = values[len(kinds) :]
        for size in range(1, TILE_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", n_vectors, _INDEX(size))):
                columns = [builder.add(column, _INDEX(i * LANES)) for i in range(size)]
                _build_tile(builder, _Operands(*arrays), first, columns, upcoming, pace)

    return types.void(*kinds, *integers), build


def _build_tile(
    builder: Any, operands: _Operands, first: Any, columns: list[Any], upcoming: Any, pace: Any
) -> None:
    out, base, targets, left, sources, right = operands
    target_rows = _tile_rows(builder, targets, first, sources.nitems)
    source_rows = _tile_rows(builder, sources, first, sources.nitems)
    # Only the last vector can reach past the end of a row.
    counts = [_INDEX(LANES)] * len(columns)
    counts[-1] = builder.sub(builder.extract_value(out.shape, 1), columns[-1])

    sums = []  # a list of variables for each row
    for row in target_rows:
        addresses = [address_of(builder, base, row, column) for column in columns]
        starts = [read_lanes(builder, *place) for place in zip(addresses, counts, strict=True)]
        sums.append([cgutils.alloca_once_value(builder, start) for start in starts])

    with cgutils.for_range(builder, builder.extract_value(left.shape, 1)) as loop:
        line = builder.add(upcoming, builder.mul(loop.index, pace))
        request_line(builder, builder.inttoptr(line, cgutils.voidptr_t))
        addresses = [address_of(builder, right, loop.index, column) for column in columns]
        weights = [read_lanes(builder, address, _INDEX(LANES)) for address in addresses]
        for row, row_sums in zip(source_rows, sums, strict=True):
            factor = repeat(builder, _element(builder, left, row, loop.index))
            for weight, variable in zip(weights, row_sums, strict=True):
                builder.store(fuse(builder, factor, weight, builder.load(variable)), variable)

    for row, row_sums in zip(target_rows, sums, strict=True):
        for column, count, variable in zip(columns, counts, row_sums, strict=True):
            write_lanes(builder, address_of(builder, out, row, column), count, builder.load(variable))


def _tile_rows(builder: Any, indices: Any, first: Any, n_rows: Any) -> list[Any]:
    """Read the tile's indices. A short tile repeats its last row."""
    last = builder.sub(n_rows, _INDEX(1))
    rows = []
    for i in range(TILE_ROWS):
        position = builder.add(first, _INDEX(i))
        position = builder.select(builder.icmp_signed("<", position, last), position, last)
        rows.append(builder.load(builder.gep(indices.data, [position])))
    return rows


def _element(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read matrix[row, column] at any strides."""
    address = builder.bitcast(matrix.data, cgutils.voidptr_t)
    for index, stride in zip((row, column), cgutils.unpack_tuple(builder, matrix.strides), strict=True):
        address = builder.gep(address, [builder.mul(index, stride)])
    return builder.load(builder.bitcast(address, matrix.data.type))
