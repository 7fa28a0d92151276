"""What the report says, read without a browser."""

import html
import itertools
import re
from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from reports.small_lists import lists, pairs

import fairshot
from fairshot import FairshotError
from fairshot.reports.pages.charts import Axis, Chart, Series
from fairshot.reports.text.advice import advice
from fairshot.reports.text.finding import finding, headline
from fairshot.reports.text.terms import Glossary

USERS = [f"u{number:02}" for number in range(40)]
OWN_LIKES = pairs(*((user, f"i{user}") for user in USERS))


def placing(first, second=0):
    """Lists of two. So many users have the item that they like first, and so many second. The rest lack it."""
    places = [["i", "x"]] * first + [["x", "i"]] * second + [["x", "y"]] * (len(USERS) - first - second)
    return lists(**{user: [item + user for item in items] for user, items in zip(USERS, places, strict=True)})


def words(page):
    """The text between the page's title and its footer."""
    body = re.sub(r"<script.*?</script>", "", page[page.index("<header>") : page.index("<footer")], flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def reported(tmp_path, call, given, **options):
    result = call(given, report=tmp_path / "report.html", **options)
    return result, (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("with_truth", [True, False])
def test_only_a_policys_own_lists_are_credited_to_fairshot(with_truth, policy, shop, tmp_path):
    options = {"policy": policy, "truth": shop.truth if with_truth else None}
    own = policy.recommend()
    theirs = own.with_columns(rank=11 - pl.col("rank"))
    assert "With fairshot, that is" in words(reported(tmp_path, fairshot.audit, own, **options)[1])
    for other in theirs, policy.base.recommend():
        text = words(reported(tmp_path, fairshot.audit, other, **options)[1])
        assert "In these lists, that is" in text
        assert not re.search("fairshot|fair shot|budget", text)


def test_what_is_expected_is_kept_apart_from_what_was_measured(policy, tmp_path):
    text = words(reported(tmp_path, fairshot.audit, policy.recommend(), policy=policy)[1])
    assert "The cost is not measured yet." in text
    assert "With no later likes to measure on, fairshot expects" in text
    assert text.index("measured on the lists alone") < text.index("How was this made? Any") < text.index("Expected on")


@pytest.mark.parametrize("sellers", [["Ann", None, "Bo", " "], ["Ann|Bo", None, "|", ""], [["Ann"], [], None, [""]]])
def test_items_with_no_provider_have_a_row_and_the_totals_add_up(sellers):
    items = pl.DataFrame({"item_id": [*"abcd"], "by": sellers})
    result = fairshot.audit(lists(u="abc", v="db"), truth=pairs(("u", "b"), ("v", "d")), items=items, provider="by")
    name, count, exposure, gain = result.by_provider.row(-1)
    unowned = 2 if "Bo" in sellers else 3
    assert (name, count) == ("(no provider)", unowned)
    assert (exposure, gain) == pytest.approx((2 * 0.63093 + 1 + 0.5 * (unowned == 3), (0.63093 + 1) / 2))
    assert result.by_provider["exposure"].sum() == pytest.approx(2 + 2 * 0.63093 + 0.5)


def test_items_with_no_group_have_a_row_but_are_not_the_worst_group():
    items = pl.DataFrame({"item_id": [*"ab"], "kind": ["Folk", None]})
    result = fairshot.audit(lists(u="a", v="a"), truth=pairs(("u", "a"), ("v", "b")), items=items, group="kind")
    assert {name: group.figures["mdg_all"] for name, group in result.groups.items()} == {"Folk": 1, "(no group)": 0}
    assert result["mdg_min_group"] == 1


def test_the_verdict_of_a_comparison_is_the_same_in_every_order(tmp_path):
    # NDCG is 35/40, 34/40 and .63093; and 5, 6 and 0 of the 40 items reach nobody.
    given = {"a": placing(35), "b": placing(34), "c": placing(0, 40)}
    openings = set()
    for order in itertools.permutations(given):
        result, page = reported(tmp_path, fairshot.compare, {name: given[name] for name in order}, truth=OWN_LIKES)
        openings.add(words(page).partition("How do the lists differ?")[0])
        assert (result.leaders["ndcg@2"].name, result.leaders["ndcg@2"].close) == ("a", ["b"])
    (opening,) = openings
    assert "“c” is best for items' reach. That lead is more than chance." in opening
    assert "For accuracy, “a” leads, but its lead over “b” may be chance." in opening


def test_a_few_users_give_no_clear_lead():
    given = {"a": lists(u="ab", v="ab"), "b": lists(u="ba", v="ba")}
    result = fairshot.compare(given, truth=pairs(("u", "a"), ("v", "a")))
    assert result.differences["b"].intervals["ndcg@2"] == pytest.approx((0.63093 - 1,) * 2, abs=1e-5)
    assert headline(result) == "No one set of lists is clearly the best at anything."


def test_the_verdict_says_who_was_left_out():
    result = fairshot.compare([placing(40), placing(40).tail(60)], truth=OWN_LIKES)
    assert finding(result)[-1] == "This holds for the 30 users that all the lists have, and leaves out 10."


@pytest.mark.parametrize(
    ("before", "after", "budget", "said", "advised"),
    [
        ((30,), (31,), 1, "No clear change.", "Keep the base lists"),
        ((20,), (40,), 1, "More items reach their audience. Accuracy rises.", "Go on to a live test"),
        ((25,), (0, 40), 1, "More items reach their audience. No clear change in accuracy.", "Try it on a share"),
        ((34,), (0, 40), 1, "More items reach their audience. Accuracy falls.", "Do not launch"),
        ((34,), (0, 40), 50, "More items reach their audience. Accuracy falls.", "Go on to a live test"),
        ((40,), (20,), 90, "Fewer items reach their audience. Accuracy falls.", "Keep the base lists"),
    ],
)
def test_the_headline_and_the_advice_follow_the_intervals(before, after, budget, said, advised, policy):
    compared = fairshot.compare({"Base": placing(*before), "Fair": placing(*after)}, truth=OWN_LIKES)
    summary = policy.summary.changed(max_loss=budget)
    run = replace(compared, leaders={}, against_base=True, from_policy=True, summary=summary)
    assert headline(run) == said
    assert advice(run)[0].startswith(advised)


def test_a_run_whose_change_is_inside_its_interval_says_so(policy, shop, tmp_path):
    """Twenty users like an item that is first in both of their lists, and one likes an item that was promoted."""
    base, fair = (one.recommend().drop("score") for one in (policy.base, policy))
    same = fair.join(base, on=fair.columns).filter(rank=1).sort("user_id").unique("item_id", keep="first").head(20)
    promoted = fair.join(base, on="item_id", how="anti").join(same, on="user_id", how="anti").sort("user_id").head(1)
    truth = pl.concat([same, promoted]).drop("rank")
    run = fairshot.run(shop.interactions, items=shop.items, truth=truth, pool="new", k=10, out=tmp_path)
    assert [audit["mdg_zero_share"] for audit in run.audits] == [1 / 21, 0]
    assert run.audits[1]["ndcg@10"] > run.audits[0]["ndcg@10"]
    page = (tmp_path / "report.html").read_text()
    assert '<p class="headline">No clear change.</p>' in page
    assert not re.search("Accuracy (rises|falls)", page)


def test_the_page_has_its_title_its_date_and_its_options_but_no_table(tmp_path):
    options = {"truth": OWN_LIKES, "title": "Q1 <b>", "gain": "recall", "set": {"threshold": 2}}
    page = reported(
        tmp_path, fairshot.audit, placing(3).with_columns(item_id=pl.lit("iu00")).filter(rank=1), **options
    )[1]
    assert words(page).startswith(f"Q1 <b> Report of {date.today().day} {date.today():%B %Y}")
    listed = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page[page.index("<footer") :]))
    assert listed == {
        "Lists": "given in Python",
        "--truth": "given in Python",
        "--gain": "recall",
        "--set": "threshold=2",
    }


def test_an_example_shows_titles_and_what_moved_but_not_whose_list_it_is(tmp_path):
    items = pl.DataFrame({"item_id": [*"abcd"], "title": ["Alpha", "Beta", "Gamma", None]})
    given = {"old": lists(alice="abc", bob="abc"), "new": lists(alice="abc", bob="bda")}
    page = reported(tmp_path, fairshot.compare, given, items=items)[1]
    assert "1 item added in the top 3 old Alpha Beta Gamma dropped new Beta up 1 d added Alpha" in words(page)
    assert page.count("Unnamed user") == 1
    assert not re.search("alice|bob", page)
    assert "Unnamed user" not in reported(tmp_path, fairshot.compare, given, items=items, examples=0)[1]
    with pytest.raises(FairshotError, match="examples must be from 0 to 20"):
        fairshot.compare(given, examples=-1)


def test_every_section_defines_the_terms_that_it_uses(policy, shop, tmp_path):
    page = reported(tmp_path, fairshot.audit, policy.recommend(), truth=shop.truth, policy=policy)[1]
    checked = set()
    for section in re.sub(r"<(script|style).*?</\1>", "", page, flags=re.DOTALL).split("<section>"):
        for term in {*re.findall("NDCG|MDG|eRMSE|Gini", section)}:
            assert re.search(f"<dt>[^<]*{term}[^<]*</dt>", section)
            checked.add(term)
    assert len(checked) == 4


def test_a_glossary_gives_a_term_once():
    glossary = Glossary()
    assert [name for name, _ in glossary.first_used("NDCG@5", ["Gini"])] == ["Accuracy (NDCG)", "Gini"]
    assert glossary.first_used("Gini") == []


def test_an_axis_tells_close_ticks_apart_and_keeps_a_share_within_100_percent():
    def ticks(values, spread):
        svg = Chart("", Axis(""), Axis("", ".0%"), [Series("", [0, 1], values, "dots", spread)]).svg()
        return re.findall(r'text-anchor="end"[^>]*>([^<]*)', svg)

    assert ticks([0.5, 0.51], None) == ["50.0%", "50.5%", "51.0%"]
    assert ticks([0.7, 0.99], [0.1, 0.1])[-1] == "100%"
