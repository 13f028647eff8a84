"""A Numba type for several float32 values that are held in registers and computed together.

LLVM maps it to the CPU's own instructions, such as AVX-512, AVX2 or NEON. Nothing is reordered or assumed
finite, so NaN spreads as it does in torch, and a row's result does not depend on the rows beside it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Polynomial

from docstrata.ragged.cpu.compiler import CPU_FEATURES

# Two of x86's registers, or four of Arm's.
LANES = 32 if "+avx512f" in CPU_FEATURES else 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _MASK = ir.VectorType(_FLOAT, LANES), ir.VectorType(ir.IntType(1), LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_lanes = _LanesType("Lanes")


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, LANES)(None))


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        value if kind == _lanes else _repeat(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _multiply_add(builder: Any, *values: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{values[0].type.count}f32", values[0].type, *values)


def _counting(start: int, count: int) -> Any:
    return ir.VectorType(_INT, count)(list(range(start, start + count)))


def _pick(builder: Any, value: Any, start: int, count: int) -> Any:
    return builder.shuffle_vector(value, value, _counting(start, count))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of matrix[row, column], the first three arguments."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    offset = builder.mul(values[1], builder.extract_value(matrix.strides, 0))
    row = cgutils.pointer_add(builder, matrix.data, offset)
    return builder.bitcast(builder.gep(row, [values[2]]), _FLOATS.as_pointer())


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _counting(0, LANES), _repeat(builder, builder.trunc(count, _INT)))


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    """At most `count` values from matrix[row, column] on, and then zeros."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, result = _address(context, builder, signature, values), cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(builder.icmp_signed(">=", values[3], values[3].type(LANES))) as (whole, partial):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with partial:
                masked = address, _INT(4), _first_lanes(builder, values[3]), _FLOATS(None)
                builder.store(_call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *masked), result)
        return builder.load(result)

    return _lanes(matrix, types.int64, types.int64, types.int64), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, count: Any, lanes: Any) -> Any:
    """Write at most `count` values from matrix[row, column] on. A number is written to each place."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        value = values[4] if lanes == _lanes else _repeat(builder, values[4])
        with builder.if_else(builder.icmp_signed(">=", values[3], values[3].type(LANES))) as (whole, partial):
            with whole:
                builder.store(value, address, align=4)
            with partial:
                masked = value, address, _INT(4), _first_lanes(builder, values[3])
                _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *masked)

    kind = lanes if lanes == _lanes else types.float32
    return types.void(matrix, types.int64, types.int64, types.int64, kind), build


@intrinsic
def element(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] at any strides, without the cost of allowing for a negative index."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(matrix)(context, builder, values[0])
        return builder.load(cgutils.get_item_pointer(context, builder, matrix, array, values[1:]))

    return types.float32(matrix, types.int64, types.int64), build


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any) -> Any:
    """Start to bring a row into the cache. A row outside the matrix does no harm."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        width = builder.extract_value(context.make_array(matrix)(context, builder, values[0]).shape, 1)
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(16)) as (column, _):
            address = _address(context, builder, signature, [*values, column])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    return types.void(matrix, types.int64), build


@intrinsic
def fill(_: Any, number: Any) -> Any:
    return _lanes(number), lambda *arguments: _as_lanes(*arguments)[0]


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _multiply_add(builder, *_as_lanes(context, builder, signature, values))

    return _lanes(left, right, addend), build


@intrinsic
def half_multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Twice as quick, but only the first half of the lanes is defined."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = (
            _pick(builder, each, 0, LANES // 2) for each in _as_lanes(context, builder, signature, values)
        )
        half = _multiply_add(builder, *halves)
        return builder.shuffle_vector(half, half.type(ir.Undefined), _counting(0, LANES))

    return _lanes(left, right, addend), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, added in pairs."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while half := sums.type.count // 2:
            sums = builder.fadd(_pick(builder, sums, 0, half), _pick(builder, sums, half, half))
        return builder.extract_element(sums, _INT(0))

    return types.float32(lanes), build


def _binary(instructions: Callable[..., Any]) -> Any:
    """A function of two sets of lanes, either of which may be a number."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return _lanes(left, right), lambda *site: instructions(site[1], *_as_lanes(*site))

    return operation


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    # `overload` would be shorter, but it compiles a function for each pair of types.
    type_callable(symbol)(lambda _: lambda left, right: _lanes if _lanes in (left, right) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(lambda *site: instruction(site[1], *_as_lanes(*site)))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.iadd, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
maximum = _binary(lambda builder, *values: _call(builder, f"llvm.maximum.v{LANES}f32", _FLOATS, *values))
# 1 where they are equal, and 0 elsewhere.
equal = _binary(lambda builder, *values: builder.uitofp(builder.fcmp_ordered("==", *values), _FLOATS))


def _tanh_fraction(depth: int) -> tuple[Polynomial, Polynomial]:
    """tanh(x) / x as a ratio of polynomials in s = x * x: Lambert's 1 / (1 + s / (3 + s / (5 + ...)))."""
    above, below = Polynomial([0]), Polynomial([1])
    for odd in range(2 * depth - 1, 0, -2):
        above, below = below, odd * below + Polynomial([0, 1]) * above
    return above / below.coef[0], below / below.coef[0]


def _constant(number: float) -> Any:
    return _FLOATS([float(number)] * LANES)


def _clamp(builder: Any, value: Any, limit: float) -> Any:
    for comparison, bound in ((">", _constant(limit)), ("<", _constant(-limit))):
        value = builder.select(builder.fcmp_ordered(comparison, value, bound), bound, value)
    return value


def _tanh(builder: Any, value: Any) -> Any:
    """To within 4e-7. At this depth the fraction passes 1 before x reaches 10, so tanh saturates exactly."""
    value = _clamp(builder, value, 10)
    square, sides = builder.fmul(value, value), []
    for polynomial in _tanh_fraction(13):
        side, *lower = map(_constant, polynomial.coef[::-1])
        for coefficient in lower:
            side = _multiply_add(builder, side, square, coefficient)
        sides.append(side)
    return _clamp(builder, builder.fdiv(builder.fmul(value, sides[0]), sides[1]), 1)


@intrinsic
def tanh(_: Any, lanes: Any) -> Any:
    return _lanes(lanes), lambda context, builder, signature, values: _tanh(builder, values[0])


@intrinsic
def sigmoid(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        half = _constant(0.5)
        return _multiply_add(builder, _tanh(builder, builder.fmul(values[0], half)), half, half)

    return _lanes(lanes), build
