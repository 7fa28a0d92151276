"""The report's tables of every item, provider and group."""

from collections.abc import Mapping

import polars as pl

from fairshot.reports.evaluation.measuring import NO_PROVIDER
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.pages.search_table import SearchTable
from fairshot.reports.text.tables import item_names

_FIGURES = {"mdg": "Reach", "exposure": "Exposure", "exposure_share": "Share of exposure"}


def search_tables(evaluation: Evaluation) -> list[SearchTable]:
    """Those whose inputs were given."""
    return [_items(evaluation), *_providers(evaluation), *_groups(evaluation), *_trials(evaluation)]


def _trials(evaluation: Evaluation) -> list[SearchTable]:
    if evaluation.trials is None or evaluation.trials.is_empty():
        return []
    trials = evaluation.trials.with_columns(pl.col("item_id").cast(pl.String))
    by_item = evaluation.last.by_item
    names = by_item.select(pl.col("item_id").cast(pl.String), name=item_names(by_item))
    frame = trials.join(names, on="item_id", how="left", maintain_order="left").select(
        pl.col("name").fill_null(pl.col("item_id")).alias("New item"),
        pl.col("item_id").alias("Id"),
        pl.col("state").cast(pl.Enum(["on trial", "waiting", "judged"])).alias("State"),
        *(pl.col(name).alias(name.title()) for name in ("impressions", "clicks", "progress", "estimate")),
    )
    meanings = {
        "State": "On trial: today's lists show it. Waiting: its turn has not come. Judged: it is no longer promoted.",
        "Progress": "How much of a trial's showings it has had.",
        "Estimate": "Its clicks against what the model expects, as a multiple. It starts at 1.",
    }
    note = "Impressions and clicks are those that update was given as --shown."
    summed = ["Impressions", "Clicks"]
    return [
        SearchTable(
            "Trials",
            frame.sort("State", maintain_order=True),
            note=note,
            beneath=["Id"] * ("title" in by_item),
            percent=["Progress"],
            summed=summed,
            meanings=meanings,
        )
    ]


def _by_lists(tables: Mapping[str, pl.DataFrame], figure: str) -> dict[str, pl.Series]:
    """A column of the figure for each set of lists, if it was measured."""
    header = _FIGURES[figure]
    return {
        f"{header}: {name}" if len(tables) > 1 else header: table[figure]
        for name, table in tables.items()
        if figure in table
    }


def _classes(cases: Mapping[str, pl.Series | bool]) -> pl.Series:
    """For each row, the name of the first case that holds."""
    names = (pl.when(holds).then(pl.lit(name)) for name, holds in cases.items())
    return pl.select(pl.coalesce(names).cast(pl.Enum(list(cases)))).to_series()


def _least_shown(table: pl.DataFrame) -> list[pl.Series]:
    """Keys to sort by. Of two with the same exposure, the one that is due more is worse off."""
    return [table["exposure"], -table["target"]] if "target" in table else [table["exposure"]]


def _item_outcomes(tables: list[pl.DataFrame]) -> pl.Series:
    """From the first lists to the second, where there are two. Otherwise in any of them."""
    liked = "mdg" in tables[0]
    found = [table["mdg" if liked else "exposure"] > 0 for table in tables]
    word = "reached" if liked else "shown"
    if len(tables) == 2:
        before, after = found
        cases = {
            f"Still not {word}": ~before & ~after,
            f"Newly {word}": ~before & after,
            f"No longer {word}": before & ~after,
            f"{word.title()} in both": before & after,
        }
    else:
        anywhere = pl.select(pl.any_horizontal(map(pl.lit, found))).to_series()
        cases = {f"Not {word}": ~anywhere, word.title(): anywhere}
    return _classes({**cases, "No later like": True})


def _items(evaluation: Evaluation) -> SearchTable:
    tables = {name: audit.by_item for name, audit in evaluation.audits.items()}
    first = evaluation.first.by_item
    items = evaluation.items
    beneath = {"Id": first["item_id"]} if "title" in first else {}
    if items.provider_names is not None:
        beneath["Provider"] = items.provider_names.list.join(", ").fill_null(NO_PROVIDER)
    if items.groups is not None:
        beneath["Group"] = items.groups.list.join(", ")
    columns = {"Item": item_names(first), **beneath}
    if evaluation.first.ages:
        columns["Age"] = _classes({"New": first["new"], "Established": True})
    columns["Outcome"] = _item_outcomes(list(tables.values()))
    if "matches" in first:
        columns["Later likes"] = first["matches"]
    columns |= _by_lists(tables, "mdg") | _by_lists(tables, "exposure")
    if "target" in first:
        columns["Fair share"] = first["target"]
    keys = [first["mdg"], -first["matches"]] if "mdg" in first else _least_shown(first)
    frame = pl.DataFrame(columns).sort([pl.lit(key) for key in keys], nulls_last=True, maintain_order=True)
    how = "is reached if it is in the list of somebody who later liked it"
    outcome = f"An item {how if 'mdg' in first else 'is shown if it is in any list'}."
    meanings = {"Outcome": f"{outcome} {_compared(evaluation)}".strip()}
    return SearchTable("Items", frame, "The worst off come first.", beneath=list(beneath), meanings=meanings)


def _compared(evaluation: Evaluation) -> str:
    first, *others = evaluation.audits
    if len(others) == 1:
        return f"This goes from “{first}” to “{others[0]}”."
    return "Any of the sets of lists counts." if others else ""


def _standing(tables: list[pl.DataFrame], exposure: str, target: str) -> dict[str, pl.Series]:
    """The columns to filter providers or groups by."""
    columns = {}
    values = [table[exposure] for table in tables]
    if len(tables) == 2:
        gap = (values[1] - values[0]).round(9)
        columns["Outcome"] = _classes({"Gains": gap > 0, "Loses": gap < 0, "The same": True})
    most = pl.select(pl.max_horizontal(map(pl.lit, values[-1:] if len(tables) == 2 else values))).to_series()
    cases = {"Not shown": most == 0}
    if target in tables[0]:
        cases |= {"Under fair share": most < tables[0][target], "Has fair share": most >= tables[0][target]}
    columns["Status"] = _classes({**cases, "Shown": True})
    return columns


def _standing_meanings(evaluation: Evaluation) -> dict[str, str]:
    names = list(evaluation.audits)
    if len(names) == 2:
        return {
            "Outcome": f"Whether it gains exposure. {_compared(evaluation)}",
            "Status": f"Its exposure in “{names[1]}”, against any fair share.",
        }
    return {
        "Status": "Its exposure against any fair share" + ", in the lists that give it most" * (len(names) > 2) + "."
    }


def _providers(evaluation: Evaluation) -> list[SearchTable]:
    tables = {name: audit.by_provider for name, audit in evaluation.audits.items() if audit.by_provider is not None}
    if not tables:
        return []
    first = next(iter(tables.values()))
    amounts = _by_lists(tables, "exposure") | ({"Fair share": first["target"]} if "target" in first else {})
    standing = _standing(list(tables.values()), "exposure", "target")
    columns = {
        "Provider": first["provider"],
        **standing,
        "Items": first["items"],
        **_by_lists(tables, "mdg"),
        **amounts,
    }
    frame = pl.DataFrame(columns).sort(map(pl.lit, _least_shown(first)), maintain_order=True)
    note = "The worst off come first."
    summed = ["Items", *amounts]
    if first["items"].sum() != evaluation.first.counts["catalogue_items"]:
        note += " An item with several providers counts for each, and they divide its exposure."
        summed.remove("Items")
    if "target" in first:
        note += " Fair shares add up to more than all exposure where the minimum raises some."
    return [SearchTable("Providers", frame, note, summed=summed, meanings=_standing_meanings(evaluation))]


def _groups(evaluation: Evaluation) -> list[SearchTable]:
    if not (groups := evaluation.first.groups):
        return []
    tables = {
        name: pl.DataFrame([one.figures for one in audit.groups.values()], infer_schema_length=None).rename(
            {"mdg_all": "mdg"}, strict=False
        )
        for name, audit in evaluation.audits.items()
    }
    first = next(iter(tables.values()))
    shares = _by_lists(tables, "exposure_share")
    if "target_share" in first:
        shares["Fair share"] = first["target_share"]
    columns = {
        "Group": pl.Series(list(groups)),
        **_standing(list(tables.values()), "exposure_share", "target_share"),
        "Items": pl.Series([group.counts["catalogue_items"] for group in groups.values()]),
        **_by_lists(tables, "mdg"),
        **shares,
    }
    order = pl.lit(first["mdg" if "mdg" in first else "exposure_share"])
    frame = pl.DataFrame(columns).sort(order, nulls_last=True, maintain_order=True)
    note = "The worst off come first. An item counts in each of its groups."
    return [SearchTable("Groups", frame, note, percent=list(shares), meanings=_standing_meanings(evaluation))]
