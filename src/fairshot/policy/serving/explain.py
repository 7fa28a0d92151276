"""Why an item stands where it does in one user's list."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairshot.errors import FairshotError
from fairshot.policy.state import PolicyState
from fairshot.policy.trials.table import Trial, trial_of
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import Ties, id_keys


@dataclass(frozen=True)
class Explanation:
    """Ranks are among all that the user may be shown, and None for an item that they may not. Print it for words.

    They take no account of a cap on providers, though `listed` does.
    """

    user_id: str
    item_id: str
    base_rank: int | None
    fair_rank: int | None
    listed: bool
    moves: dict[str, int]  # The places gained by each step. They sum to base_rank − fair_rank.
    price: float
    fallback: bool
    barred: str | None = None  # Why the item cannot be listed.
    trial: Trial | None = None  # Of a new item.

    def __str__(self) -> str:
        item = f"Item {self.item_id}"
        user = f"user {self.user_id}"
        if self.barred:
            return f"{item} is never listed for {user}: {self.barred}."
        place = "in" if self.listed else "outside"
        lines = [
            f"{item} has base rank {self.base_rank:,} and fair rank {self.fair_rank:,} for {user}, {place} their list."
        ]
        lines += [
            f"{'Up' if places > 0 else 'Down'} {abs(places):,}: {step}."
            for step, places in self.moves.items()
            if places
        ]
        lines += [str(self.trial)] if self.trial else []
        return "\n".join(lines + ["This user has no scores of their own, and gets a newcomer's list."] * self.fallback)


def explain(policy: PolicyState, user_id: str, item_id: str) -> Explanation:
    """Rank the whole pool for the user after each step of the method."""
    user = policy.data.users.row(user_id)
    item = policy.data.items.row(item_id)
    if item < 0:
        raise FairshotError(f"The policy has no item {item_id!r}. Its ids are like {policy.data.items.ids[0]!r}.")
    ranker = policy.ranker
    column = policy.pool.row(item_id)
    users = np.array([user])
    keys = id_keys(pl.Series([user_id]), "user", policy.summary.seed)
    price = float(policy.prices[item])
    trial = trial_of(policy, column)
    fallback = bool(ranker.is_fallback(users)[0])
    base, scorer = (one.scorer.for_users(one.scorer_rows(users, keys)) for one in (policy.base.ranker, ranker))

    def rank_under(scorer: Product) -> int | None:
        scorer = replace(scorer, cap=None)
        listed = rank(scorer, len(policy.pool), Ties(keys, ranker.item_keys), excluded=ranker.seen[users]).columns[0]
        return next((int(place) + 1 for place in np.flatnonzero(listed == column)), None)

    if column < 0 or (fair := rank_under(scorer)) is None:
        reason = _why_barred(policy, user, item, column)
        return Explanation(user_id, item_id, None, None, False, {}, price, fallback, reason, trial)
    steps = [(f"the {policy.summary.method} method", scorer)]
    if policy.summary.repaired and not fallback and (unpriced := policy.method.unpriced(scorer)):
        steps = [
            ("sharpening the scores by the user's history", unpriced),
            ("the prices of other items", _priced_but(scorer, unpriced, column)),
            (f"its own price, {price:.3g}", scorer),
        ]
    ranks = [rank_under(scorer) or fair for scorer in (base, *(scorer for _, scorer in steps))]
    moves = {step: before - after for (step, _), before, after in zip(steps, ranks, ranks[1:], strict=False)}
    listed = column in ranker.lists(users, keys, policy.summary.k).columns
    return Explanation(user_id, item_id, ranks[0], fair, listed, moves, price, fallback, trial=trial)


def _priced_but(fair: Product, unpriced: Product, column: int) -> Product:
    """The fair scorer, but with one item's score as it was before its price."""
    change = np.zeros(len(fair.items))
    change[column] = (unpriced.table(np.array([0])) - fair.table(np.array([0])))[0, column]
    return fair.plus(np.ones(len(fair.users)), change)


def _why_barred(policy: PolicyState, user: int, item: int, column: int) -> str:
    if policy.data.facts["retired"][item]:
        return "it is retired"
    if column < 0:
        return "it is warm, and the pool has new items only"
    return "they have met it" if column in policy.ranker.seen[[user]].indices else "it is not among their candidates"
