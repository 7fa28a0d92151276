"""One block of a request, ranked: each user by their arm, and by any history that came with them."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Flags, Ints, Keys, Sparse, pattern, row_sizes
from fairshot.policy.state import PolicyState
from fairshot.ranking import workers
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.tables import ScoreTable
from fairshot.ranking.ties import Ties


@dataclass(frozen=True)
class Request:
    """Every array and matrix has a row for each user who asks."""

    users: Ints  # Rows of the policy's, or -1.
    keys: Keys
    control: Flags
    excluded: Sparse | None = None  # Its columns are the pool's.
    histories: Sparse | None = None  # Further likes, of any item. They must be in `excluded` too.

    def part(self, at: Ints | slice) -> Request:
        excluded, histories = (None if matrix is None else matrix[at] for matrix in (self.excluded, self.histories))
        return Request(self.users[at], self.keys[at], self.control[at], excluded, histories)

    def visitors(self, policy: PolicyState) -> Flags:
        """Whose list comes from their history."""
        if self.histories is None or not self.histories.nnz or policy.visitors is None:
            return np.zeros(len(self.users), bool)
        return (row_sizes(self.histories) > 0) & policy.visitors.takes_history[self.users]

    def fallback(self, policy: PolicyState) -> Flags:
        """Who gets a newcomer's list."""
        return policy.ranker.is_fallback(self.users) & ~self.visitors(policy)

    def lists(self, policy: PolicyState, k: int, candidates: Ints | None = None, device: str | None = None) -> Ranked:
        """`candidates` are columns of the pool. One of -1 is passed over."""
        routes = 2 * self.control + self.visitors(policy)
        groups = [np.flatnonzero(routes == route) for route in sorted(set(routes.tolist()))]
        if len(groups) > 1:
            parts = [self.part(at).lists(policy, k, candidates, device) for at in groups]
            return _joined(parts, np.argsort(np.concatenate(groups)))
        arm = policy.base if self.control.any() else policy
        if routes.any() and routes[0] % 2:
            return self._from_histories(arm, k, candidates)
        return arm.ranker.lists(self.users, self.keys, k, candidates, self.excluded, device)

    def _from_histories(self, policy: PolicyState, k: int, candidates: Ints | None) -> Ranked:
        visitors = policy.visitors
        assert visitors
        ranker = policy.ranker

        def of_block(one: Request) -> Ranked:
            assert one.histories is not None
            assert one.excluded is not None
            excluded = pattern(ranker.seen[one.users]) + one.excluded if (one.users >= 0).any() else one.excluded
            scores = visitors.table(one.users, ranker.own_rows[one.users], one.histories, excluded, one.keys)
            if candidates is not None:
                scores[:, np.setdiff1d(np.arange(scores.shape[1]), candidates)] = np.nan
            return rank(ScoreTable(scores, ranker.scorer.cap), k, Ties(one.keys, ranker.item_keys), excluded=excluded)

        blocks = visitors.blocks(len(self.users))
        if len(blocks) == 1:
            return of_block(self)
        return _joined(workers.each(lambda block: of_block(self.part(block)), blocks), slice(None))


def _joined(parts: list[Ranked], order: Ints | slice) -> Ranked:
    width = min(part.columns.shape[1] for part in parts)  # Any further slots are empty.
    columns = np.concatenate([part.columns[:, :width] for part in parts])
    scores = np.concatenate([part.scores[:, :width] for part in parts])
    return Ranked(columns[order], scores[order], np.concatenate([part.lengths for part in parts])[order])
