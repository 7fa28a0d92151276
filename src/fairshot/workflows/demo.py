"""`demo`: the true pipeline on a generated shop."""

from pathlib import Path

from fairshot.errors import FairshotError
from fairshot.io.files import replacing
from fairshot.io.reader import Location
from fairshot.workflows.generated import SEASON_DAYS, TODAY, generate_shop, in_time
from fairshot.workflows.run import Run, run

PREFACE = "This is a generated bookshop with launches and popularity bias. Its data is made up; the pipeline is real."


def demo(out: Location = "fairshot-demo", *, threads: int | None = None, progress: bool = True) -> Run:
    """Run on a generated shop, and leave its three tables in `out`/generated to try other commands on.

    Args:
        out: The folder.
        threads: How many to use. By default one a core.
        progress: Whether to show bars.
    """
    folder = Path(out)
    shop = in_time(generate_shop())
    if folder.is_dir() and any(folder.iterdir()) and not _is_demo(folder):
        raise FairshotError(f"{folder} holds something other than a demo. Choose a new or empty folder for --out.")
    result = run(
        shop.interactions,
        items=shop.items,
        truth=shop.truth,
        pool="new",
        listed_column="listed",
        as_of=TODAY,
        horizon=f"{SEASON_DAYS}d",
        group="genres",
        out=folder,
        preface=PREFACE,
        threads=threads,
        progress=progress,
    )
    for name, table in vars(shop).items():
        with replacing(folder / "generated" / f"{name}.csv") as file:
            table.write_csv(file, datetime_format="%F %T")
    return result


def _is_demo(folder: Path) -> bool:
    report = folder / "report.html"
    return report.is_file() and PREFACE.encode() in report.read_bytes()
