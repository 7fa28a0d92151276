"""Kernels of the screen: an 8-bit product with AVX2, then exact scores for the items that it cannot rule out."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fairshot.arrays import Floats, Ints, Keys
from fairshot.ranking.kernels.jit import as_index, helper, kernel
from fairshot.ranking.kernels.selection import SLACK, bisect, gather, mark_excluded, place, threshold
from fairshot.ranking.kernels.simd import LANES, address, call, load, operation, splat, store

# The registers hold the sums of this many users by this many items.
PANEL_USERS, PANEL_ITEMS = 4, 32
FLOATS = 8
_USERS_AT_ONCE = 32
_RESCORED_AT_ONCE = 4
_EXCLUDED = -(2**15)
_int = ir.IntType(64)


@operation
def _bound_panel(
    _: Any, users: Any, errors: Any, items: Any, terms: Any, tile: Any, user: Any, column: Any, panel: Any
) -> Any:
    """Write upper bounds on the scores of `PANEL_USERS` users for one panel of items, at `column` of the tile."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        user_array, error_array, item_array, term_array, tile_array, user, column, panel = arguments
        steps, stride = (
            builder.extract_value(context.make_array(kind)(context, builder, array).shape, 1)
            for kind, array in ((users, user_array), (tile, tile_array))
        )
        shorts = ir.VectorType(ir.IntType(16), 16)
        bytes_ = ir.VectorType(ir.IntType(8), 32)

        def at(kind: Any, array: Any, row: Any, length: Any, offset: Any) -> Any:
            return address(context, builder, kind, array, builder.add(builder.mul(row, length), offset))

        def term(offset: int) -> Any:
            return load(builder, at(terms, term_array, panel, _int(2 * PANEL_ITEMS), _int(offset)), shorts)

        rows = [builder.add(user, _int(row)) for row in range(PANEL_USERS)]
        parts = range(0, PANEL_ITEMS, 16)
        sums = [[cgutils.alloca_once_value(builder, term(part)) for part in parts] for _ in rows]
        with cgutils.for_range(builder, steps) as loop:
            step = builder.add(builder.mul(panel, steps), loop.index)
            codes = [
                load(builder, at(items, item_array, step, _int(2 * PANEL_ITEMS), _int(2 * part)), bytes_)
                for part in parts
            ]
            for row, row_sums in zip(rows, sums, strict=True):
                pair = builder.bitcast(
                    splat(builder, builder.load(at(users, user_array, row, steps, loop.index)), 8), bytes_
                )
                for code, total in zip(codes, row_sums, strict=True):
                    products = call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, pair, code)
                    builder.store(builder.add(builder.load(total), products), total)
        for row, row_sums in zip(rows, sums, strict=True):
            error = splat(builder, builder.load(address(context, builder, errors, error_array, row)), 16)
            for part, total in zip(parts, row_sums, strict=True):
                raised = call(builder, "llvm.sadd.sat.v16i16", shorts, builder.load(total), error)
                bounds = call(builder, "llvm.x86.avx2.pmul.hr.sw", shorts, raised, term(PANEL_ITEMS + part))
                store(builder, at(tile, tile_array, row, stride, builder.add(column, _int(part))), bounds)

    return types.void(users, errors, items, terms, tile, types.intp, types.intp, types.intp), generate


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
        masks = (ir.Constant(ir.VectorType(ir.IntType(32), 4), list(range(low, low + 4))) for low in (0, 4))
        totals = builder.fadd(*(builder.shuffle_vector(halves, halves, mask) for mask in masks))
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
    items: tuple[Floats, Ints, Ints],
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
    item_vectors, item_codes, terms = items
    k = best_columns.shape[1]
    panels = (last - first + PANEL_ITEMS - 1) // PANEL_ITEMS
    room = panels * PANEL_ITEMS + k + SLACK
    tile = np.empty((_USERS_AT_ONCE, panels * PANEL_ITEMS), np.int16)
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
                column = panel * PANEL_ITEMS
                for at in range(0, len(codes), PANEL_USERS):
                    _bound_panel(codes, group_errors, item_codes, terms, tile, at, column, first // PANEL_ITEMS + panel)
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
