"""The report, in a real browser."""

import shutil

import polars as pl
import pytest
from needs import need

import fairshot

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    path = need("chromium", shutil.which("chromium") or shutil.which("chromium-browser"))
    with need("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def run(shop, tmp_path_factory):
    hostile = pl.when(pl.col("item_id") == shop.truth["item_id"][0]).then(pl.lit(HOSTILE))
    items = shop.items.with_columns(hostile.otherwise(name).alias(name) for name in ("title", "genres", "author"))
    options = {"items": items, "truth": shop.truth, "group": "genres", "provider": "author"}
    return fairshot.run(shop.interactions, pool="new", k=10, out=tmp_path_factory.mktemp("run"), **options)


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_draws_offline_fits_the_screen_and_keeps_text_as_text(width, browser, run):
    page, requests, problems = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.goto(address := (run.out / "report.html").as_uri())
    assert "reach nobody who would like them" in page.inner_text(".finding")
    drawn = page.eval_on_selector_all("svg", "all => all.map(svg => svg.querySelector('.series').getBBox().width)")
    assert len(drawn) == 4
    assert min(drawn) > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.fill("#search", "ONERROR script")
    assert page.locator("#items td:first-child").all_inner_texts() == [HOSTILE]
    assert page.locator("img").count() == 0
    assert (requests, problems) == ([address], [])


def test_a_notebook_shows_the_same_page_in_a_frame(browser, run):
    page = browser.new_page()
    page.set_content(run._repr_html_())
    assert page.frame_locator("iframe").locator("#found").inner_text().startswith("Showing 25 of")


def test_what_is_expected_is_kept_apart_from_what_was_measured(policy, run, tmp_path):
    text = (run.out / "report.html").read_text()
    assert text.index("Measured on the truth") < text.index("<h2>Expected") < text.index("Expected on the pool")
    assert "reader-" not in text
    fairshot.audit(policy.recommend(), policy=policy, report=tmp_path / "early.html")
    early = (tmp_path / "early.html").read_text()
    assert "With no later matches to measure on, fairshot expects" in early
    assert "Lorenz" in early
    assert "Measured on the truth" not in early
