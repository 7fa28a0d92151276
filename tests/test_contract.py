"""What every model must do under every method."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from manual import ROOT, examples
from needs import need

import fairshot
from fairshot import FairshotError
from fairshot.data.inputs import Sources
from fairshot.io.reader import Reader
from fairshot.methods import METHODS, Exposure
from fairshot.models import ALS, MF, MODELS, FittedModel, Model, Product
from fairshot.models.neural.base import Neural
from fairshot.policy.fitting.preparation import prepare
from fairshot.ranking import workers
from fairshot.workflows.generated import generate_shop

SHOP = generate_shop(users=400, items=400, seed=2)
LATE = SHOP.truth["item_id"].unique().sort().head(20).implode()
TIMED = SHOP.interactions.with_columns(
    timestamp=1.7e9 + np.random.default_rng(0).uniform(0, 3e7, SHOP.interactions.height)
)
PAIR = ["user_id", "item_id"]

# The manual's model and method, which live outside the package.
OWN_CODE = [code for _, code in examples(ROOT / "docs" / "extending.md") if "\nclass " in code]
OWN = {"__name__": __name__}
exec("\n".join(OWN_CODE), OWN)
ALL_MODELS = MODELS | {"own": OWN["Profile"]}
ALL_METHODS = METHODS | {"own": OWN["Centred"]}


@pytest.mark.parametrize(
    ("model", "pool"),
    [
        *((model, "new") for model in ALL_MODELS),
        *((model, "all") for model in ("temporal", "content", "als", "heater", "own")),
    ],
)
def test_every_model_works_with_every_method_and_can_be_saved_and_updated(model, pool, tmp_path):
    neural = issubclass(ALL_MODELS[model], Neural) and need("torch")
    settings = {"epochs": 6, "factors": 16} if neural else {"epochs": 40} if model in ("mf", "twix") else {}
    late = pl.col("item_id").is_in(LATE)
    with workers.using(1):
        sources = Sources(TIMED if model == "temporal" else SHOP.interactions, SHOP.items.filter(~late))
        prepared = prepare(Reader(), sources, pool=pool, k=10, max_loss=5, model=ALL_MODELS[model](**settings))
        policies = {name: fairshot.Policy(prepared.fair(method())) for name, method in ALL_METHODS.items()}
    for method, policy in policies.items():
        policy.save(tmp_path / method)
        lists = policy.recommend()
        assert fairshot.load(tmp_path / method).recommend().equals(lists)
        feedback = pl.concat(
            [
                lists.filter(rank=1).select(PAIR).head(3),
                SHOP.interactions.head(9).with_columns(user_id=pl.lit("newcomer")),
            ]
        )
        later = fairshot.update(tmp_path / method, items=SHOP.items.filter(late), feedback=feedback, threads=1)
        assert not later.recommend(["newcomer"])["fallback"].any()
        for one, seen in ((lists, SHOP.interactions), (later.recommend(), pl.concat([SHOP.interactions, feedback]))):
            assert one.join(seen, on=PAIR).is_empty()
            assert one["score"].is_finite().all()
            assert (one.group_by("user_id").agg(pl.col("item_id").n_unique())["item_id"] == 10).all()
    if pool == "new" and model != "mf":  # mf predicts ratings, and these are all 1.
        arrivals = fairshot.load(tmp_path / "none").recommend(candidates=LATE[0], k=5)
        truth = SHOP.truth.filter(late)
        chance = fairshot.audit(fairshot.reference_lists("random", truth), truth=truth)["ndcg@5"]
        assert fairshot.audit(arrivals, truth=truth)["ndcg@5"] > 1.4 * chance


def test_the_outside_classes_are_short():
    assert [len(code.splitlines()) < 40 for code in OWN_CODE] == [True, True]


def test_objects_give_the_same_lists_as_names_and_settings():
    by_object = fairshot.fit(SHOP.interactions, model=ALS(factors=16), method=Exposure(strength=0.05))
    by_name = fairshot.fit(SHOP.interactions, model="als", method="exposure", set={"factors": 16, "strength": 0.05})
    mixed = fairshot.fit(
        SHOP.interactions, model=ALS(factors=8), method=Exposure(), set={"factors": 16, "strength": 0.05}
    )
    assert by_object.summary.repaired
    assert by_object.recommend().equals(by_name.recommend())
    assert mixed.summary.changed(recipe=None) == by_name.summary.changed(recipe=None)


def test_a_process_without_the_users_classes_serves_and_keeps_the_policy_but_says_why_it_cannot_update(tmp_path):
    options = {"items": SHOP.items, "pool": "new", "model": OWN["Profile"](), "method": OWN["Centred"](), "max_loss": 5}
    policy = fairshot.fit(SHOP.interactions, **options)
    policy.save(tmp_path / "policy")
    code = """
import fairshot
policy = fairshot.load("policy")
policy.write("lists.parquet"), policy.base.recommend(), policy.save("copy")
policy.updated(retire=["book-00001"])
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "Profile. Import it before you load" in done.stderr
    assert pl.read_parquet(tmp_path / "lists.parquet").equals(policy.recommend())
    gone = policy.state.pool.ids[0]
    assert (
        fairshot.update(tmp_path / "copy", retire=[gone]).recommend().equals(policy.updated(retire=[gone]).recommend())
    )


class Misshapen(Model):
    def fit(self, training, validation_score=None):
        return FittedModel(self, Product([[1]], [[1]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"model": MF(rate=1e9)}, "mf model diverged"),
        (lambda: need("implicit") and {"model": "twix", "set": {"rate": 1e30, "epochs": 5}}, "twix model diverged"),
        (lambda: {"model": Misshapen()}, r"Misshapen model gave a scorer of \(1, 1\)"),
        (lambda: {"model": ALS}, "must be a name or an object"),
        (lambda: {"model": ALS(factor=3)}, "Did you mean factors"),
        (lambda: {"method": Exposure(strength=-1)}, "strength cannot be -1"),
        (lambda: {"max_los": 1}, "Did you mean max_loss"),
    ],
)
def test_an_estimator_that_cannot_work_is_refused(options, message):
    with pytest.raises(FairshotError, match=message):
        fairshot.fit(SHOP.interactions, **options())


def test_a_neural_policy_is_the_same_at_any_thread_count_and_ranks_without_pytorch(tmp_path):
    torch = need("torch")
    state = torch.get_num_threads(), torch.get_rng_state().tolist()
    options = {"items": SHOP.items, "model": "heater", "method": "none", "pool": "new", "set": {"factors": 8}}
    first, second = (fairshot.fit(SHOP.interactions, threads=threads, **options) for threads in (1, 2))
    assert first.recommend().equals(second.recommend())
    assert first.summary.settings["epochs"] < 25
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == state
    first.save(tmp_path / "policy")
    code = "import sys; sys.modules['torch'] = None; import fairshot; print(len(fairshot.load('policy').recommend()))"
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)) == 400 * 20
