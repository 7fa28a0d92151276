"""`audit`: how accurate and how fair any lists are, against later matches."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot import progress as bars
from fairshot.arrays import Floats, Ints
from fairshot.data.catalogue import Catalogue, read_catalogue
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import Pairs, read_interactions
from fairshot.data.lists import Lists, read_lists
from fairshot.data.tables import Location, Reader, Source
from fairshot.errors import FairshotError
from fairshot.metrics.hits import Hits
from fairshot.metrics.intervals import bootstrap
from fairshot.metrics.mdg import CUTOFF, family, mdg
from fairshot.metrics.ndcg import ndcg
from fairshot.policy.policy import Policy, load
from fairshot.ranking import workers

CUTOFFS = (5, 15, 30, CUTOFF)


@dataclass(frozen=True)
class Measures:
    """Figures by name, a 95% bootstrap interval for each, and the counts behind them."""

    figures: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    counts: dict[str, int]

    def to_dict(self) -> dict[str, object]:
        """The figures, with `intervals` and `counts` beside them."""
        return {**self.figures, "intervals": self.intervals, "counts": self.counts}


@dataclass(frozen=True)
class Audit(Measures, Mapping[str, float]):
    """The measures of all items, which read as a mapping (`audit["ndcg@30"]`), and those of each group."""

    cutoffs: tuple[int, ...]
    groups: dict[str, Measures]
    item_mdg: pl.DataFrame  # item_id, matches, mdg.

    def __getitem__(self, name: str) -> float:
        return self.figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    def to_dict(self) -> dict[str, object]:
        groups = {name: group.to_dict() for name, group in self.groups.items()}
        return super().to_dict() | ({"groups": groups} if groups else {})

    def to_json(self) -> str:
        """The object that `fairshot audit --json` prints."""
        return json.dumps(self.to_dict(), indent=2)


def at_cutoff(name: str, cutoff: int) -> str:
    """The key of an MDG figure. At the paper's cutoff, 100, it is the bare name."""
    return name if cutoff == CUTOFF else f"{name}@{cutoff}"


def audit(
    lists: Source,
    *,
    truth: Source,
    items: Source | None = None,
    group: str | None = None,
    policy: Policy | Location | None = None,
    seed: int = 0,
    threads: int | None = None,
    user_column: str | None = None,
    item_column: str | None = None,
    rating_column: str | None = None,
    min_rating: float | None = None,
    progress: bool = True,
) -> Audit:
    """Measure lists from any system against `truth`, the later matches; also by the `group` column of `items`.

    With a `policy`, only the matches of its pool count: lists of new items cannot hold the old ones.
    """
    if group is not None and items is None:
        raise FairshotError("--group names a column of the catalogue, so it needs --items.")
    if seed < 0:
        raise FairshotError(f"seed cannot be negative, as {seed} is.")
    reader = Reader(user_column, item_column, rating_column, min_rating)
    with workers.using(threads), bars.showing(progress), bars.stage("Auditing"):
        listed, matches = read_lists(reader, lists), read_interactions(reader, truth, "truth")
        catalogue = None if items is None else read_catalogue(reader, items)
        reader.finish()
        pool = None if policy is None else (policy if isinstance(policy, Policy) else load(policy)).items
        return audit_lists(listed, matches, seed, pool, (catalogue, group) if catalogue and group else None)


def audit_lists(
    lists: Lists, truth: Pairs, seed: int, pool: Vocabulary | None, grouping: tuple[Catalogue, str] | None = None
) -> Audit:
    """The audit of tables that are already read."""
    likes = truth = truth.likes()
    if pool is not None:
        require_shared("item", likes.name, likes.item_ids, "the policy's pool", pool.ids)
        truth = likes.where(pool.rows(likes.item_ids) >= 0)
    users, items = Vocabulary.of(truth.user_ids), Vocabulary.of(truth.item_ids)
    require_shared("user", lists.name, lists.users.ids, truth.name, users.ids)
    require_shared("item", lists.name, lists.items.ids, truth.name, items.ids)
    user_rows, item_rows = truth.matrix(users, items).nonzero()
    listed_users, listed_items = lists.users.rows(users.ids), lists.items.rows(items.ids)
    ranks = _ranks(lists, listed_users[user_rows], listed_items[item_rows])

    longest = int(lists.ranks.max())
    cutoffs = tuple(sorted({*CUTOFFS, longest}))
    hits = Hits.among(user_rows, item_rows, ranks)
    overall = _measure(hits, cutoffs, seed)
    counts = overall.counts | {
        "longest_list": longest,
        "matches_outside_the_pool": len(likes.liked) - len(truth.liked),
        "matched_users_without_a_list": int((listed_users < 0).sum()),
        "matched_items_in_no_list": int((listed_items < 0).sum()),
        "listed_items_without_a_match": len(lists.items) - int((listed_items >= 0).sum()),
    }
    groups = {}
    if grouping:
        for name, part in _group_matches(*grouping, items, item_rows, truth.name):
            own_users, own_items = (np.unique(rows[part], return_inverse=True)[1] for rows in (user_rows, item_rows))
            groups[name] = _measure(Hits.among(own_users, own_items, ranks[part]), cutoffs, seed)
        for cutoff in cutoffs:
            key, figure = at_cutoff("mdg_min_group", cutoff), at_cutoff("mdg_all", cutoff)
            worst = min(groups.values(), key=lambda group: group.figures[figure])
            overall.figures[key], overall.intervals[key] = worst.figures[figure], worst.intervals[figure]
    item_mdg = pl.DataFrame({"item_id": items.ids, "matches": hits.item_matches, "mdg": mdg(hits)})
    return Audit(overall.figures, overall.intervals, counts, cutoffs, groups, item_mdg)


def _ranks(lists: Lists, user_rows: Ints, item_rows: Ints) -> Ints:
    """The rank of each pair in the lists, or 0. A row of -1 is in no list."""
    keys = lists.user_rows.astype(np.int64) << 32 | lists.item_rows
    order = np.argsort(keys)
    keys, wanted = keys[order], user_rows.astype(np.int64) << 32 | item_rows
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[found] == wanted, lists.ranks[order[found]], 0)


def _group_matches(
    catalogue: Catalogue, column: str, items: Vocabulary, item_rows: Ints, truth_name: str
) -> Iterator[tuple[str, Ints]]:
    """Each group's name and the positions of its items' matches. An item counts in each of its groups."""
    require_shared("item", catalogue.name, catalogue.ids, truth_name, items.ids)
    members = (
        catalogue.labels(column, items).to_frame("group").with_row_index("item").explode("group").drop_nulls().unique()
    )
    if members.is_empty():
        raise FairshotError(f"{catalogue.name} has no {column} for any item with a match.")
    matches = pl.DataFrame({"item": item_rows.astype(np.uint32)}).with_row_index("match").join(members, on="item")
    grouped = matches.group_by("group").agg(pl.col("match").sort()).sort("group")
    for name, part in zip(grouped["group"], grouped["match"], strict=True):
        yield name, part.to_numpy()


def _measure(hits: Hits, cutoffs: tuple[int, ...], seed: int) -> Measures:
    """NDCG is resampled over users, and MDG over items."""
    by_user = np.column_stack([ndcg(hits, cutoff) for cutoff in cutoffs])
    ascending = {cutoff: np.sort(mdg(hits, cutoff)) for cutoff in cutoffs}
    users, items = len(by_user), len(ascending[CUTOFF])

    def accuracy(resamples: Ints) -> dict[str, Floats]:
        offsets = np.arange(len(resamples))[:, None] * users
        draws = np.bincount((resamples + offsets).ravel(), minlength=resamples.size).reshape(resamples.shape)
        means = draws.astype(np.float64) @ by_user / users
        return {f"ndcg@{cutoff}": means[:, at] for at, cutoff in enumerate(cutoffs)}

    def fairness(resamples: Ints) -> dict[str, Floats]:
        ordered = np.sort(resamples)
        return {
            at_cutoff(name, cutoff): figure
            for cutoff, values in ascending.items()
            for name, figure in family(values[ordered]).items()
        }

    figures = accuracy(np.arange(users)[None]) | fairness(np.arange(items)[None])
    return Measures(
        {name: float(values[0]) for name, values in figures.items()},
        bootstrap(accuracy, users, seed) | bootstrap(fairness, items, seed),
        {"users": users, "items": items, "matches": int(hits.user_matches.sum())},
    )
