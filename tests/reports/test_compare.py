import polars as pl
import pytest

import fairshot
from fairshot import FairshotError


@pytest.fixture(scope="module")
def comparison(policy, shop):
    lists = {"base": policy.base.recommend(), "same": policy.base.recommend(), "=a|b_{%}": policy.recommend()}
    return fairshot.compare(lists, truth=shop.truth, policy=policy)


def test_figures_are_the_audits_and_intervals_are_paired(comparison, policy, shop):
    alone, fair = (
        fairshot.audit(policy.recommend(), truth=shop.truth, policy=policy),
        comparison.differences["=a|b_{%}"],
    )
    assert dict(comparison.last) == dict(alone)
    assert set(comparison.differences["same"].intervals.values()) == {(0, 0)}
    for key in ("ndcg@10", "mdg_all", "gini"):
        (low, high), (own_low, own_high) = fair.intervals[key], alone.intervals[key]
        assert low < fair.figures[key] == alone[key] - comparison.first[key] < high
        assert high - low < 0.7 * (own_high - own_low)


def test_a_name_stays_text_in_every_form(comparison):
    assert r"| =a\|b\_{%} |" in comparison.to_markdown()
    assert r"& =a\textbar{}b\_\{\%\} &" in comparison.to_latex()
    table = pl.read_csv(comparison.to_csv().encode()).filter(figure="ndcg@10")
    assert table["lists"].to_list() == ["base", "same", "'=a|b_{%}"]
    assert table["value"].to_list() == [audit["ndcg@10"] for audit in comparison.audits.values()]


def test_no_input_and_no_strangers_page_is_overwritten(write):
    lists, page = write("user_id,item_id,rank\nu,a,1\n"), write("<p>mine", "index.html")
    with pytest.raises(FairshotError, match="overwrite the input"):
        fairshot.compare([lists, lists], out=lists)
    with pytest.raises(FairshotError, match="not an earlier report"):
        fairshot.audit(lists, report=page)
