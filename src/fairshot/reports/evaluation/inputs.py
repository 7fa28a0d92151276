"""What lists are measured against, read and joined on one vocabulary of items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, pairs_matrix, row_sizes
from fairshot.data.catalogue import Catalogue, catalogue_of
from fairshot.data.catalogue_rows import CatalogueRows
from fairshot.data.dataset import summed_values
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import Pairs, read_interactions
from fairshot.data.lists import Lists, read_lists
from fairshot.data.providers import Providers, with_blanks_as_null
from fairshot.errors import FairshotError, unknown
from fairshot.io.headerless import UnsettledError
from fairshot.io.reader import Location, Reader, Reading, Source
from fairshot.metrics.exposure import Targets
from fairshot.metrics.hits import GAINS
from fairshot.policy.policy import Policy
from fairshot.reports.evaluation.examples import EXAMPLES, check_count
from fairshot.reports.evaluation.listed import for_common_users
from fairshot.reports.evaluation.provenance import refuse_later_policy
from fairshot.reports.evaluation.truth import GroundTruth, counted_matches, ground_truth, read_truth


class AuditOptions(Reading, total=False):
    """The keywords of `audit` and `compare`, beside those of `Reading`.

    Attributes:
        truth: The later matches. Without them only exposure is measured.
        interactions: The past ones. They give the targets of exposure, and say which items are new.
        items: The catalogue.
        policy: A policy or its folder, as it was when the lists were made, in place of `interactions`. Only the matches
            of its pool then count, its `min_rating` holds, and users with no list whom it does not know are set apart.
        group: A catalogue column, for the figures of each of its values.
        provider: A catalogue column that says whose each item is.
        warm_after: An item with fewer interactions is new. By default the policy's, or 1.
        gain: What a hit is worth in MDG, by its rank: `log` (the default), `recall` or `reciprocal`.
        set: The settings of the targets: `target`, `percentile`, `threshold` and `quality`.
        report: An HTML file to write.
        title: The report's.
        examples: How many unnamed users' lists the report shows, where it has two sets of lists or more. 3 by default.
        seed: Of the bootstrap intervals. 0 by default.
        threads: By default one a core.
        progress: False hides the bars.
    """

    truth: Source | None
    interactions: Source | None
    items: Source | None
    policy: Policy | Location | None
    group: str | None
    provider: str | None
    warm_after: int | None
    gain: str
    set: Mapping[str, object] | None
    report: Location | None
    title: str | None
    examples: int
    seed: int
    threads: int | None
    progress: bool


@dataclass(frozen=True)
class AuditedItems:
    """The items that any input has; with a policy, those of its pool and of the lists."""

    vocabulary: Vocabulary
    counted: Flags  # Those that could have been listed. Exposure is measured over them.
    whole_catalogue: bool  # Whether any input but the lists says which those are.
    new: Flags | None
    titles: pl.Series | None
    groups: pl.Series | None
    provider_names: pl.Series | None  # A list for each item, or null.
    providers: Providers | None


@dataclass(frozen=True)
class ExposureTargets:
    """The rule that shares exposure out, and what it goes by: 0 for an item that is not counted."""

    rule: Targets
    quality: Floats
    popularity: Floats | Ints

    def shares(self, owners: Sparse) -> Floats:
        """Each owner's share of all exposure. `owners` is owners × items."""
        return self.rule.defined_shares(owners @ self.quality, owners @ self.popularity)


@dataclass(frozen=True)
class _TrainingCounts:
    """What the interactions say of each audited item and of each user."""

    quality: Floats
    popularity: Ints
    users: Vocabulary
    lengths: Ints

    @classmethod
    def of_pairs(cls, history: Pairs, items: Vocabulary) -> _TrainingCounts:
        users = Vocabulary(history.users.ids)
        seen = history.value_matrix(users, items)
        return cls(summed_values(seen), column_sizes(seen), users, np.bincount(history.users.codes))

    @classmethod
    def of_policy(cls, policy: Policy, items: Vocabulary) -> _TrainingCounts:
        data = policy.state.data
        rows = items.rows(data.items.ids)
        moved = pairs_matrix(np.flatnonzero(rows >= 0), rows[rows >= 0], (len(rows), len(items)))
        return cls(data.summed @ moved, data.counts @ moved, data.users, row_sizes(data.seen))

    def lengths_of(self, users: Vocabulary) -> Ints:
        lengths: Ints = np.r_[self.lengths, 0][self.users.rows(users.ids)]
        return lengths


def read_inputs(
    reader: Reader, sources: Sequence[Source | Lists], policy: Policy | None, options: AuditOptions
) -> tuple[list[Lists], AuditedItems, GroundTruth | None, ExposureTargets | None, int]:
    """Read the lists and all else. Tables that say which ids there are go first, to check any with no header.

    Also gives the number of users who are left out because only some of the sets of lists have them.
    """
    rule = _target_rule(options, policy)
    if policy:
        reader.recall(policy.summary.reading)
    rows = None if (source := options.get("items")) is None else CatalogueRows.read(reader, source)
    known = {"item": rows.ids} if rows else {}
    if policy:
        known = {"user": policy.state.data.users.ids, "item": policy.state.data.items.ids}
    later = None
    try:
        lists = [one if isinstance(one, Lists) else read_lists(reader, one, known) for one in sources]
    except UnsettledError:
        if (source := options.get("truth")) is None:
            raise
        later = read_truth(reader, source, known, policy)
        lists = [one if isinstance(one, Lists) else read_lists(reader, one, later.known) for one in sources]
    known = {**lists[0].known, **known}
    history = None
    if (source := options.get("interactions")) is not None:
        history = read_interactions(reader, source, "interactions", known)
    if later is None and (source := options.get("truth")) is not None:
        later = read_truth(reader, source, known, policy)
    catalogue = catalogue_of(reader, rows, lists[0].items.ids) if rows else None
    reader.check()
    if policy and later:
        refuse_later_policy(policy, lists, later, reader.notes)
    lists, left_out = for_common_users(lists, reader.notes)

    counted = _counted_items(lists, policy, catalogue, history)
    likes = later and later.likes()
    matches = likes and counted_matches(likes, lists, counted, policy)
    vocabulary = Vocabulary.of(counted.ids, matches.items.ids) if matches else counted
    training = None
    if history:
        training = _TrainingCounts.of_pairs(history, vocabulary)
    elif policy:
        training = _TrainingCounts.of_policy(policy, vocabulary)

    warm_after = options.get("warm_after") or (policy and policy.summary.warm_after) or 1
    new = training.popularity < warm_after if training else None
    if policy and not (history or options.get("warm_after")):
        new = np.r_[policy.state.job.new, True][policy.state.data.items.rows(vocabulary.ids)]
    provider_names = _provider_names(options.get("provider"), catalogue, policy, vocabulary)
    items = AuditedItems(
        vocabulary,
        counted=counted.rows(vocabulary.ids) >= 0,
        whole_catalogue=bool(policy or catalogue or history),
        new=new,
        titles=catalogue.titles(vocabulary) if catalogue else None,
        groups=catalogue.labels(group, vocabulary) if catalogue and (group := options.get("group")) else None,
        provider_names=provider_names,
        providers=None if provider_names is None else Providers.of(provider_names, vocabulary),
    )
    truth = targets = None
    if likes and matches:
        compared = matches.where(left_out.rows_of(matches.users) < 0) if left_out else matches
        lengths_of = training.lengths_of if training else None
        truth = ground_truth(compared, len(likes) - len(matches), lists[0].users, policy, lengths_of, vocabulary)
    if (quality := _quality(rule.quality, catalogue, policy, training, vocabulary)) is not None:
        popularity = training.popularity if training else quality
        targets = ExposureTargets(rule, quality * items.counted, popularity * items.counted)
    reader.finish()
    return lists, items, truth, targets, len(left_out or ())


def _target_rule(options: AuditOptions, policy: Policy | None) -> Targets:
    """Also checks the plain options, before anything is read."""
    settings = dict(options.get("set") or {})
    for name in settings.keys() - Targets.model_fields.keys():
        raise unknown("setting", name, Targets.model_fields)
    columns = {
        "group": options.get("group"),
        "provider": options.get("provider"),
        "set quality": settings.get("quality"),
    }
    for option, column in columns.items():
        if column and options.get("items") is None:
            raise FairshotError(f"--{option} names a column of the catalogue, so it needs --items.")
    if (gain := options.get("gain", "log")) not in GAINS:
        raise unknown("gain", gain, GAINS)
    check_count(options.get("examples", EXAMPLES))
    warm_after = options.get("warm_after")
    if options.get("seed", 0) < 0 or (warm_after is not None and warm_after < 1):
        raise FairshotError("seed cannot be negative, nor warm_after below 1.")
    fitted = policy.summary.settings if policy else {}
    return Targets.parse({name: fitted[name] for name in Targets.model_fields if name in fitted} | settings)


def _counted_items(
    lists: list[Lists], policy: Policy | None, catalogue: Catalogue | None, history: Pairs | None
) -> Vocabulary:
    """Those in any list, and the policy's pool, else the catalogue, else the interactions' items."""
    listed = Vocabulary.of(*(one.items.ids for one in lists))
    offered = []
    if policy:
        require_shared("item", lists[0].name, listed.ids, "the policy's pool", policy.state.pool.ids)
        offered.append(policy.state.pool.ids)
    if catalogue:
        require_shared("item", lists[0].name, listed.ids, catalogue.name, catalogue.ids)
        offered.append(catalogue.ids)
    if history:  # Lists of new items share none with the interactions, so only the users can be checked.
        require_shared("user", lists[0].name, lists[0].users.ids, history.name, history.users.ids)
        offered.append(history.items.ids)
    return Vocabulary.of(offered[0], listed.ids) if offered else listed


def _from_policy(policy: Policy, fact: str, items: Vocabulary) -> pl.Series:
    return policy.state.data.facts[fact].gather(pl.Series(policy.state.data.items.rows(items.ids)).replace(-1, None))


def _quality(
    column: str | None,
    catalogue: Catalogue | None,
    policy: Policy | None,
    training: _TrainingCounts | None,
    items: Vocabulary,
) -> Floats | None:
    if column and catalogue:
        return catalogue.qualities(column, items).fill_null(0).to_numpy()
    if column and policy:
        return _from_policy(policy, "quality", items).fill_null(0).to_numpy()
    return training.quality if training else None


def _provider_names(
    column: str | None, catalogue: Catalogue | None, policy: Policy | None, items: Vocabulary
) -> pl.Series | None:
    if column and catalogue:
        return with_blanks_as_null(catalogue.providers(column, items))
    return with_blanks_as_null(_from_policy(policy, "providers", items)) if policy and policy.summary.provider else None
