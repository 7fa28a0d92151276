import polars as pl
import pytest

import fairshot
from fairshot import FairshotError

PAIR = ["user_id", "item_id"]


@pytest.mark.parametrize("method", ["opportunity", "exposure", "scale"])
def test_ranks_are_those_of_the_lists_and_the_moves_add_up(method, shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", method=method, k=10, max_loss=3)
    # One user's product rounds otherwise than a block's, which can swap a near-tie.
    apart = [(pl.col("score") - pl.col("score").shift(step)).abs() > 1e-5 for step in (-1, 1)]
    with pytest.warns(UserWarning, match="planned for k = 10"):
        fair_lists, base_lists = (one.recommend(k=1000).filter(apart) for one in (policy, policy.base))
    ranks = fair_lists.filter(pl.col("rank") <= 10).join(base_lists, on=PAIR).sort("rank_right", *PAIR).tail(5)
    assert ranks.height == 5
    for user, item, fair, base in ranks.select(*PAIR, "rank", "rank_right").rows():
        found = policy.explain(user, item)
        assert (found.base_rank, found.fair_rank, found.listed) == (base, fair, True)
        assert sum(found.moves.values()) == base - fair
        if method != "scale":
            own = found.moves[f"its own price, {found.price:.3g}"]
            assert own > 0 if method == "opportunity" else own * found.price >= 0
        assert f"base rank {base} and fair rank {fair}" in str(found)


def test_it_says_why_an_item_can_never_be_listed(policy, shop):
    user, item = shop.interactions.row(0)
    assert "it is warm" in str(policy.explain(user, item))
    assert fairshot.fit(shop.interactions, method="none").explain(user, item).barred == "they have met it"
    assert policy.explain("stranger", policy.state.pool.ids[0]).fallback
    with pytest.raises(FairshotError, match="no item 'absent'"):
        policy.explain(user, "absent")
