"""The examples in the manual of 0.1.0 (commit 306a8fa) run unchanged. Never edit their copies.

Where today's page has the very same ones, its own test runs them, and they are not run again here.
"""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from integrations.test_export import database as database
from integrations.test_spark import frame, local
from integrations.test_spark import session as session
from manual import ROOT, TUTORIALS, examples, run_examples
from needs import need

import fairshot

PAGES = {page.stem: examples(page) for page in Path(__file__).with_name("manual_0_1_0").iterdir()}
OLD_TUTORIALS = "spreadsheets", "own-model", "research", "serving"
USER = "reader-00007"


def only_if_changed(name):
    page = ROOT / "docs" / f"{name}.md"
    is_run = name in (*TUTORIALS, "export") and examples(page)[: len(PAGES[name])] == PAGES[name]
    return pytest.mark.skipif(is_run, reason="today's manual has the same examples")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return fairshot.demo(tmp_path_factory.mktemp("demo")).out


@pytest.mark.parametrize("name", [pytest.param(name, marks=only_if_changed(name)) for name in OLD_TUTORIALS])
def test_the_tutorials(name, demo, command):
    shutil.copytree(demo, "fairshot-demo")
    run_examples(PAGES[name], command)


def test_the_readme(command, shop):
    """Its first two examples install the package, which is the work of .ci/run."""
    numbered = pl.col("^.*_id$").str.extract(r"(\d+)").cast(int)
    shop.interactions.with_columns(numbered).write_csv("interactions.csv")
    shop.items.with_columns(numbered).write_excel("items.xlsx")
    for name, rows in ("users", 1200), ("items", 700):
        np.save(f"{name}.npy", np.random.default_rng(rows).normal(size=(rows, 8)))
    run_examples(PAGES["README"][2:], command)
    assert [pl.read_csv(f"{out}/lists.csv")["rank"].max() for out in ("shelf", "home")] == [20, 20]


@only_if_changed("export")
def test_the_recipes_for_an_index(command, policy, database):
    policy.export("vectors")
    best = policy.recommend([USER])["item_id"][0]
    with need("psycopg").connect(database) as connection:
        for recipe in PAGES["export"]:
            found = run_examples([recipe], command, connection=connection)["recommend"](USER, 10)
            assert best in dict(found)


def test_spark(command, session, shop, policy):
    policy.save("policy")
    tables = {"interactions": shop.interactions, "catalogue": shop.items, "later": shop.truth}
    tables["bought_today"] = shop.truth.head(100)
    given = {name: frame(session, table) for name, table in tables.items()}
    left = run_examples(PAGES["spark"], command, fairshot=fairshot, session=session, **given)
    assert local(left["lists"]).join(tables["bought_today"], on=["user_id", "item_id"]).is_empty()
    assert left["spread"].local.summary == policy.summary
