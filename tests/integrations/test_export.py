"""Exported vectors in real indexes, by the recipes of the manual."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from needs import need
from reference import assert_same_lists

import fairshot
from fairshot import FairshotError
from fairshot.ranking.compression import compressed
from fairshot.ranking.engine import rank
from fairshot.ranking.low_rank import item_axes, projected

RECIPES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "export.md").read_text(), re.DOTALL)


@pytest.fixture(scope="module", params=["als", "content"])
def exported(request, shop, tmp_path_factory):
    """A dense scorer with seen items to filter out, and a sparse one that has to be compressed."""
    items, pool = (None, "all") if request.param == "als" else (shop.items, "new")
    policy, folder = (
        fairshot.fit(shop.interactions, items=items, pool=pool, k=10, max_loss=5),
        tmp_path_factory.mktemp("export"),
    )
    result = policy.export(folder / "vectors")
    assert (result.loss is None) == (request.param == "als")
    return policy, folder


def served(recipe, exported, monkeypatch, **scope):
    policy, folder = exported
    monkeypatch.chdir(folder)
    exec(recipe, scope)
    users = policy.state.data.users.ids.head(150)
    rows = [
        (user, item, at + 1, score) for user in users for at, (item, score) in enumerate(scope["recommend"](user, 10))
    ]
    return pl.DataFrame(rows, ["user_id", "item_id", "rank", "score"], orient="row"), policy.recommend(users)


def test_faiss_gives_fairshots_own_lists(exported, monkeypatch):
    assert_same_lists(*served(RECIPES[0], exported, monkeypatch), 2e-3)


@pytest.fixture(scope="module")
def database():
    """A server on a socket in a folder of its own. PostgreSQL refuses to run as root."""
    programs = Path(need("PostgreSQL's initdb", shutil.which("initdb"))).parent
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

        run("initdb", "--auth=trust", "--username=test", "--no-sync")
        run("pg_ctl", "--wait", "--log=log", "-o", f"-k {folder} -c listen_addresses=", "start")
        address = f"host={folder} user=test dbname=postgres"
        try:
            with need("psycopg").connect(address) as connection:
                found = connection.execute("SELECT FROM pg_available_extensions WHERE name = 'vector'").rowcount
            need("pgvector", found)
            yield address
        finally:
            run("pg_ctl", "--mode=immediate", "stop")


def test_pgvector_gives_fairshots_own_lists(exported, database, monkeypatch):
    with need("psycopg").connect(database) as connection:
        assert_same_lists(*served(RECIPES[1], exported, monkeypatch, connection=connection), 2e-3)
        connection.rollback()


def test_the_loss_that_is_printed_is_the_true_one(policy, tmp_path):
    result = policy.export(tmp_path, width=12)
    users, items = (
        np.array(pl.read_parquet(tmp_path / f"{side}.parquet")["vector"].to_list()) for side in ("users", "items")
    )
    true = policy.state.pool.rows(policy.recommend()["item_id"]).reshape(-1, 10)
    kept = np.mean([np.isin(*lists) for lists in zip(true, fairshot.top_k(users, items, 10)[0], strict=True)])
    assert (result.width, result.loss["entries_kept"]) == (12, pytest.approx(kept, abs=0.03))  # it is of a sample
    assert kept < 0.95
    assert f"{result.loss['entries_kept']:.1%} of the lists' entries stay" in str(result)


def test_a_strangers_file_is_not_overwritten(policy, shop, tmp_path):
    shop.items.write_parquet(tmp_path / "items.parquet")
    with pytest.raises(FairshotError, match="not from an earlier export"):
        policy.export(tmp_path)


def test_moving_each_users_vector_keeps_entries_that_the_projection_loses(shop):
    state = fairshot.fit(shop.interactions, items=shop.items, method="none", k=5).state
    scorer = state.method.scorer.for_users(np.arange(300))
    seen = state.ranker.seen[state.scored_rows[:300]]
    axes = item_axes(scorer, 64)
    true, plain, moved = (
        rank(one, 5, excluded=seen).columns
        for one in (scorer, projected(scorer, axes), compressed(scorer, axes, 5, seen))
    )
    assert (plain == true).mean() < 0.9 < 0.97 < (moved == true).mean()
