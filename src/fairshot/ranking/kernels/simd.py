"""Vector operations that LLVM does not find in plain loops, written as portable LLVM vector code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
GROUP = 16
ACROSS = 8


def operation(function: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`: callers leave out the first argument, the typing context."""
    compiled: Callable[..., Any] = intrinsic(function)
    return compiled


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    """The address of an element of a contiguous array, counted from its first."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def load(builder: Any, pointer: Any, vector: Any) -> Any:
    """The vector at any address."""
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1)


def store(builder: Any, pointer: Any, value: Any) -> None:
    """Write a vector to any address."""
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """A vector with the value in every lane."""
    vector = ir.VectorType(value.type, lanes)
    first = builder.insert_element(ir.Constant(vector, ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))


def call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    """Call one of LLVM's built-in functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **flags)


def _compare(builder: Any, sign: str, left: Any, right: Any) -> Any:
    whole = isinstance(left.type.element, ir.IntType)
    return builder.icmp_signed(sign, left, right) if whole else builder.fcmp_ordered(sign, left, right)


@operation
def passing(_: Any, values: Any, start: Any, threshold: Any) -> Any:
    """A bit for each of the `LANES` values from `start`, set where it reaches the threshold. NaN never does."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, offset, least = arguments
        vector = load(builder, address(context, builder, values, array, offset), ir.VectorType(least.type, LANES))
        passed = _compare(builder, ">=", vector, splat(builder, least, LANES))
        return builder.zext(builder.bitcast(passed, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(values, types.intp, values.dtype), generate


@operation
def raise_maxima(_: Any, maxima: Any, at: Any, values: Any, start: Any) -> Any:
    """Raise the `LANES` maxima from `at` to the values from `start`, passing over NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(values.dtype), LANES)
        target = address(context, builder, maxima, *arguments[:2])
        old = load(builder, target, vector)
        new = load(builder, address(context, builder, values, *arguments[2:]), vector)
        store(builder, target, builder.select(_compare(builder, ">", new, old), new, old))

    return types.void(maxima, types.intp, values, types.intp), generate


@operation
def count_above(_: Any, values: Any, count: Any, start: Any, out: Any) -> Any:
    """For each of the `LANES` values from `start`, write to `out` how many of the first `count` are greater."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, length, offset, target = arguments
        counts = ir.VectorType(ir.IntType(32), LANES)
        own = load(builder, address(context, builder, values, array, offset), ir.VectorType(ir.FloatType(), LANES))
        total = cgutils.alloca_once_value(builder, ir.Constant(counts, None))
        with cgutils.for_range(builder, length) as loop:
            other = builder.load(address(context, builder, values, array, loop.index))
            greater = builder.sext(_compare(builder, ">", splat(builder, other, LANES), own), counts)
            builder.store(builder.sub(builder.load(total), greater), total)
        store(builder, address(context, builder, out, target, offset), builder.load(total))

    return types.void(values, types.intp, types.intp, out), generate


@operation
def weighted_rows(
    _: Any, matrix: Any, rows: Any, keys: Any, weights: Any, start: Any, stop: Any, out: Any, to: Any
) -> Any:
    """Write the sum of `weights[at] * matrix[rows[keys[at]]]`, from `start` to `stop`. The matrix is `GROUP` wide."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix_array, row_array, key_array, weight_array, first, last, target, offset = arguments
        vector = ir.VectorType(ir.FloatType(), GROUP)
        index = first.type
        total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
        with cgutils.for_range_slice(builder, first, last, index(1)) as (at, _):
            key = builder.zext(builder.load(address(context, builder, keys, key_array, at)), index)
            row = builder.zext(builder.load(address(context, builder, rows, row_array, key)), index)
            values = load(
                builder, address(context, builder, matrix, matrix_array, builder.mul(row, index(GROUP))), vector
            )
            weight = splat(builder, builder.load(address(context, builder, weights, weight_array, at)), GROUP)
            builder.store(builder.fadd(builder.load(total), builder.fmul(weight, values)), total)
        store(builder, address(context, builder, out, target, offset), builder.load(total))

    return types.void(matrix, rows, keys, weights, types.intp, types.intp, out, types.intp), generate


@operation
def add_transposed(_: Any, block: Any, tile: Any, start: Any) -> Any:
    """Add a flat block of `ACROSS` × `GROUP`, transposed, to the tile, from its element `start`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block_array, tile_array, first = arguments
        index = first.type
        vector = ir.VectorType(ir.FloatType(), ACROSS)
        stride = builder.extract_value(context.make_array(tile)(context, builder, tile_array).shape, 1)
        for low in range(0, GROUP, ACROSS):
            rows = [
                load(builder, address(context, builder, block, block_array, index(place * GROUP + low)), vector)
                for place in range(ACROSS)
            ]
            # Each round swaps the two off-diagonal quarters of every square of twice this size.
            for size in 1, 2, 4:
                kept = [lane if not lane & size else ACROSS + lane - size for lane in range(ACROSS)]
                swapped = [lane + size if not lane & size else ACROSS + lane for lane in range(ACROSS)]
                rows = [
                    builder.shuffle_vector(
                        rows[at & ~size],
                        rows[at | size],
                        ir.Constant(ir.VectorType(ir.IntType(32), ACROSS), swapped if at & size else kept),
                    )
                    for at in range(ACROSS)
                ]
            for lane, row in enumerate(rows, low):
                target = address(
                    context, builder, tile, tile_array, builder.add(first, builder.mul(stride, index(lane)))
                )
                store(builder, target, builder.fadd(load(builder, target, vector), row))

    return types.void(block, tile, types.intp), generate


@operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit, or 64 where there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.intp(types.uint64), generate


@operation
def bit_count(_: Any, bits: Any) -> Any:
    """The number of set bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.intp(types.uint64), generate
