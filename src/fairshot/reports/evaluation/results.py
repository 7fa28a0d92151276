"""Several sets of lists measured against the same inputs: what every table and page is drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Flags, Ints
from fairshot.data.ids import Vocabulary
from fairshot.data.lists import Lists
from fairshot.errors import FairshotError, unknown
from fairshot.io.reader import Reader, Source
from fairshot.policy.policy import Policy, load
from fairshot.policy.summary import Summary
from fairshot.reports.evaluation.inputs import AuditOptions, read_inputs
from fairshot.reports.evaluation.measures import Measures
from fairshot.reports.evaluation.measuring import CUTOFFS, Evaluator, Measured
from fairshot.reports.evaluation.paired import differences
from fairshot.reports.evaluation.provenance import maker, ranked_by

BASE = "Base"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The first set of lists is the one that the others are compared with."""

    audits: dict[str, Measured]
    differences: dict[str, Measures]  # Each later set's figures less the first's, with paired intervals.
    counted: Flags  # The rows of `by_item` that exposure is measured over.
    history_lengths: Ints | None  # Of each matched user, where the interactions are known.
    summary: Summary | None  # Of the policy, if there is one.
    from_policy: bool  # Whether the last lists are that policy's own.
    against_base: bool  # Whether the first are its base lists, made here for the same users.

    @property
    def first(self) -> Measured:
        return next(iter(self.audits.values()))

    @property
    def last(self) -> Measured:
        return next(reversed(self.audits.values()))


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
        lists, items, truth, targets = read_inputs(reader, list(sources.values()), policy, options)
    named = dict(zip(sources, lists, strict=True))
    longest = max(int(one.ranks.max()) for one in lists)
    makers = {name: policy and maker(policy, one) for name, one in named.items()}
    from_policy = policy is not None and next(reversed(makers.values())) is policy
    if with_base and policy and policy.summary.repaired:
        if policy.summary.updates and not from_policy:
            reader.notes.append("The policy has been updated and now gives other lists, so its base is not shown.")
        else:
            makers[BASE] = base = policy.base
            named = {BASE: lists_of(base, lists[0].users, longest)} | named

    evaluator = Evaluator(items, truth, targets, tuple(sorted({*CUTOFFS, longest})), longest, gain, seed)
    audits = {}
    for name in bars.track(named, "Auditing", len(named)):
        source = makers[name]
        fallback = lists_of(source, truth.newcomers.users, longest) if source and truth and truth.newcomers else None
        audits[name] = evaluator.measure(named[name], reader.notes, fallback)
    first, *later = audits
    return Evaluation(
        audits,
        {name: differences(audits[first], audits[name], items.counted, seed) for name in later},
        items.counted,
        truth.history_lengths if truth else None,
        policy.summary if policy else None,
        from_policy,
        len(named) > len(lists),
    )


def lists_of(policy: Policy, users: Vocabulary | None = None, k: int | None = None) -> Lists:
    """A policy's lists, with no table of ids in between."""
    users = users or policy.state.data.users
    ranked = ranked_by(policy, users, k or policy.summary.k)
    user_rows, places = np.nonzero(ranked.columns >= 0)
    if not len(places):
        raise FairshotError("Every user has met every item in the pool, so there is nothing to list.")
    return Lists(
        "The lists", users, policy.state.pool, user_rows.astype(np.int32), ranked.columns[user_rows, places], places + 1
    )
