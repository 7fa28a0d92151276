"""Several sets of lists measured against the same evidence: what every table and page is drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Ints
from fairshot.data.ids import Vocabulary
from fairshot.data.lists import Lists
from fairshot.errors import FairshotError
from fairshot.policy.policy import Policy
from fairshot.policy.ranker import Ranker
from fairshot.policy.summary import Summary
from fairshot.ranking.ties import id_keys
from fairshot.reports.evidence import Evidence
from fairshot.reports.measures import Measures
from fairshot.reports.measuring import Measured, measure
from fairshot.reports.paired import differences


@dataclass(frozen=True, repr=False)
class Study:
    """The first set of lists is the one that the others are compared with."""

    audits: dict[str, Measured]
    evidence: Evidence

    @classmethod
    def of(cls, lists: Mapping[str, Lists], evidence: Evidence) -> Study:
        longest = max(int(one.ranks.max()) for one in lists.values())
        names = bars.track(lists, "Auditing", len(lists))
        return cls({name: measure(lists[name], evidence, longest) for name in names}, evidence)

    @property
    def first(self) -> Measured:
        return next(iter(self.audits.values()))

    @property
    def last(self) -> Measured:
        return next(reversed(self.audits.values()))

    @property
    def summary(self) -> Summary | None:
        """Of the policy, if there is one."""
        return self.evidence.policy.summary if self.evidence.policy else None

    @cached_property
    def differences(self) -> dict[str, Measures]:
        """Each later set's figures less the first's, with paired intervals."""
        later = list(self.audits.items())[1:]
        return {
            name: differences(self.first, audit, self.evidence.counted, self.evidence.seed) for name, audit in later
        }

    def history_lengths(self) -> Ints | None:
        """Of each matched user, where the interactions are known."""
        past = self.evidence.past
        users = self.evidence.users
        return np.r_[past.lengths, 0][past.users.rows(users.ids)] if past and users else None


def lists_of(policy: Policy, users: Vocabulary | None = None, k: int | None = None) -> Lists:
    """A policy's lists, with no table of ids in between."""
    users = users or policy.users
    summary = policy.summary
    ranked = Ranker.of(policy).lists(
        policy.users.rows(users.ids), id_keys(users.ids, "user", summary.seed), k or summary.k
    )
    user_rows, places = np.nonzero(ranked.columns >= 0)
    if not len(places):
        raise FairshotError("Every user has met every item in the pool, so there is nothing to list.")
    return Lists(
        "The lists", users, policy.items, user_rows.astype(np.int32), ranked.columns[user_rows, places], places + 1
    )
