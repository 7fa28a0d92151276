import numpy as np
import polars as pl
import pytest

import fairshot
from fairshot import FairshotError
from fairshot.workflows.backtest_page import BASE, TRENDING, Performance, Replayed, advice
from fairshot.workflows.generated import TODAY


def test_a_window_is_the_fit_of_its_date_measured_on_what_followed(timed_shop, command, tmp_path):
    timed_shop.interactions.write_csv("orders.csv")
    timed_shop.items.write_csv("books.csv")
    options = "--items books.csv --listed-column listed --horizon 60d -k 10 --windows 9 --title Spring --out out"
    status, output = command("backtest", "orders.csv", "--as-of", TODAY, *options.split())
    assert status == 0
    assert "as the log has no more" in output
    assert output.splitlines()[-2].startswith("Recommended: --max-loss")
    assert "<h1>Spring</h1>" in (tmp_path / "out" / "report.html").read_text()
    assert "reader-" not in (tmp_path / "out" / "report.html").read_text()
    results = pl.read_csv(tmp_path / "out" / "results.csv").filter(window_start="2026-04-02")
    assert results["lists"].to_list() == [TRENDING, BASE, "1%", "3%", "8%"]
    base, *promoted = results["unreached"][1:]
    assert max(promoted) < base / 2

    fit = {"listed_column": "listed", "horizon": "60d", "k": 10, "as_of": "2026-04-02", "method": "none"}
    policy = fairshot.fit(timed_shop.interactions, items=timed_shop.items, **fit)
    truth = timed_shop.interactions.filter(pl.col("timestamp") >= pl.date(2026, 4, 2))
    assert results["ndcg"][1] == pytest.approx(
        fairshot.audit(policy.recommend(truth), truth=truth)["ndcg@10"], rel=0.03
    )


def runs(**lists):
    """From each set's NDCG over 400 users, and how many of 100 new items it leaves unreached."""
    noise = np.resize([-0.001, 0.001], 400)
    replayed = [
        Replayed("", name, None, pl.DataFrame({"ndcg": ndcg + noise, "returning": True}), np.arange(100) < unreached)
        for name, (ndcg, unreached) in lists.items()
    ]
    return {one.name: Performance.of(replayed, one.name) for one in replayed}


@pytest.mark.parametrize(
    ("trending", "weak", "strong", "said"),
    [
        (0.1, (0.199, 70), (0.19, 50), "Recommended: --max-loss 8."),
        (0.1, (0.199, 70), (0.186, 67), "Recommended: --max-loss 1."),  # Three more items for 6.5 more points.
        (0.1, (0.199, 70), (0.17, 10), "Recommended: --max-loss 1."),  # 8% really cost 15%.
        (0.195, (0.199, 70), (0.19, 50), "Recommended: --max-loss 1."),
        (0.1, (0.199, 80), (0.19, 79), "Do not launch the promotion"),
        (0.21, (0.199, 70), (0.19, 50), "Do not launch: the base lists"),
    ],
)
def test_the_advice(trending, weak, strong, said):
    assert advice(runs(**{TRENDING: (trending, 99), BASE: (0.2, 80), "1%": weak, "8%": strong})).startswith(said)


def test_a_log_that_cannot_be_replayed_is_refused_with_the_cause(timed_shop, tmp_path):
    with pytest.raises(FairshotError, match="needs times"):
        fairshot.backtest(timed_shop.interactions.drop("timestamp"), out=tmp_path)
    with pytest.raises(FairshotError, match="too short or thin"):
        fairshot.backtest(timed_shop.interactions, horizon="180d", out=tmp_path)
