"""One set of lists, measured."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, entry_rows, pattern, placed
from fairshot.data.lists import Lists
from fairshot.data.providers import Providers
from fairshot.errors import FairshotError
from fairshot.metrics.hits import Hits, discount
from fairshot.metrics.mdg import CUTOFF, mdg
from fairshot.metrics.ndcg import ndcg
from fairshot.reports.evaluation.inputs import AuditedItems, ExposureTargets
from fairshot.reports.evaluation.measures import Measures, at_cutoff, of_exposure, of_gains, of_hits, of_users
from fairshot.reports.evaluation.truth import GroundTruth

CUTOFFS = (5, 15, 30, CUTOFF)
NO_PROVIDER = "(no provider)"
NO_GROUP = "(no group)"


@dataclass(frozen=True, repr=False)
class Measured(Measures, Mapping[str, float]):
    """The measures of all items, which read as a mapping (`audit["ndcg@30"]`), and those of their parts."""

    cutoffs: tuple[int, ...] = ()
    groups: dict[str, Measures] = field(default_factory=dict)
    ages: dict[str, Measures] = field(default_factory=dict)  # "new" and "warm", where there are both.
    by_item: pl.DataFrame = field(default_factory=pl.DataFrame)
    by_provider: pl.DataFrame | None = None
    by_user: dict[int, Floats] = field(default_factory=dict)  # Each matched user's NDCG at each cutoff; no ids.
    notes: list[str] = field(default_factory=list)
    newcomers: Measures | None = None  # NDCG of the users who were set apart, with the lists that they would get.
    # As `by_provider`, but each item with no provider stands alone, as it does in the figures and in a fit.
    by_owner: pl.DataFrame | None = None

    def __getitem__(self, name: str) -> float:
        return self.figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.figures)

    def __len__(self) -> int:
        return len(self.figures)

    def __repr__(self) -> str:
        shown = (f"{name} {value:.4g}" for name, value in self.items() if "@" not in name or "ndcg" in name)
        return f"<{type(self).__name__}: {', '.join(shown)}>"

    @property
    def shown_cutoffs(self) -> list[int]:
        """The cutoffs that the lists reach."""
        return [cutoff for cutoff in self.cutoffs if cutoff <= self.counts["longest_list"]]

    @property
    def parts(self) -> dict[str, Measures]:
        """Those of `new`, `warm` and `newcomers` that were measured."""
        return self.ages | ({"newcomers": self.newcomers} if self.newcomers else {})

    @cached_property
    def flat(self) -> Measures:
        """These measures and their parts', under keys such as `new.mdg_all`."""
        flat = Measures().joined(self)
        for name, part in self.parts.items():
            flat = flat.joined(part, f"{name}.")
        return flat

    def to_dict(self) -> dict[str, object]:
        parts = {name: part.to_dict() for name, part in self.parts.items()}
        groups = {"groups": {name: group.to_dict() for name, group in self.groups.items()}} if self.groups else {}
        providers = {} if self.by_provider is None else {"providers": self.by_provider.to_dicts()}
        return {**super().to_dict(), **parts, **groups, **providers, "notes": self.notes}

    def to_json(self) -> str:
        """The object that `fairshot audit --json` prints."""
        return json.dumps(self.to_dict(), indent=2)


@dataclass(frozen=True)
class Evaluator:
    """Measures any lists against the same items, truth and targets."""

    items: AuditedItems
    truth: GroundTruth | None
    targets: ExposureTargets | None
    cutoffs: tuple[int, ...]
    longest: int  # Of all the lists that are measured.
    users_left_out: int
    gain: str
    seed: int

    def measure(self, lists: Lists, notes: list[str], fallback: Lists | None = None) -> Measured:
        """Every figure whose inputs were given. `fallback` has the lists of the truth's newcomers."""
        items = self.items
        counted = np.flatnonzero(items.counted)
        size = len(items.vocabulary)
        item_rows = items.vocabulary.rows(lists.items.ids)
        exposure = np.bincount(item_rows, _exposure_by_item(lists), size).astype(np.float64)
        counts = {"longest_list": self.longest, "listed_users": len(lists.users), "catalogue_items": len(counted)}
        if self.users_left_out:
            counts["users_left_out"] = self.users_left_out
        wanted = targets = None
        if self.targets:
            wanted = self.targets.shares(sparse.eye_array(size, format="csr")[counted]) * exposure.sum()
            targets = placed(wanted, counted, size)
            counts["targets_under_one_slot"] = int(((wanted > 0) & (wanted < discount(lists.ranks.max()))).sum())
        overall = of_exposure(exposure[counted], wanted, items.whole_catalogue, self.seed)
        columns = {"title": items.titles, "new": items.new, "exposure": exposure, "target": targets}

        ranks = None
        matched = np.zeros(size, bool)
        gains = dict[int, Floats]()
        by_user = dict[int, Floats]()
        if self.truth:
            ranks = _match_ranks(lists, item_rows, self.truth)
            hits = _hits(ranks)
            matched = hits.item_matches > 0
            gains = {at: placed(mdg(hits, at, self.gain), np.flatnonzero(matched), size) for at in self.cutoffs}
            by_user = {at: ndcg(hits, at) for at in self.cutoffs}
            columns |= {"matches": hits.item_matches, "mdg": pl.Series(gains[CUTOFF]).set(pl.Series(~matched), None)}
            counts |= {
                "matches_outside_the_pool": self.truth.outside_the_pool,
                "matched_users_without_a_list": int((lists.users.rows(self.truth.users.ids) < 0).sum()),
                "newcomers_set_apart": len(self.truth.newcomers.users) if self.truth.newcomers else 0,
                "matched_items_in_no_list": int((matched & (exposure == 0)).sum()),
                "listed_items_without_a_match": int((~matched & (exposure > 0)).sum()),
            }
            overall = of_hits(hits, self.cutoffs, self.gain, self.seed).joined(overall)
        overall = overall.joined(Measures(counts=counts))

        groups = self._parts(dict(_members(items.groups)), exposure, targets, ranks)
        ages = {}
        if items.new is not None and 0 < items.new[counted].sum() < len(counted):
            by_age = {"new": np.flatnonzero(items.new), "warm": np.flatnonzero(~items.new)}
            ages = self._parts(by_age, exposure, targets, ranks)
        by_owner = by_provider = None
        if items.providers and items.provider_names is not None:
            measures, by_owner = self._providers(items.providers, items.provider_names, exposure, gains, matched)
            by_provider = _unowned_together(by_owner)
            overall = overall.joined(measures, "provider_")
        overall = overall.joined(_worst_group(groups, self.cutoffs))
        by_item = pl.DataFrame(
            {"item_id": items.vocabulary.ids} | {name: values for name, values in columns.items() if values is not None}
        )
        parts = groups, ages, by_item, by_provider, by_user
        apart = self.truth and self.truth.newcomers
        newcomers = self._newcomers(fallback, apart) if fallback and apart else None
        return Measured(
            overall.figures, overall.intervals, overall.counts, self.cutoffs, *parts, notes, newcomers, by_owner
        )

    def _newcomers(self, lists: Lists, truth: GroundTruth) -> Measures:
        ranks = _match_ranks(lists, self.items.vocabulary.rows(lists.items.ids), truth)
        hits = _hits(ranks)
        accuracy = of_users({cutoff: ndcg(hits, cutoff) for cutoff in self.cutoffs}, self.seed)
        return accuracy.joined(Measures(counts={"users": ranks.shape[0], "matches": ranks.nnz}))

    def _parts(
        self, parts: Mapping[str, Ints], exposure: Floats, targets: Floats | None, ranks: Sparse | None
    ) -> dict[str, Measures]:
        """The measures of each set of item rows, with their matches alone."""
        by_item = ranks.T.tocsr() if parts and ranks is not None else None

        def part(rows: Ints) -> Measures:
            counted = rows[self.items.counted[rows]]
            figures = {"exposure_share": float(exposure[rows].sum() / exposure.sum())}
            if len(counted):
                figures["coverage"] = float(np.mean(exposure[counted] > 0))
            if targets is not None:
                figures["target_share"] = float(targets[rows].sum() / targets.sum())
            measures = Measures(figures, counts={"catalogue_items": len(counted)})
            if by_item is None or not (own := by_item[rows]).nnz:
                return measures
            users = np.unique(own.indices, return_inverse=True)[1]
            hits = Hits.among(users, entry_rows(own), own.data.astype(np.int64) - 1)
            return of_hits(hits, self.cutoffs, self.gain, self.seed).joined(measures)

        return {name: part(rows) for name, rows in parts.items()}

    def _providers(
        self, providers: Providers, names: pl.Series, item_exposure: Floats, gains: dict[int, Floats], matched: Flags
    ) -> tuple[Measures, pl.DataFrame]:
        """A provider's exposure and quality are the sums of its shares, and its MDG the mean of its matched items'."""
        kept = np.flatnonzero(providers.shares @ self.items.counted)
        shares = providers.shares[kept]
        exposure = shares @ item_exposure
        targets = self.targets.shares(shares) * item_exposure.sum() if self.targets else None
        measures = of_exposure(exposure, targets, True, self.seed)
        sizes = (pattern(shares) @ self.items.counted.astype(np.int32)).astype(np.int32)
        owned = pattern(shares) @ names.is_not_null().to_numpy() > 0
        columns = {
            "provider": providers.names.gather(kept).set(pl.Series(~owned), None),
            "items": sizes,
            "exposure": exposure,
        }
        table = pl.DataFrame(columns | ({} if targets is None else {"target": targets}))
        if (weights := shares @ matched).any():
            means = {cutoff: shares @ values / np.maximum(weights, 1e-12) for cutoff, values in gains.items()}
            measures = measures.joined(of_gains({at: values[weights > 0] for at, values in means.items()}, self.seed))
            table = table.with_columns(mdg=pl.Series(means[CUTOFF]).set(pl.Series(weights == 0), None))
        return measures, table


def _unowned_together(by_owner: pl.DataFrame) -> pl.DataFrame:
    """With one last row for the items that have no provider, so that the totals are those of the items."""
    unowned = by_owner.filter(pl.col("provider").is_null())
    together = unowned.group_by("provider").agg(pl.exclude("provider", "mdg").sum(), pl.col("^mdg$").mean())
    return pl.concat([by_owner.drop_nulls("provider"), together]).with_columns(
        pl.col("provider").fill_null(NO_PROVIDER)
    )


def _exposure_by_item(lists: Lists) -> Floats:
    """For the lists' own items. Looking a discount up is quicker than a logarithm a row."""
    longest = lists.ranks.max()
    by_row = discount(lists.ranks) if longest > 2**20 else discount(np.arange(1, longest + 1))[lists.ranks - 1]
    return np.bincount(lists.item_rows, by_row, len(lists.items)).astype(np.float64)


def _match_ranks(lists: Lists, item_rows: Ints, truth: GroundTruth) -> Sparse:
    """Each match's rank, plus one so that those in no list keep their entry."""
    users = truth.users.rows(lists.users.ids)[lists.user_rows]
    kept = np.flatnonzero(users >= 0)
    entries = users[kept], item_rows[lists.item_rows[kept]]
    listed = sparse.csr_array((lists.ranks[kept].astype(np.float64), entries), truth.matches.shape)
    return sparse.csr_array(sparse.csr_array(listed.multiply(truth.matches)) + pattern(truth.matches))


def _hits(ranks: Sparse) -> Hits:
    hits = Hits.among(entry_rows(ranks), ranks.indices, ranks.data.astype(np.int64) - 1)
    return replace(hits, item_matches=column_sizes(ranks))


def _members(labels: pl.Series | None) -> Iterator[tuple[str, Ints]]:
    """Each group's name and its items. An item counts in each of its groups."""
    if labels is None:
        return
    members = labels.to_frame("group").with_row_index("item").explode("group").drop_nulls().unique()
    if members.is_empty():
        raise FairshotError(f"The catalogue has no {labels.name} for any item.")
    for name, rows in members.group_by("group").agg(pl.col("item").sort()).sort("group").iter_rows():
        yield name, np.array(rows)
    if len(rest := np.setdiff1d(np.arange(len(labels)), members["item"].to_numpy())):
        yield NO_GROUP, rest


def _worst_group(groups: dict[str, Measures], cutoffs: tuple[int, ...]) -> Measures:
    worst = Measures()
    matched = [group for name, group in groups.items() if name != NO_GROUP and "mdg_all" in group.figures]
    for cutoff in cutoffs if matched else ():
        key = at_cutoff("mdg_min_group", cutoff)
        figure = at_cutoff("mdg_all", cutoff)
        group = min(matched, key=lambda group: group.figures[figure])
        worst.figures[key] = group.figures[figure]
        worst.intervals[key] = group.intervals[figure]
    return worst
