"""One set of lists, measured against the evidence."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, entry_rows, pattern, placed
from fairshot.data.lists import Lists
from fairshot.errors import FairshotError
from fairshot.metrics.hits import Hits, discount
from fairshot.metrics.mdg import CUTOFF, mdg
from fairshot.metrics.ndcg import ndcg
from fairshot.reports.evidence import Evidence
from fairshot.reports.measures import Measures, at_cutoff, of_exposure, of_gains, of_hits

CUTOFFS = (5, 15, 30, CUTOFF)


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

    def to_dict(self) -> dict[str, object]:
        parts = {name: part.to_dict() for name, part in self.ages.items()}
        groups = {"groups": {name: group.to_dict() for name, group in self.groups.items()}} if self.groups else {}
        providers = {} if self.by_provider is None else {"providers": self.by_provider.to_dicts()}
        return {**super().to_dict(), **parts, **groups, **providers, "notes": self.notes}

    def to_json(self) -> str:
        """The object that `fairshot audit --json` prints."""
        return json.dumps(self.to_dict(), indent=2)


class _Sheet:
    """The lists' exposure, and the rank of each match, by item of the evidence."""

    def __init__(self, lists: Lists, evidence: Evidence, cutoffs: tuple[int, ...]) -> None:
        self.evidence = evidence
        self.cutoffs = cutoffs
        rows = evidence.items.rows(lists.items.ids)
        by_rank = (
            discount(lists.ranks)
            if lists.ranks.max() > 2**20
            else discount(np.arange(1, lists.ranks.max() + 1))[lists.ranks - 1]
        )
        self.exposure = np.bincount(rows, np.bincount(lists.item_rows, by_rank, len(rows)), len(evidence.items)).astype(
            np.float64
        )
        self.targets = self.targets_of(
            sparse.eye_array(len(evidence.items), format="csr")[np.flatnonzero(evidence.counted)]
        )
        if self.targets is not None:
            self.targets = placed(self.targets, np.flatnonzero(evidence.counted), len(evidence.items))
        self.ranks = self.hits = None
        if evidence.users and (matches := evidence.matches) is not None:
            users = evidence.users.rows(lists.users.ids)[lists.user_rows]
            kept = np.flatnonzero(users >= 0)
            listed = sparse.csr_array(
                (lists.ranks[kept].astype(np.float64), (users[kept], rows[lists.item_rows[kept]])), matches.shape
            )
            # Each match's rank, plus one so that those in no list keep their entry.
            self.ranks = sparse.csr_array(sparse.csr_array(listed.multiply(matches)) + pattern(matches))
            self.hits = self.hits_of(self.ranks)

    def targets_of(self, owners: Sparse) -> Floats | None:
        """The exposure that each owner should have."""
        evidence = self.evidence
        if evidence.quality is None:
            return None
        popularity = evidence.quality if evidence.past is None else evidence.past.popularity
        basis = (owners @ (values * evidence.counted) for values in (evidence.quality, popularity))
        targets: Floats = evidence.targets.defined_shares(*basis) * self.exposure.sum()
        return targets

    @staticmethod
    def hits_of(ranks: Sparse) -> Hits:
        hits = Hits.among(entry_rows(ranks), ranks.indices, ranks.data.astype(np.int64) - 1)
        return replace(hits, item_matches=column_sizes(ranks))

    @cached_property
    def _by_item(self) -> Sparse:
        assert self.ranks is not None
        return self.ranks.T.tocsr()

    def part(self, rows: Ints) -> Measures:
        """Some of the items, with their matches alone."""
        counted = rows[self.evidence.counted[rows]]
        figures = {"exposure_share": self.exposure[rows].sum() / self.exposure.sum()}
        if len(counted):
            figures["coverage"] = np.mean(self.exposure[counted] > 0)
        if self.targets is not None:
            figures["target_share"] = self.targets[rows].sum() / self.targets.sum()
        measures = Measures(
            {name: float(value) for name, value in figures.items()}, {}, {"catalogue_items": len(counted)}
        )
        if self.ranks is None or not (ranks := self._by_item[rows]).nnz:
            return measures
        users = np.unique(ranks.indices, return_inverse=True)[1]
        hits = Hits.among(users, entry_rows(ranks), ranks.data.astype(np.int64) - 1)
        return of_hits(hits, self.cutoffs, self.evidence.gain, self.evidence.seed).joined(measures)


def measure(lists: Lists, evidence: Evidence, longest: int | None = None) -> Measured:
    """Every figure whose inputs were given. `longest` is a further cutoff, by default the longest list's length."""
    own_longest = int(lists.ranks.max())
    counted = evidence.counted
    seed = evidence.seed
    cutoffs = tuple(sorted({*CUTOFFS, longest or own_longest}))
    sheet = _Sheet(lists, evidence, cutoffs)
    notes = list(evidence.notes)
    targets = None if sheet.targets is None else sheet.targets[counted]
    counts = {
        "longest_list": longest or own_longest,
        "listed_users": len(lists.users),
        "catalogue_items": int(counted.sum()),
    }
    if targets is not None:
        counts["targets_under_one_slot"] = int(((targets > 0) & (targets < discount(own_longest))).sum())
    overall = of_exposure(sheet.exposure[counted], targets, evidence.whole_catalogue, seed).joined(
        Measures(counts=counts)
    )
    columns: dict[str, object] = {
        "item_id": evidence.items.ids,
        "title": evidence.titles,
        "new": evidence.past and evidence.past.new,
    }
    columns |= {"exposure": sheet.exposure, "target": sheet.targets}
    gains = dict[int, Floats]()
    by_user = dict[int, Floats]()
    if (hits := sheet.hits) and evidence.users:
        matched = hits.item_matches > 0
        gains = {
            cutoff: placed(mdg(hits, cutoff, evidence.gain), np.flatnonzero(matched), len(matched))
            for cutoff in cutoffs
        }
        by_user = {cutoff: ndcg(hits, cutoff) for cutoff in cutoffs}
        columns |= {"matches": hits.item_matches, "mdg": pl.Series(gains[CUTOFF]).set(pl.Series(~matched), None)}
        unjoined = {
            "matches_outside_the_pool": evidence.matches_outside,
            "matched_users_without_a_list": int((lists.users.rows(evidence.users.ids) < 0).sum()),
            "matched_items_in_no_list": int((matched & (sheet.exposure == 0)).sum()),
            "listed_items_without_a_match": int((~matched & (sheet.exposure > 0)).sum()),
        }
        overall = of_hits(hits, cutoffs, evidence.gain, seed).joined(overall).joined(Measures(counts=unjoined))
    groups = {name: sheet.part(rows) for name, rows in _members(evidence.groups)}
    ages = {}
    if evidence.past and 0 < evidence.past.new[counted].sum() < counted.sum():
        ages = {
            name: sheet.part(np.flatnonzero(evidence.past.new == new)) for name, new in (("new", True), ("warm", False))
        }
    by_provider = None
    if evidence.providers:
        measures, by_provider = _providers(sheet, gains)
        overall = overall.joined(measures, "provider_")
    overall = overall.joined(_worst_group(groups, cutoffs))
    by_item = pl.DataFrame({name: values for name, values in columns.items() if values is not None})
    return Measured(
        overall.figures, overall.intervals, overall.counts, cutoffs, groups, ages, by_item, by_provider, by_user, notes
    )


def _members(labels: pl.Series | None) -> Iterator[tuple[str, Ints]]:
    """Each group's name and its items. An item counts in each of its groups."""
    if labels is None:
        return
    members = labels.to_frame("group").with_row_index("item").explode("group").drop_nulls().unique()
    if members.is_empty():
        raise FairshotError(f"The catalogue has no {labels.name} for any item.")
    for name, rows in members.group_by("group").agg(pl.col("item").sort()).sort("group").iter_rows():
        yield name, np.array(rows)


def _worst_group(groups: dict[str, Measures], cutoffs: tuple[int, ...]) -> Measures:
    worst = Measures()
    matched = [group for group in groups.values() if "mdg_all" in group.figures]
    for cutoff in cutoffs if matched else ():
        key = at_cutoff("mdg_min_group", cutoff)
        figure = at_cutoff("mdg_all", cutoff)
        group = min(matched, key=lambda group: group.figures[figure])
        worst.figures[key], worst.intervals[key] = group.figures[figure], group.intervals[figure]
    return worst


def _providers(sheet: _Sheet, gains: dict[int, Floats]) -> tuple[Measures, pl.DataFrame]:
    """A provider's exposure and quality are the sums of its shares, and its MDG the mean of its matched items'."""
    evidence = sheet.evidence
    assert evidence.providers
    kept = np.flatnonzero(evidence.providers.shares @ evidence.counted)
    shares = evidence.providers.shares[kept]
    exposure = shares @ sheet.exposure
    targets = sheet.targets_of(shares)
    measures = of_exposure(exposure, targets, True, evidence.seed)
    columns = {
        "provider": evidence.providers.names.gather(kept),
        "items": pattern(shares) @ evidence.counted.astype(np.int32),
    }
    table = pl.DataFrame(columns | {"exposure": exposure} | ({} if targets is None else {"target": targets}))
    if sheet.hits and (weights := shares @ (sheet.hits.item_matches > 0)).any():
        means = {cutoff: shares @ values / np.maximum(weights, 1e-12) for cutoff, values in gains.items()}
        measures = measures.joined(
            of_gains({cutoff: values[weights > 0] for cutoff, values in means.items()}, evidence.seed)
        )
        table = table.with_columns(mdg=pl.Series(means[CUTOFF]).set(pl.Series(weights == 0), None))
    return measures, table.with_columns(pl.col("items").cast(pl.Int32))
