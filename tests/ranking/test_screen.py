import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse

from fairshot.ranking import engine
from fairshot.ranking.kernels.screen import processor_features
from fairshot.ranking.scorer import ITEM_BLOCK, Product
from fairshot.ranking.screen import Screen
from fairshot.ranking.tables import ScoreTable

pytestmark = pytest.mark.skipif("+avx2" not in processor_features(), reason="the screen needs AVX2")

VECTORS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "aligned": lambda rng, shape: 1 + 0.01 * rng.normal(size=shape),
    "one axis": lambda rng, shape: rng.normal(size=shape) * (np.arange(shape[1]) == 0),
    "unequal lengths": lambda rng, shape: rng.normal(size=shape) * rng.lognormal(0, 3, (shape[0], 1)),
    "tiny": lambda rng, shape: 1e-12 * rng.normal(size=shape),
    "huge": lambda rng, shape: 1e14 * rng.normal(size=shape),
}
SHAPES = {
    "items": st.integers(1, 400) | st.just(2 * ITEM_BLOCK + 5),
    "width": st.integers(1, 256) | st.sampled_from([512, 1021]),
    "depth": st.sampled_from([2, 4]),
    "k": st.integers(1, 110),
    "seed": st.integers(0, 99),
}


def screened(scorer, k, excluded, depth=2):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "_screen_for", lambda scorer, *_: Screen.of(scorer.items, depth))
        patch.setattr(engine, "_agree", lambda *_: True)  # Or a wrong screen would be hidden.
        patch.setattr(engine, "_WIDER", 2)
        return engine.rank(scorer, k, excluded=sparse.csr_array(excluded))


@pytest.mark.parametrize("kind", VECTORS)
@settings(max_examples=25)
@given(**SHAPES)
def test_the_screen_loses_no_item(kind, items, width, depth, k, seed):
    rng = np.random.default_rng(seed)
    scorer = Product(*(VECTORS[kind](rng, (rows, width)).astype(np.float32) for rows in (37, items)))
    exact = scorer.users.astype(float) @ scorer.items.astype(float).T
    listed = np.take_along_axis(exact, screened(scorer, k, np.zeros(exact.shape), depth).columns, axis=1)
    scale = np.abs(exact).max(axis=1, keepdims=True)
    np.testing.assert_allclose(listed / scale, reference.best_scores(exact, min(k, items)) / scale, atol=2e-5)


@given(excluded_share=st.sampled_from([0, 0.5, 0.99]), **SHAPES)
@example(excluded_share=0, items=96, width=7, depth=2, k=2, seed=65)
def test_ties_and_exclusions_fall_as_without_the_screen(excluded_share, items, width, depth, k, seed):
    # Small whole numbers multiply exactly, so both paths see the very same ties.
    rng = np.random.default_rng(seed)
    scorer = Product(*(rng.integers(-2, 3, (rows, width)).astype(np.float32) for rows in (37, items)))
    scorer.users[0] = 0
    excluded = rng.random(scorer.shape) < excluded_share
    plain = engine.rank(ScoreTable(scorer.users @ scorer.items.T), k, excluded=sparse.csr_array(excluded))
    ranked = screened(scorer, k, excluded, depth)
    assert np.array_equal(ranked.columns, plain.columns)
    assert np.array_equal(ranked.scores, plain.scores)


@pytest.mark.parametrize(("kind", "blocks"), [("gaussian", 3), ("aligned", 1)])
def test_the_screen_is_dropped_where_it_rules_out_little(kind, blocks, monkeypatch):
    rng, calls, kernel = np.random.default_rng(0), [], engine.screen_span
    scorer = Product(*(VECTORS[kind](rng, (rows, 64)).astype(np.float32) for rows in (700, 3000)))
    monkeypatch.setattr(engine, "screen_span", lambda *arguments: calls.append(1) or kernel(*arguments))
    ranked = screened(scorer, 10, np.zeros(scorer.shape))
    assert len(calls) == blocks
    np.testing.assert_allclose(ranked.scores, reference.best_scores(scorer.users @ scorer.items.T, 10), rtol=1e-5)


def test_a_screen_that_disagrees_with_plain_products_is_not_used(monkeypatch):
    rng = np.random.default_rng(0)
    scorer = Product(rng.normal(size=(600, 32)), rng.normal(size=(500, 32)))
    wrong = Screen.of(scorer.items[::-1].copy(), 2)
    wrong = replace(wrong, items=(Screen.of(scorer.items, 2).items[0], *wrong.items[1:]))
    monkeypatch.setattr(engine, "_screen_for", lambda *_: wrong)
    expected = reference.best_scores(scorer.users @ scorer.items.T, 10)
    np.testing.assert_allclose(engine.rank(scorer, 10).scores, expected, rtol=1e-5)


def test_the_vnni_kernel_compiles_to_its_instruction():
    """It cannot run on most machines. All but that one operation is run above, with `depth` 4."""
    code = """
import numba
from numba import types
from fairshot.ranking.kernels.screen import _bound_panel

@numba.njit
def panel(users, errors, items, terms, shift, tile):
    _bound_panel(users, errors, items, terms, shift, tile, 0, 0, 0)

codes = types.uint32[:, ::1], types.int16[::1], types.int32[:, :, ::1], types.int32[:, ::1]
panel.compile((*codes, types.intp, types.int16[:, ::1]))
print(next(iter(panel.inspect_asm().values())).count("vpdpbusd"))
"""
    target = {"NUMBA_CPU_NAME": "znver4", "NUMBA_CPU_FEATURES": "+avx2,+avx512f,+avx512bw,+avx512vl,+avx512vnni"}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=os.environ | target)) >= 16
