"""What every model must do under every method."""

import subprocess
import sys

import polars as pl
import pytest
from needs import need

import fairshot
from fairshot.data.inputs import Sources
from fairshot.fairness import METHODS
from fairshot.io.reader import Reader
from fairshot.models import MODELS
from fairshot.models.neural.base import Neural
from fairshot.policy.options import Options
from fairshot.policy.preparation import prepare
from fairshot.ranking import workers
from fairshot.workflows.generated import generate_shop

SHOP = generate_shop(users=400, items=400, seed=2)
LATE = SHOP.truth["item_id"].unique().sort().head(20).implode()
PAIR = ["user_id", "item_id"]


@pytest.mark.parametrize(
    ("model", "pool"),
    [*((model, "new") for model in MODELS), *((model, "all") for model in ("content", "als", "heater"))],
)
def test_every_model_works_with_every_method_and_can_be_saved_and_updated(model, pool, tmp_path):
    neural = issubclass(MODELS[model], Neural) and need("torch")
    settings = {"epochs": 6, "factors": 16} if neural else {"epochs": 40} if model in ("mf", "twix") else {}
    late = pl.col("item_id").is_in(LATE)
    with workers.using(1):
        sources, options = Sources(SHOP.interactions, SHOP.items.filter(~late)), Options(pool=pool, k=10, max_loss=5)
        prepared = prepare(Reader(), sources, options, model=model, settings=settings)
        policies = {method: prepared.policy(method) for method in METHODS}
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
        assert "fallback" not in later.recommend(["newcomer"])
        for one, seen in ((lists, SHOP.interactions), (later.recommend(), pl.concat([SHOP.interactions, feedback]))):
            assert one.join(seen, on=PAIR).is_empty()
            assert one["score"].is_finite().all()
            assert (one.group_by("user_id").agg(pl.col("item_id").n_unique())["item_id"] == 10).all()
    if pool == "new" and model != "mf":  # mf predicts ratings, and these are all 1.
        arrivals = fairshot.load(tmp_path / "none").recommend(candidates=LATE[0], k=5)
        truth = SHOP.truth.filter(late)
        chance = fairshot.audit(fairshot.reference_lists("random", truth), truth=truth)["ndcg@5"]
        assert fairshot.audit(arrivals, truth=truth)["ndcg@5"] > 1.4 * chance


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
