"""Several sets of lists measured against the same inputs: what every table and page is drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from fairshot import progress as bars
from fairshot.arrays import Flags, Ints
from fairshot.data.ids import Vocabulary
from fairshot.data.lists import Lists
from fairshot.errors import FairshotError, unknown
from fairshot.io.reader import Reader, Source
from fairshot.policy.policy import Policy, load
from fairshot.policy.summary import Summary
from fairshot.policy.trials.table import trials
from fairshot.reports.evaluation.criteria import Criteria, Leader, direction, leader
from fairshot.reports.evaluation.examples import EXAMPLES, ListExample, examples
from fairshot.reports.evaluation.inputs import AuditedItems, AuditOptions, read_inputs
from fairshot.reports.evaluation.measures import Measures
from fairshot.reports.evaluation.measuring import CUTOFFS, NO_PROVIDER, Evaluator, Measured
from fairshot.reports.evaluation.paired import differences, reversed_change
from fairshot.reports.evaluation.provenance import maker, ranked_by

BASE = "Base"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The first set of lists is the one that the others are compared with."""

    audits: dict[str, Measured]
    differences: dict[str, Measures]  # Each later set's figures less the first's, with paired intervals.
    items: AuditedItems
    history_lengths: Ints | None  # Of each matched user, where the interactions are known.
    summary: Summary | None  # Of the policy, if there is one.
    from_policy: bool  # Whether one set of lists was given, and it is that policy's own.
    against_base: bool  # Whether the first are its base lists, made here for the same users.
    criteria: Criteria
    leaders: dict[str, Leader]  # By each of the criteria, where several sets of lists were given.
    examples: list[ListExample]
    title: str | None
    options: dict[str, str]  # As the page lists them.
    trials: pl.DataFrame | None = None  # Of the policy's new items, if the lists are its own.

    @property
    def counted(self) -> Flags:
        """The rows of `by_item` that exposure is measured over."""
        return self.items.counted

    @property
    def first(self) -> Measured:
        return next(iter(self.audits.values()))

    @property
    def last(self) -> Measured:
        return next(reversed(self.audits.values()))

    def owners(self, measured: Measured) -> tuple[str, pl.DataFrame]:
        """Who is due exposure, and a row for each: the named providers or, with none, the counted items."""
        if measured.by_provider is not None and len(named := measured.by_provider.remove(provider=NO_PROVIDER)):
            return "provider", named
        return "item", measured.by_item.filter(self.counted)

    def direction(self, key: str) -> int:
        """From the first lists to the last: 1 for a clear gain, -1 for a clear loss, and else 0.

        Args:
            key: The figure's name.
        """
        return direction(self.first, next(reversed(self.differences.values())), key)

    def relative_interval(self, key: str) -> tuple[float, float]:
        """That change's interval, as shares of the first's figure.

        Args:
            key: The figure's name.
        """
        low, high = next(reversed(self.differences.values())).intervals[key]
        return low / (self.first[key] or 1), high / (self.first[key] or 1)


def evaluate(
    sources: Mapping[str, Source | Lists], options: AuditOptions, *, with_base: bool = False, strict: bool = True
) -> Evaluation:
    """Measure the lists, after the policy's base lists for the same users if `with_base` and they differ.

    Unless `strict`, a column that the options name need not be in any of these tables.
    """
    for name in options.keys() - AuditOptions.__optional_keys__:
        raise unknown("option", name, AuditOptions.__optional_keys__)
    reader = Reader.of(options, strict=strict)
    gain = options.get("gain", "log")
    seed = options.get("seed", 0)
    if gain != "log":
        reader.notes.append(f"MDG is worked out with the {gain} gain in place of the logarithm.")
    with bars.stage("Reading"):
        given = options.get("policy")
        policy = given if given is None or isinstance(given, Policy) else load(given)
        lists, items, truth, targets, left_out = read_inputs(reader, list(sources.values()), policy, options)
    named = dict(zip(sources, lists, strict=True))
    longest = max(int(one.ranks.max()) for one in lists)
    makers = {name: policy and maker(policy, one) for name, one in named.items()}
    from_policy = policy is not None and list(makers.values()) == [policy]
    if with_base and policy and policy.summary.repaired:
        if policy.summary.updates and not from_policy:
            reader.notes.append("The policy has been updated and now gives other lists, so its base is not shown.")
        else:
            makers[BASE] = base = policy.base
            named = {BASE: lists_of(base, lists[0].users, longest)} | named

    evaluator = Evaluator(items, truth, targets, tuple(sorted({*CUTOFFS, longest})), longest, left_out, gain, seed)
    audits = {}
    for name in bars.track(named, "Auditing", len(named)):
        source = makers[name]
        fallback = lists_of(source, truth.newcomers.users, longest) if source and truth and truth.newcomers else None
        audits[name] = evaluator.measure(named[name], reader.notes, fallback)

    @cache
    def between(before: str, after: str) -> Measures:
        if before > after:  # Each pair is resampled once.
            return reversed_change(between(after, before))
        return differences(audits[before], audits[after], items.counted, seed)

    first, *later = audits
    summary = policy.summary if policy else None
    criteria = Criteria.of(audits[first], items.counted, summary)
    return Evaluation(
        audits,
        {name: between(first, name) for name in later},
        items,
        truth.history_lengths if truth else None,
        summary,
        from_policy,
        against_base=len(named) > len(lists),
        criteria=criteria,
        leaders={key: leader(audits, key, between) for key in criteria.keys} if len(lists) > 1 else {},
        examples=examples(named, items.vocabulary, options.get("examples", EXAMPLES), seed),
        title=options.get("title"),
        options={},
        trials=trials(policy.state) if policy and from_policy else None,
    )


def lists_of(policy: Policy, users: Vocabulary | None = None, k: int | None = None) -> Lists:
    """A policy's lists, with no table of ids in between."""
    users = users or policy.state.data.users
    return as_lists(ranked_by(policy, users, k or policy.summary.k).columns, users, policy)


def as_lists(columns: Ints, users: Vocabulary, policy: Policy) -> Lists:
    """From these users' ranked columns of the policy's pool."""
    user_rows, places = np.nonzero(columns >= 0)
    if not len(places):
        raise FairshotError("Every user has met every item in the pool, so there is nothing to list.")
    return Lists(
        "The lists", users, policy.state.pool, user_rows.astype(np.int32), columns[user_rows, places], places + 1
    )
