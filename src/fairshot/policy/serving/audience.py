"""The users to tell about an item."""

import numpy as np
import polars as pl

from fairshot.arrays import Ints
from fairshot.data.ids import Vocabulary, as_given
from fairshot.errors import FairshotError
from fairshot.policy.state import PolicyState
from fairshot.pricing.calibration import Calibrator, Standardiser
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.caps import take_in_turn
from fairshot.ranking.tables import ScoreTable
from fairshot.ranking.ties import Ties

_MOST_CELLS = 2**23
_MOST_SLOTS = 2**27


def audience(policy: PolicyState, item_ids: pl.Series, k: int, max_per_user: int) -> pl.DataFrame:
    """For each item, the k users with the best calibrated chance of liking it, among those who have not seen it.

    Items take turns to choose, and pass over a user who has `max_per_user` of them.
    """
    if k < 1 or max_per_user < 1:
        raise FairshotError(f"k and max_per_user must be at least 1, not {k} and {max_per_user}.")
    columns = _columns(policy, Vocabulary.of(item_ids).ids)
    users = policy.scored_rows
    # All the other items together cannot use up more users than this.
    depth = min(len(users), k + k * (len(columns) - 1) // max_per_user)
    if depth * len(columns) > _MOST_SLOTS:
        raise FairshotError(f"{len(columns):,} items with {k:,} users each are too many. Ask for fewer at a time.")
    task = policy.model_base.task(users)
    standard = Standardiser.of(task.prior, task)(task.prior, task)
    chances = (policy.calibrator or Calibrator.untrained()).chances(standard)
    everyone = np.arange(len(users))
    best = []
    for block in workers.blocks(len(columns), max(1, _MOST_CELLS // len(users))):
        scores = standard.scorer.for_items(columns[block]).tiles(everyone)(slice(None))
        table = ScoreTable(chances(scores, everyone[:, None]).T)
        ties = Ties(policy.ranker.item_keys[columns[block]], task.traffic.keys)
        best.append(rank(table, depth, ties, excluded=task.excluded[:, columns[block]].T.tocsr()))
    listed = np.vstack([ranked.columns for ranked in best])
    taken = np.zeros(listed.shape, bool)
    take_in_turn(listed, min(k, depth), np.full(len(users), max_per_user), taken)
    integers = policy.summary.integer_ids
    return pl.DataFrame(
        {
            "item_id": as_given(policy.pool.ids, "item" in integers).gather(columns[np.nonzero(taken)[0]]),
            "user_id": as_given(policy.data.users.ids, "user" in integers).gather(users[listed[taken]]),
            "rank": taken.cumsum(axis=1, dtype=np.int32)[taken],
            "score": np.vstack([ranked.scores for ranked in best])[taken],
        }
    )


def _columns(policy: PolicyState, ids: pl.Series) -> Ints:
    columns = policy.pool.rows(ids)
    if len(missing := np.flatnonzero(columns < 0)):
        id_ = ids[int(missing[0])]
        if policy.data.items.row(id_) >= 0:
            raise FairshotError(
                f"Item {id_!r} is not in the policy's pool: it is retired, or the pool has new items only."
            )
        raise FairshotError(f"The policy has no item {id_!r}. Add it with update --items.")
    return columns
