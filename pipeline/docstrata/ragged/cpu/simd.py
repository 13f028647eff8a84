"""Give Numba a type for several float32 values that are held in registers and computed together.

LLVM maps it to the CPU's own instructions, such as AVX-512, AVX2 or NEON. Nothing is reordered or assumed
finite, so NaN spreads as it does in torch, and a row's result does not depend on the rows beside it.

Kernels walk along a row LANES columns at a time. They call the first of those columns `j`, and the number
of columns from there to the row's end `n`, which is what `load` and `store` take as their count.

Each intrinsic returns its signature, and a function that builds its instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from docstrata.ragged.cpu.compiler import CPU_FEATURES

# This fills one of x86's registers, or two of Arm's.
LANES = 16 if "+avx512f" in CPU_FEATURES else 8
CACHE_LINE = 16  # values

# The ratio of these polynomials in x * x is the minimax fit to tanh(x) / x up to 9, by relative error.
# By 10 the fit has passed 1, so tanh saturates exactly.
_TANH_NUMERATOR = (1, 0.1338398, 3.4989961e-3, 2.0661262e-5, 1.3419823e-8)
_TANH_DENOMINATOR = (1, 0.46717301, 2.5890207e-2, 3.2910384e-4, 7.8047293e-7)

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_lanes = _LanesType("Lanes")


def repeat(builder: Any, value: Any) -> Any:
    """Build a vector with the value in every lane."""
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, LANES)(None))


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Return the arguments, with each plain number repeated across the lanes."""
    converted = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _lanes:
            value = repeat(builder, context.cast(builder, value, kind, types.float32))
        converted.append(value)
    return converted


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def fuse(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """Build the instruction of `multiply_add`."""
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, left, right, addend)


def _counting(start: int, count: int) -> Any:
    return ir.VectorType(_INT, count)(list(range(start, start + count)))


def _pick(builder: Any, value: Any, start: int, count: int) -> Any:
    return builder.shuffle_vector(value, value, _counting(start, count))


def address_of(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Build the address of matrix[row, column]."""
    offset = builder.mul(row, builder.extract_value(matrix.strides, 0))
    row_start = builder.gep(builder.bitcast(matrix.data, cgutils.voidptr_t), [offset])
    return builder.gep(builder.bitcast(row_start, matrix.data.type), [column])


def _fills_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(">=", count, count.type(LANES))


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _counting(0, LANES), repeat(builder, builder.trunc(count, _INT)))


def read_lanes(builder: Any, address: Any, count: Any) -> Any:
    """Build the instructions of `load`. Only a row's end is masked, since most CPUs mask slowly."""
    address = builder.bitcast(address, _FLOATS.as_pointer())
    result = cgutils.alloca_once(builder, _FLOATS)
    with builder.if_else(_fills_lanes(builder, count)) as (whole, partial):
        with whole:
            builder.store(builder.load(address, align=4), result)
        with partial:
            mask = _first_lanes(builder, count)
            name = f"llvm.masked.load.v{LANES}f32.p0"
            builder.store(_call(builder, name, _FLOATS, address, _INT(4), mask, _FLOATS(None)), result)
    return builder.load(result)


def write_lanes(builder: Any, address: Any, count: Any, value: Any) -> None:
    """Build the instructions of `store`."""
    address = builder.bitcast(address, _FLOATS.as_pointer())
    with builder.if_else(_fills_lanes(builder, count)) as (whole, partial):
        with whole:
            builder.store(value, address, align=4)
        with partial:
            mask = _first_lanes(builder, count)
            name = f"llvm.masked.store.v{LANES}f32.p0"
            _call(builder, name, ir.VoidType(), value, address, _INT(4), mask)


def request_line(builder: Any, address: Any) -> None:
    """Build the instruction of `prefetch`."""
    address = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    """Read at most `count` values from matrix[row, column] on. Any lanes after them are zeros."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(matrix)(context, builder, values[0])
        return read_lanes(builder, address_of(builder, array, values[1], values[2]), values[3])

    return _lanes(matrix, types.int64, types.int64, types.int64), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, count: Any, lanes: Any) -> Any:
    """Write at most `count` values from matrix[row, column] on. A number is written to each column."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array = context.make_array(matrix)(context, builder, values[0])
        value = values[4] if lanes == _lanes else repeat(builder, values[4])
        write_lanes(builder, address_of(builder, array, values[1], values[2]), values[3], value)

    kind = lanes if lanes == _lanes else types.float32
    return types.void(matrix, types.int64, types.int64, types.int64, kind), build


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start to bring matrix[row, column] into the cache. A place outside the matrix does no harm."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array = context.make_array(matrix)(context, builder, values[0])
        request_line(builder, address_of(builder, array, values[1], values[2]))

    return types.void(matrix, types.int64, types.int64), build


@intrinsic
def fill(_: Any, number: Any) -> Any:
    """Put the number in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, signature, values)[0]

    return _lanes(number), build


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Compute left * right + addend, in one instruction where the CPU has it."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return fuse(builder, *_as_lanes(context, builder, signature, values))

    return _lanes(left, right, addend), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Add up the lanes, in pairs."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while sums.type.count > 1:
            half = sums.type.count // 2
            sums = builder.fadd(_pick(builder, sums, 0, half), _pick(builder, sums, half, half))
        return builder.extract_element(sums, _INT(0))

    return types.float32(lanes), build


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Return the larger value in each lane, or NaN if either is. Either side may be a number."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_lanes(context, builder, signature, values)
        return _call(builder, f"llvm.maximum.v{LANES}f32", _FLOATS, *operands)

    return _lanes(left, right), build


@intrinsic
def equal(_: Any, left: Any, right: Any) -> Any:
    """Return 1 in the lanes where the sides are equal, and 0 elsewhere. Either side may be a number."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_lanes(context, builder, signature, values)
        return builder.uitofp(builder.fcmp_ordered("==", *operands), _FLOATS)

    return _lanes(left, right), build


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    """Let a Python operator take lanes on one side or both."""

    def result_type(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(builder, *_as_lanes(context, builder, signature, values))

    # `overload` would be shorter, but it compiles a function for each pair of types.
    type_callable(symbol)(lambda _: result_type)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(build)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.iadd, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _constant(number: float) -> Any:
    return _FLOATS([float(number)] * LANES)


def _clamp(builder: Any, value: Any, limit: float) -> Any:
    for comparison, bound in ((">", _constant(limit)), ("<", _constant(-limit))):
        value = builder.select(builder.fcmp_ordered(comparison, value, bound), bound, value)
    return value


def _horner(builder: Any, coefficients: tuple[float, ...], value: Any) -> Any:
    result, *lower = map(_constant, coefficients[::-1])
    for coefficient in lower:
        result = fuse(builder, result, value, coefficient)
    return result


def _tanh(builder: Any, value: Any) -> Any:
    value = _clamp(builder, value, 10)
    square = builder.fmul(value, value)
    above = _horner(builder, _TANH_NUMERATOR, square)
    below = _horner(builder, _TANH_DENOMINATOR, square)
    return _clamp(builder, builder.fdiv(builder.fmul(value, above), below), 1)


@intrinsic
def tanh(_: Any, lanes: Any) -> Any:
    """Compute tanh in each lane, to within 4e-7."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _tanh(builder, values[0])

    return _lanes(lanes), build
