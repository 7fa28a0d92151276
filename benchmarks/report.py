"""How long a report of many items takes to open, to search and to sort, in each browser.

python benchmarks/report.py [ITEMS]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import fairshot

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reports.browsers import BROWSERS, start, visit

RUNS = 5
USERS = 20_000
SLOTS = 20
QUERIES = "a", "7", "café", "don't story", "seller 12", "no such title"

# Each time runs to the end of the frame that shows the result. Opening takes in every table, and the search's index.
TIMED = """
const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
const timed = async work => {
  const start = performance.now();
  work();
  await frame();
  return performance.now() - start;
};
const table = document.querySelector("search-table");
const box = table.querySelector("input");
const search = text => timed(() => { box.value = text; box.dispatchEvent(new Event("input")); });
return (async () => {
  await frame();
  await frame();
  const opened = performance.now();
  table.scrollIntoView();
  await frame();
  const searches = [];
  for (const text of arguments[0]) searches.push(await search(text));
  await search("");
  const headings = table.querySelectorAll("thead button");
  const sorts = [];
  for (const heading of [headings[headings.length - 1], headings[0]]) sorts.push(await timed(() => heading.click()));
  return [opened, Math.max(...searches), ...sorts];
})();
"""


def write_report(items: int, path: Path) -> None:
    """Two sets of lists, with titles, providers, groups and later likes: the widest table that a run makes."""
    generator = np.random.default_rng(0)
    words = np.array(["The", "Café", "Don’t", "Story", "Night", "Garden", *(f"word{n}" for n in range(200))])  # noqa: RUF001
    catalogue = pl.DataFrame(
        {
            "item_id": np.arange(items),
            "title": [" ".join(row) for row in generator.choice(words, (items, 5))],
            "seller": [f"Seller {number}" for number in generator.integers(items // 10, size=items)],
            "shelf": [f"Shelf {number}" for number in generator.integers(30, size=items)],
        }
    )

    def pairs() -> pl.DataFrame:
        rows = np.arange(USERS * SLOTS)
        drawn = (items * generator.random(len(rows)) ** 2).astype(int)
        table = pl.DataFrame({"user_id": rows // SLOTS, "item_id": drawn, "rank": rows % SLOTS + 1})
        return table.unique(["user_id", "item_id"])

    lists = {"Base": pairs(), "Fair": pairs()}
    truth = pl.concat([pairs(), *(one.sample(fraction=0.1, seed=0) for one in lists.values())]).drop("rank")
    past = pairs().drop("rank")
    fairshot.compare(
        lists, truth=truth, interactions=past, items=catalogue, provider="seller", group="shelf", report=path
    )


def main(items: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        write_report(items, path)
        print(f"{items:,} items, {path.stat().st_size / 1e6:.1f} MB. Milliseconds: median (worst) of {RUNS}.\n")
        print("| Browser | Open | Slowest search | Sort by a number | Sort by title |\n|---|---|---|---|---|")
        for name in BROWSERS:
            with start(name, folder) as browser:
                time.sleep(5)  # A browser is busy for a while after it starts.
                runs = []
                for _ in range(RUNS):
                    browser.get("about:blank")
                    visit(browser, path)
                    runs.append(browser.execute_script(TIMED, QUERIES))
                cells = (f"{statistics.median(times):.0f} ({max(times):.0f})" for times in zip(*runs, strict=True))
                print(f"| {name.title()} {browser.capabilities['browserVersion']} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
