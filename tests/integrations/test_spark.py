"""On a real cluster of two workers, each a process of its own, on loopback."""

import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import polars as pl
import pytest
from needs import need
from reference import assert_same_lists

import fairshot
from fairshot import FairshotError
from fairshot.data.vectors import read_side
from fairshot.io.reader import Reader


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    pyspark = need("pyspark")
    need("java", shutil.which("java"))
    scratch = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        # A worker writes under Spark's home, so that is a folder of links.
        for part in ("jars", "bin", "python"):
            (scratch / part).symlink_to(Path(pyspark.__file__).parent / part)
        variables = {"SPARK_HOME": scratch, "SPARK_SCALA_VERSION": "2.13", "PYSPARK_PYTHON": sys.executable}
        for name, value in (variables | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}).items():
            patch.setenv(name, str(value))
        settings = {"ui.enabled": "false", "sql.shuffle.partitions": 4, "ui.showConsoleProgress": "false"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            settings |= {
                "connect.grpc.binding.address": "127.0.0.1",
                "connect.grpc.binding.port": free.getsockname()[1],
            }
        settings["plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
        builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
        session = builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def spark(session):
    from fairshot import spark

    return spark


def frame(session, table):
    return session.createDataFrame(table.to_arrow(compat_level=pl.CompatLevel.oldest()))


def local(lists):
    return pl.DataFrame(lists.toArrow()).sort("user_id", "rank")


def test_lists_equal_the_local_ones_under_every_filter(session, spark, policy):
    spread, top = spark.distribute(policy, session), policy.recommend()
    assert_same_lists(local(spread.recommend()), top)
    users = pl.DataFrame({"user_id": [*policy.state.data.users.ids.head(40), "stranger"]})
    exclude = pl.concat([top.filter(rank=1), policy.recommend(["stranger"]).head(2)], how="diagonal")
    exclude, candidates = exclude.select("user_id", "item_id"), policy.state.pool.ids.head(90).to_list()
    lists = local(spread.recommend(frame(session, users), candidates=candidates, exclude=frame(session, exclude)))
    assert_same_lists(lists, policy.recommend(users, candidates=candidates, exclude=exclude))
    assert lists.filter("fallback")["user_id"].unique().to_list() == ["stranger"]


def test_caps_arms_filters_and_ignored_pairs_hold(session, spark, shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, provider="author", max_per_provider=1, k=10)
    policy = policy.updated(shown=policy.recommend())
    options = {"control": 30, "filter": {"genres": ["Crime", "Poetry"]}}
    lists, expected = local(spark.distribute(policy, session).recommend(**options)), policy.recommend(**options)
    assert_same_lists(lists, expected)
    assert lists["arm"].equals(expected["arm"])
    assert lists.join(shop.items, on="item_id").select("user_id", "author").n_unique() == lists.height


def test_new_items_are_grafted_onto_vectors_that_lack_them(session, spark, shop):
    state = fairshot.fit(shop.interactions, method="none").state
    sides = {"user": (state.data.users, state.model.scorer.users), "item": (state.data.items, state.model.scorer.items)}
    vectors = {
        f"{side}_vectors": frame(session, pl.DataFrame({"id": ids.ids, "vector": values.tolist()}))
        for side, (ids, values) in sides.items()
    }
    spread = spark.fit(frame(session, shop.interactions), items=shop.items, **vectors)
    lists = local(spread.recommend())
    assert lists.join(spread.local.recommend(), on=["user_id", "item_id"]).height > 0.99 * lists.height
    assert lists.join(spread.local.trials(), on="item_id").height


def test_a_temporal_policy_is_distributed(session, spark, timed_policy):
    assert_same_lists(local(spark.distribute(timed_policy, session).recommend()), timed_policy.recommend())


@pytest.mark.parametrize("options", [{"pool": "new"}, {"method": "exposure", "max_loss": 5}])
def test_workers_give_each_user_the_vector_that_a_local_fit_does(options, session, spark, shop):
    fitted = spark.fit(frame(session, shop.interactions), items=shop.items, k=10, **options)
    assert fitted.local.summary.repaired
    assert_same_lists(
        local(fitted.recommend()), fairshot.fit(shop.interactions, items=shop.items, k=10, **options).recommend(), 1e-3
    )


def test_a_sample_stands_for_all_and_the_audit_equals_the_local_one(session, spark, shop, policy):
    interactions = frame(session, shop.interactions)
    fitted = spark.fit(interactions, items=frame(session, shop.items), pool="new", k=10, sample_users=600)
    assert (len(fitted.local.state.data.users), len(fitted.local.state.pool)) == (600, len(policy.state.pool))
    lists = fitted.recommend().persist()
    found = spark.audit(lists, truth=frame(session, shop.truth), interactions=interactions)
    expected = fairshot.audit(local(lists), truth=shop.truth, interactions=shop.interactions)
    assert dict(found) == pytest.approx(dict(expected))
    assert "Columns of The lists table that are not used: score, fallback." in found.notes
    base = fairshot.audit(policy.base.recommend(), truth=shop.truth)
    assert found["ndcg@10"] > 0.97 * base["ndcg@10"]
    assert found["mdg_zero_share"] < base["mdg_zero_share"]


def test_sparks_own_als_is_taken_as_vectors(session, spark, shop):
    from pyspark.ml.recommendation import ALS

    pairs = shop.interactions.select(pl.all().str.extract(r"(\d+)").cast(pl.Int32), rating=1.0)
    model = ALS(userCol="user_id", itemCol="item_id", implicitPrefs=True, maxIter=2, numUserBlocks=2, numItemBlocks=2)
    model = model.fit(frame(session, pairs))
    lists = local(spark.fit(frame(session, pairs), model=model, method="none", k=5).recommend(k=5))
    vectors = {f"{side}_vectors": pl.DataFrame(getattr(model, f"{side}Factors").toArrow()) for side in ("user", "item")}
    expected = fairshot.fit(pairs, method="none", k=5, **vectors).recommend()
    assert_same_lists(lists, expected)
    assert lists.schema["item_id"] == lists.schema["user_id"] == expected.schema["user_id"] == pl.Int64
    with pytest.raises(FairshotError, match="On Spark the model is"):
        spark.fit(frame(session, pairs), model=model, method="gen")


@pytest.fixture
def connected(session, monkeypatch):
    """A Spark Connect client of the same cluster."""
    from pyspark.sql.connect.session import SparkSession

    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    client = SparkSession(f"sc://127.0.0.1:{session.conf.get('spark.connect.grpc.binding.port')}")
    SparkSession._set_default_and_active_session(client)
    client.conf.set("spark.sql.shuffle.partitions", "1")
    yield client
    client.stop()


def test_over_spark_connect_an_export_gives_the_local_lists(connected, spark, shop, policy):
    numbered = pl.col("^.*_id$").str.extract(r"(\d+)").cast(pl.Int32)
    bought = shop.interactions.filter(pl.col("user_id") < "reader-00100").select(numbered, action=pl.lit("buy"), qty=1)
    changes = (
        bought[::5].with_columns(qty=-1),
        bought[1::5].with_columns(pl.col("item_id") // 2, action=pl.lit("view")),
        bought[:3].with_columns(user_id=None),
    )
    export = pl.concat([bought, *changes], how="vertical_relaxed").cast({"item_id": pl.Decimal(12, 2)})
    orders = frame(connected, export)
    options = {"items": shop.items.with_columns(numbered), "method": "none", "k": 5}
    with pytest.raises(FairshotError, match="action has the values buy, view"):
        spark.fit(orders, **options)
    fitted = spark.fit(orders, like="buy", **options)
    expected = fairshot.fit(export, like="buy", **options)
    lists = local(fitted.recommend())
    assert_same_lists(lists, expected.recommend(), 1e-3)
    assert lists.schema["user_id"] == lists.schema["item_id"] == expected.recommend().schema["item_id"] == pl.Int64
    assert "3 rows with no customer" in " ".join(fitted.local.summary.read)
    assert_same_lists(local(spark.distribute(policy, connected).recommend()), policy.recommend())


def test_spark_mls_vectors_are_read_as_arrays_are(session):
    from pyspark.ml.functions import array_to_vector

    from fairshot.integrations.spark import frames

    arrays = frame(session, pl.DataFrame({"id": [1], "array": [[1.0, 2.0]]}))
    vectors = arrays.select("id", array_to_vector("array").alias("features"))
    reader = Reader()
    for source in vectors, frames.vectors(reader, vectors, reader.item):
        assert read_side(reader, frames.collected(source), reader.item).values.tolist() == [[1, 2]]


def test_a_worker_killed_part_way_changes_no_list(session, spark, policy, tmp_path):
    psutil, mark = need("psutil"), tmp_path / "killed"
    ours = psutil.Process().pid

    def die_once(batches):
        import psutil
        from pyspark import TaskContext

        for batch in batches:
            yield batch
            if TaskContext.get().partitionId() == 2 and not mark.exists():
                mark.touch()
                parents = psutil.Process().parents()
                assert ours in [parent.pid for parent in parents]
                os.kill(next(parent for parent in parents if parent.name() == "java").pid, signal.SIGKILL)

    lists = spark.distribute(policy, session).recommend()
    assert_same_lists(local(lists.mapInArrow(die_once, lists.schema)), policy.recommend())
    assert mark.exists()
