"""Kernels of the screen: an 8-bit product, then exact scores for the items that it cannot rule out.

An item's codes come in pairs, which are summed in 16 bits, or in fours, which are summed in 32. The type of the array
says which, and `_multiply_add` is the only operation that differs between processors.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from fairshot.arrays import Floats, Ints, Keys
from fairshot.ranking.kernels.jit import as_index, helper, kernel
from fairshot.ranking.kernels.selection import SLACK, bisect, gather, mark_excluded, place, threshold
from fairshot.ranking.kernels.simd import LANES, address, call, load, operation, splat, store

# The registers hold the sums of this many users by this many items, for each byte of a sum.
PANEL_USERS, ITEMS_A_BYTE = 4, 16
_SUMS = 16  # In a vector.
FLOATS = 8
_USERS_AT_ONCE = 32
_RESCORED_AT_ONCE = 4
_EXCLUDED = -(2**15)
_int = ir.IntType(64)


@cache
def processor_features() -> frozenset[str]:
    """What Numba may use of this processor."""
    return frozenset(cpu_target.target_context.codegen().magic_tuple()[2].split(","))


def has_vnni() -> bool:
    """Whether one instruction multiplies four pairs of bytes and adds them to a sum, 16 sums at a time."""
    return "+avx512vnni" in processor_features()


def _lanes(builder: Any, left: Any, right: Any, lanes: range) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))


def _multiply_add(builder: Any, total: Any, user: Any, items: Any) -> Any:
    """Add the products of a user's unsigned bytes and of each item's signed ones to the items' sums."""
    shorts = ir.VectorType(ir.IntType(16), 16)

    def paired(codes: Any) -> Any:
        sides = (builder.bitcast(side, ir.VectorType(ir.IntType(8), 32)) for side in (splat(builder, user, 8), codes))
        return call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, *sides)

    if total.type == shorts:
        return builder.add(total, paired(items))
    if has_vnni():
        return call(builder, "llvm.x86.avx512.vpdpbusd.512", total.type, total, splat(builder, user, _SUMS), items)
    ones = ir.Constant(shorts, [1] * 16)
    low, high = (
        call(
            builder,
            "llvm.x86.avx2.pmadd.wd",
            ir.VectorType(ir.IntType(32), 8),
            paired(_lanes(builder, items, items, half)),
            ones,
        )
        for half in (range(8), range(8, 16))
    )
    return builder.add(total, _lanes(builder, low, high, range(16)))


@operation
def _bound_panel(
    _: Any, users: Any, errors: Any, items: Any, terms: Any, shift: Any, tile: Any, user: Any, column: Any, panel: Any
) -> Any:
    """Write upper bounds on the scores of `PANEL_USERS` users for one panel of items, at `column` of the tile."""
    bits = items.dtype.bitwidth
    size = ITEMS_A_BYTE * bits // 8
    # AVX2 has the registers for a quarter of the wider sums at a time.
    together = size if bits == 16 or has_vnni() else _SUMS

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        user_array, error_array, item_array, term_array, shift, tile_array, user, column, panel = arguments
        steps, stride = (
            builder.extract_value(context.make_array(kind)(context, builder, array).shape, 1)
            for kind, array in ((users, user_array), (tile, tile_array))
        )
        shorts = ir.VectorType(ir.IntType(16), _SUMS)
        vector = ir.VectorType(ir.IntType(bits), _SUMS)

        def at(kind: Any, array: Any, row: Any, length: Any, offset: Any) -> Any:
            return address(context, builder, kind, array, builder.add(builder.mul(row, length), offset))

        def term(offset: int) -> Any:
            return load(builder, at(terms, term_array, panel, _int(2 * size), _int(offset)), vector)

        def short(values: Any) -> Any:
            return values if bits == 16 else builder.trunc(values, shorts)

        rows = [builder.add(user, _int(row)) for row in range(PANEL_USERS)]
        for first in range(0, size, together):
            parts = range(first, first + together, _SUMS)
            sums = [[cgutils.alloca_once_value(builder, term(part)) for part in parts] for _ in rows]
            with cgutils.for_range(builder, steps) as loop:
                step = builder.add(builder.mul(panel, steps), loop.index)
                codes = [load(builder, at(items, item_array, step, _int(size), _int(part)), vector) for part in parts]
                for row, row_sums in zip(rows, sums, strict=True):
                    own = builder.load(at(users, user_array, row, steps, loop.index))
                    for code, total in zip(codes, row_sums, strict=True):
                        builder.store(_multiply_add(builder, builder.load(total), own, code), total)
            for row, row_sums in zip(rows, sums, strict=True):
                error = splat(builder, builder.load(address(context, builder, errors, error_array, row)), _SUMS)
                for part, total in zip(parts, row_sums, strict=True):
                    rough = builder.load(total)
                    if bits > 16:
                        rough = builder.ashr(rough, splat(builder, builder.trunc(shift, vector.element), _SUMS))
                    raised = call(builder, "llvm.sadd.sat.v16i16", shorts, short(rough), error)
                    bounds = call(builder, "llvm.x86.avx2.pmul.hr.sw", shorts, raised, short(term(size + part)))
                    store(builder, at(tile, tile_array, row, stride, builder.add(column, _int(part))), bounds)

    return types.void(users, errors, items, terms, types.intp, tile, types.intp, types.intp, types.intp), generate


@operation
def _rescore_some(_: Any, user: Any, items: Any, columns: Any, start: Any, scores: Any) -> Any:
    """Write the user's float32 scores for `_RESCORED_AT_ONCE` columns from `start`; their loads overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        user_array, item_array, column_array, first, score_array = arguments
        width = context.make_array(user)(context, builder, user_array).nitems
        floats = ir.VectorType(ir.FloatType(), FLOATS)
        places = [builder.add(first, _int(place)) for place in range(_RESCORED_AT_ONCE)]
        picked = [builder.load(address(context, builder, columns, column_array, place)) for place in places]
        rows = [
            address(context, builder, items, item_array, builder.mul(builder.zext(one, _int), width)) for one in picked
        ]
        sums = [cgutils.alloca_once_value(builder, ir.Constant(floats, None)) for _ in rows]
        with cgutils.for_range_slice(builder, _int(0), width, _int(FLOATS)) as (offset, _):
            own = load(builder, address(context, builder, user, user_array, offset), floats)
            for row, total in zip(rows, sums, strict=True):
                other = load(builder, builder.gep(row, [offset]), floats)
                builder.store(call(builder, "llvm.fmuladd.v8f32", floats, own, other, builder.load(total)), total)

        def paired(left: Any, right: Any) -> Any:
            return call(builder, "llvm.x86.avx.hadd.ps.256", floats, left, right)

        a, b, c, d = map(builder.load, sums)
        halves = paired(paired(a, b), paired(c, d))
        totals = builder.fadd(*(_lanes(builder, halves, halves, half) for half in (range(4), range(4, 8))))
        store(builder, address(context, builder, scores, score_array, first), totals)

    return types.void(user, items, columns, types.intp, scores), generate


@helper
def _rescore(
    row: Ints, least: int, user: Floats, items: Floats, first: int, columns: Ints, scores: Floats, count: int
) -> int:
    """Append the items whose bound reaches `least`, with their exact scores, and strike them from the row."""
    total = gather(row, least, columns, count)
    for at in range(np.uint64(count), np.uint64(total)):
        row[np.uint32(columns[at])] = _EXCLUDED
        columns[at] += first
    for at in range(total, total + _RESCORED_AT_ONCE):
        columns[at] = first
    for at in range(count, total, _RESCORED_AT_ONCE):
        _rescore_some(user, items, columns, at, scores)
    return total


@kernel
def screen_span(
    users: tuple[Floats, Ints, Floats, Ints],
    items: tuple[Floats, Ints, Ints, int],
    first: int,
    last: int,
    excluded_starts: Ints,
    excluded: Ints,
    user_keys: Keys,
    item_keys: Keys,
    best_scores: Floats,
    best_columns: Ints,
    lengths: Ints,
) -> int:
    """Merge the items from `first` to `last` into each user's list so far; return how many were scored exactly."""
    user_vectors, user_codes, scales, errors = users
    item_vectors, item_codes, terms, shift = items
    size = item_codes.shape[2]
    k = best_columns.shape[1]
    panels = (last - first + size - 1) // size
    room = panels * size + k + SLACK
    tile = np.empty((_USERS_AT_ONCE, panels * size), np.int16)
    maxima = np.empty(room, np.int16)
    scores = np.empty(room, np.float32)
    columns = np.empty(room, np.int32)
    places = np.empty(3 * room, np.int32)
    rescored = 0
    for user in range(len(lengths)):
        if user % _USERS_AT_ONCE == 0:
            codes = user_codes[user : user + _USERS_AT_ONCE]
            group_errors = errors[user : user + _USERS_AT_ONCE]
            for panel in range(panels):
                column = panel * size
                for at in range(0, len(codes), PANEL_USERS):
                    _bound_panel(codes, group_errors, item_codes, terms, shift, tile, at, column, first // size + panel)
        row = tile[user % _USERS_AT_ONCE, : last - first]
        vector = user_vectors[user]
        listed_scores = best_scores[user]
        listed = best_columns[user]
        mark_excluded(row, first, excluded[excluded_starts[user] : excluded_starts[user + 1]], _EXCLUDED)
        held = count = as_index(lengths[user])
        for at in range(held):
            scores[at], columns[at] = listed_scores[at], listed[at]

        # First find an exact score that k items reach.
        reached = np.float32(-np.inf)
        if held == k:
            reached = listed_scores[k - 1]
        else:
            rough = threshold(row, k, maxima, _EXCLUDED)
            count = _rescore(
                row, as_index(max(rough, _EXCLUDED + 1)), vector, item_vectors, first, columns, scores, held
            )
            if rough > _EXCLUDED:
                for at in range(count, count + LANES):
                    scores[at] = np.nan
                low = (rough - 2.0 * errors[user] - 2) / scales[user]
                high = rough / scales[user]
                reached = np.float32(max(low, bisect(scores, count, k, low, high)))
        # Only an item whose bound reaches it can; the bounds are rounded to whole numbers.
        least = min(max(reached * scales[user] - 2, _EXCLUDED + 1), -_EXCLUDED - 1)
        total = _rescore(row, as_index(least), vector, item_vectors, first, columns, scores, count)
        rescored += total - held
        count = 0
        for at in range(np.uint64(total)):
            scores[np.uint64(count)], columns[np.uint64(count)] = scores[at], columns[at]
            count += scores[at] >= reached
        if total > held:
            lengths[user] = place(scores, columns, count, places, user_keys[user], item_keys, listed_scores, listed)
    return rescored
