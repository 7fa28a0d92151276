"""The pages, in real browsers."""

import csv
import time
from importlib.resources import files

import polars as pl
import pytest
from needs import need
from reports.browsers import BROWSERS, resize, start, visit, wait_for_tables
from reports.small_lists import lists

import fairshot
from fairshot.reports.pages.charts import Axis, Chart, Series
from fairshot.reports.pages.page import Section, framed
from fairshot.reports.pages.search_table import SearchTable
from fairshot.reports.text.text_table import TextTable
from fairshot.workflows.findings import Findings

CSS = "css selector"
HOSTILE = "</script><img src=x onerror=alert(1)>"
FORMULA = '=HYPERLINK("x","a,b")'
A4 = 703  # In CSS pixels, less the page's margins.
TITLES = {3: HOSTILE, 4: FORMULA, 5: "Don’t Look Back", 6: "Don't Stop", 8: "Café 7", 9: "W" * 200}  # noqa: RUF001

CUT_OFF = """
const width = document.documentElement.clientWidth;
const outside = (box, frame) =>
  box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
const cut = [...document.body.querySelectorAll("*")].filter(one => {
  const box = one.getBoundingClientRect();
  if (one.matches("svg text")) return one.textContent && outside(box, one.closest("svg").getBoundingClientRect());
  return box.right > width + 1 || (one.matches("th, td") && one.scrollWidth > one.clientWidth + 1);
});
return [document.documentElement.scrollWidth - width, cut.map(one => one.outerHTML.slice(0, 80))];
"""
SET_OPEN = 'document.querySelectorAll("details").forEach(one => (one.open = arguments[0]));'
AS_IN_PRINT = """
const visit = rule => {
  if (rule.media?.mediaText === "print") rule.media.mediaText = "all";
  for (const inner of rule.cssRules ?? []) visit(inner);
};
visit(document.styleSheets[0]);
"""


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, downloads):
    with start(request.param, downloads) as started:
        yield started


@pytest.fixture(scope="module")
def pages(policy, shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    # Item n has the provider and the group of its title, and the first place in n lists. So its exposure is n.
    titles = [TITLES.get(number, f"Title {number}") for number in range(1, 31)]
    items = pl.DataFrame({"item_id": range(1, 31), "title": titles, "by": [[title] for title in titles]})
    shown = lists(**{f"u{item}-{at}": [item] for item in range(1, 28) for at in range(item)})
    fairshot.audit(shown, items=items, provider="by", group="by", report=folder / "small.html")

    hostile = pl.when(pl.col("item_id") == shop.truth["item_id"][0]).then(pl.lit(HOSTILE))
    items = shop.items.with_columns(hostile.otherwise(name).alias(name) for name in ("title", "genres", "author"))
    options = {"items": items, "truth": shop.truth, "policy": policy, "group": "genres", "provider": "author"}
    own = policy.recommend()
    fairshot.audit(own, title=HOSTILE, report=folder / "own.html", **options)
    several = {HOSTILE: own, "base": policy.base.recommend(), "a_very_long_file_name_" * 3: own, "same": own}
    fairshot.compare(several, report=folder / "compare.html", **options)
    fairshot.compare(dict(list(several.items())[1:3]), report=folder / "pair.html", **options)

    wide = TextTable("Wide", ["", *["Clicks on new items"] * 9], [["A method", *["1,234,567 ± 12,345"] * 9]])
    axes = Axis("Round"), Axis("A long title of an axis, which needs more room", ",.0f")
    chart = Chart("A long title of a chart, which needs more than one line", *axes, [Series("a", [1, 2], [0, 5e6])])
    trials = pl.DataFrame({"Item": ["a", "b"], "State": ["judged", "waiting"], "Estimate": [0.25, None]})
    trials = SearchTable("Trials", trials.cast({"State": pl.Enum(["waiting", "judged"])}), percent=["Estimate"])
    sections = [Section("Results", charts=[chart], tables=[wide], searchable=[trials])]
    Findings("Findings", ["A verdict."], sections, pl.DataFrame()).save(folder)
    return folder


class Table:
    """A searchable table, used as a reader does."""

    def __init__(self, browser, title):
        self.browser = browser
        self.root = browser.find_element(CSS, f"search-table[aria-label={title}]")

    def one(self, selector):
        return self.root.find_element(CSS, selector)

    def names(self):
        code = 'return [...arguments[0].querySelectorAll("tbody th")].map(cell => cell.firstChild.textContent)'
        return self.browser.execute_script(code, self.root)

    def status(self):
        return self.one("[role=status]").text

    def search(self, text):
        self.one("input").clear()
        self.one("input").send_keys(text)
        return self.names()

    def press(self, text):
        self.root.find_element("xpath", f".//button[.='{text}']").click()

    def choose(self, selector, text):
        self.one(selector).find_element("xpath", f"option[.='{text}']").click()

    def download(self, path):
        path.unlink(missing_ok=True)
        self.press("Download CSV")
        deadline = time.monotonic() + 30
        while not (path.exists() and path.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.02)
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("title", "amount", "status", "width"),
    [
        ("Items", "Exposure", "Outcome", 1280),
        ("Providers", "Exposure", "Status", 390),
        ("Groups", "Share of exposure", "Status", 1280),
    ],
)
def test_a_table_sorts_pages_filters_searches_and_downloads(title, amount, status, width, browser, pages, downloads):
    visit(browser, pages / "small.html", width)
    table = Table(browser, title)
    assert table.status() == "Showing 1 to 10 of 30."
    table.press(amount)
    assert table.names() == [f"Title {number}" for number in range(27, 17, -1)]
    table.press("Next")
    assert (table.status(), table.names()[0]) == ("Showing 11 to 20 of 30.", "Title 17")
    table.press("Previous")
    table.press(amount)
    assert table.names()[3:7] == ["Title 1", "Title 2", HOSTILE, FORMULA]
    table.choose("[name=size]", "25")
    assert len(table.names()) == 25

    table.choose(f"[data-column={status}]", "Not shown")
    assert sorted(table.names()) == ["Title 28", "Title 29", "Title 30"]
    assert table.search("itle 2") == ["Title 28", "Title 29"]
    assert table.status() == "Showing 1 to 2 of 2 found among 30."
    file = downloads / f"{title.lower()}.csv"
    assert [row[title[:-1]] for row in table.download(file)] == ["Title 28", "Title 29"]

    table.choose(f"[data-column={status}]", "All")
    assert table.search("don't") == table.search("DON’T") == ["Don’t Look Back", "Don't Stop"]  # noqa: RUF001
    assert table.search("cafe") == ["Café 7"]
    assert (table.search("zzz"), table.status()) == ([], "Nothing matches.")
    table.search(" ")
    rows = table.download(file)
    assert len(rows) == 30
    assert [row[title[:-1]] for row in rows[5:8]] == [HOSTILE, "'" + FORMULA, TITLES[5]]
    assert float(rows[-1][amount]) == pytest.approx(27 / (378 if title == "Groups" else 1), abs=1e-4)
    assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]


def test_a_short_id_comes_first_and_a_total_is_of_the_rows_found(browser, pages):
    visit(browser, pages / "small.html")
    items = Table(browser, "Items")
    items.press("Exposure")
    assert items.search("7") == ["Title 7", "Title 27", "Title 17", "Café 7"]
    providers = Table(browser, "Providers")
    assert providers.one("tfoot").text.split() == ["Total", "of", "30", "30", "378.0"]
    providers.search("don")
    assert providers.one("tfoot").text.split() == ["Total", "of", "2", "2", "11.0"]


def test_the_keyboard_alone_searches_sorts_and_pages(browser, pages):
    keys = need("selenium.webdriver").Keys
    visit(browser, pages / "small.html")
    table = Table(browser, "Items")
    table.search("title")
    for wanted in "Exposure", "Next", "Next":
        for _ in range(8):
            if browser.switch_to.active_element.text == wanted:
                break
            browser.switch_to.active_element.send_keys(keys.TAB)
        browser.switch_to.active_element.send_keys(keys.ENTER)
    assert table.names()[0] == "Title 1"
    assert table.one("[aria-sort=descending]").text == "Exposure"
    assert browser.switch_to.active_element.text == "Next"


def test_any_frame_makes_a_table(browser, pages):
    visit(browser, pages / "report.html")
    table = Table(browser, "Trials")
    for _ in range(2):
        table.press("Estimate")
        assert table.one("tbody").text.split() == ["a", "judged", "25.0%", "b", "waiting"]
    table.choose("[data-column=State]", "waiting")
    assert table.names() == ["b"]


@pytest.mark.parametrize("name", ["own", "compare", "pair", "small", "report"])
def test_nothing_is_cut_off_on_a_desk_a_tablet_a_phone_or_a4(name, browser, pages):
    visit(browser, pages / f"{name}.html")
    browser.execute_script(SET_OPEN, True)
    for width in 1280, 900, 390:
        resize(browser, width)
        assert browser.execute_script(CUT_OFF) == [0, []], width
    resize(browser, A4)
    browser.execute_script(SET_OPEN + AS_IN_PRINT, False)
    assert browser.execute_script(CUT_OFF) == [0, []]
    assert browser.execute_script('return [...document.querySelectorAll("table")].every(one => one.checkVisibility())')


def test_the_page_draws_offline_and_keeps_text_as_text(browser, pages):
    visit(browser, pages / "own.html")
    assert browser.title == browser.find_element(CSS, "h1").text == HOSTILE
    drawn = browser.execute_script('return [...document.querySelectorAll(".series")].map(one => one.getBBox().width)')
    assert (len(browser.find_elements(CSS, "svg")), min(drawn) > 0) == (4, True)
    for title in "Items", "Providers", "Groups":
        assert Table(browser, title).search("ONERROR script") == [HOSTILE]
    assert browser.find_elements(CSS, "img") == []
    assert browser.execute_script('return performance.getEntriesByType("resource").length') == 0
    rows = browser.execute_script(
        'return JSON.stringify([...document.querySelectorAll("search-table")].map(one => one.columns))'
    )
    assert "book-" in rows
    assert "reader-" not in browser.page_source + rows


@pytest.mark.parametrize(
    ("name", "width", "scheme"), [("own", 1280, "light"), ("own", 390, "dark"), ("report", 390, "light")]
)
def test_axe_finds_nothing(name, width, scheme, browser, pages):
    axe = next(files(need("axe_selenium_python")).rglob("axe.min.js")).read_text()
    visit(browser, pages / f"{name}.html", width)
    browser.execute_script(f'document.documentElement.style.colorScheme = "{scheme}"; {SET_OPEN} {axe}', True)
    found = browser.execute_script("return axe.run({resultTypes: ['violations']})")
    assert [(one["id"], one["nodes"][0]["html"]) for one in found["violations"]] == []
    assert "color-contrast" in {one["id"] for one in found["passes"]}


def test_a_notebook_shows_the_same_page_in_a_frame(browser, pages):
    (pages / "notebook.html").write_text("<meta charset=utf-8>" + framed((pages / "small.html").read_text()))
    visit(browser, pages / "notebook.html")
    browser.switch_to.frame(0)
    wait_for_tables(browser)
    browser.find_element("link text", "What should we do now?").click()
    assert browser.execute_script("return scrollY") > 0
    assert Table(browser, "Items").status() == "Showing 1 to 10 of 30."
    browser.switch_to.default_content()
