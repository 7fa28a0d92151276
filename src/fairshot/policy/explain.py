"""Why an item stands where it does in one user's list."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairshot.errors import FairshotError
from fairshot.policy.contents import Contents
from fairshot.policy.ranker import Ranker
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import id_keys


@dataclass(frozen=True)
class Explanation:
    """Ranks are among all that the user may be shown, and None for an item that they may not. Print it for words."""

    user_id: str
    item_id: str
    base_rank: int | None
    fair_rank: int | None
    listed: bool
    moves: dict[str, int]  # The places gained by each step. They sum to base_rank − fair_rank.
    price: float
    fallback: bool
    barred: str | None = None  # Why the item cannot be listed.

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
        return "\n".join(
            lines + ["This user has no scores of their own, and gets the average user's list."] * self.fallback
        )


def explain(policy: Contents, user_id: str, item_id: str) -> Explanation:
    """Rank the whole pool for the user after each step of the method."""
    user = policy.users.row(user_id)
    item = policy.data.items.row(item_id)
    if item < 0:
        raise FairshotError(f"The policy has no item {item_id!r}. Its ids are like {policy.data.items.ids[0]!r}.")
    ranker = Ranker.of(policy)
    column = policy.items.row(item_id)
    users = np.array([user])
    keys = id_keys(pl.Series([user_id]), "user", policy.summary.seed)
    price = float(policy.prices[item])
    fallback = bool(ranker.is_fallback(users)[0])
    ranker = ranker.for_users(users)

    def rank_under(scorer: Product) -> int | None:
        found = np.flatnonzero(
            replace(ranker, scorer=scorer).lists(np.array([0]), keys, len(ranker.items)).columns[0] == column
        )
        return int(found[0]) + 1 if len(found) else None

    if column < 0 or (fair := rank_under(ranker.scorer)) is None:
        return Explanation(
            user_id, item_id, None, None, False, {}, price, fallback, _why_barred(policy, user, item, column)
        )
    row = policy.scorer_rows[user] if user >= 0 else len(policy.scored_rows)
    base = policy.base_scorer.for_users(np.array([row]))
    steps: list[tuple[str, Product]] = []
    if policy.summary.repaired and (unpriced := policy.parts[1].unpriced(ranker.scorer)):
        steps.append(("sharpening the scores by the user's history", unpriced))
        steps.append(("the prices of other items", _priced_but(ranker.scorer, unpriced, column)))
        steps.append((f"its own price, {price:.3g}", ranker.scorer))
    else:
        steps.append((f"the {policy.summary.method} method", ranker.scorer))
    ranks = [rank_under(scorer) or fair for scorer in (base, *(scorer for _, scorer in steps))]
    moves = {step: before - after for (step, _), before, after in zip(steps, ranks, ranks[1:], strict=False)}
    return Explanation(user_id, item_id, ranks[0], fair, fair <= policy.summary.k, moves, price, fallback)


def _priced_but(fair: Product, unpriced: Product, column: int) -> Product:
    """The fair scorer, but with one item's score as it was before its price."""
    change = np.zeros(len(fair.items))
    change[column] = (unpriced.table(np.array([0])) - fair.table(np.array([0])))[0, column]
    return fair.plus(np.ones(len(fair.users)), change)


def _why_barred(policy: Contents, user: int, item: int, column: int) -> str:
    if policy.data.facts["retired"][item]:
        return "it is retired"
    if column < 0:
        return "it is warm, and the pool has new items only"
    return (
        "they have met it"
        if user >= 0 and column in policy.seen[[user]].indices
        else "it is not among their candidates"
    )
