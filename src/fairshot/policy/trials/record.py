"""The record of what was shown. Its size is bounded by the users and the items, however many days pass."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairshot.arrays import (
    Flags,
    Floats,
    Ints,
    Sparse,
    entry_rows,
    kept_entries,
    pairs_matrix,
    placed,
    with_data,
    within,
)
from fairshot.metrics.hits import discount
from fairshot.state import State

# Even the first slot is sometimes missed, so one impression never rules a pair out.
_ATTENTION = 0.9
_LISTS_KEPT = 10  # For each user.
_FEWEST_KEPT = 100
_OLDEST = 3  # Half-lives.
# An item that is as good as the usual new one has had a click by then, 19 times in 20.
CLICKS_TO_JUDGE = 3
_USUAL_LOOKS = 50  # For a new item's first click, until the record says otherwise.
_SHORTEST_TRIAL = 30  # The first items to be shown are the likeliest, and make the wait look short.
_LONGEST_TRIAL = 0.25  # In looks for each user.
_BY_ITEM = "strangers", "impressions", "looks", "earlier_clicks", "judged", "log_multipliers"


@dataclass(frozen=True)
class Impressions:
    """Slots that were shown. A user of -1 is one that the policy does not know."""

    user_rows: Ints
    item_rows: Ints
    ranks: Ints
    ages: Floats  # In half-lives.


@dataclass(frozen=True)
class Record(State):
    """Each user's latest shown pairs, and totals for each item. A shown pair that is liked is a click.

    A look is an impression times d(rank), the chance that its slot is looked at. Ages are in half-lives.
    """

    pairs: Sparse  # Users × items: −log of the chance that every impression was missed.
    ages: Floats  # Of the last impression of each of those.
    strangers: Floats  # The recent looks of unknown users. This and all that follow are by item.
    impressions: Ints
    looks: Floats
    earlier_clicks: Ints  # On pairs that are no longer kept.
    judged: Flags
    log_multipliers: Floats  # On the odds, as last worked out.

    @classmethod
    def empty(cls, users: int, items: int) -> Record:
        none = sparse.csr_array((users, items), dtype=np.float32)
        counts = np.zeros(items, np.int64)
        return cls(
            none, np.zeros(0), np.zeros(items), counts, np.zeros(items), counts, np.zeros(items, bool), np.zeros(items)
        )

    def fits(self, shape: tuple[int, int]) -> bool:
        """Whether its arrays are of so many users and items."""
        by_item = all(getattr(self, name).shape == shape[1:] for name in _BY_ITEM)
        return by_item and self.pairs.shape == shape and self.ages.shape == (self.pairs.nnz,)

    def moved(self, user_rows: Ints, item_rows: Ints, shape: tuple[int, int]) -> Record:
        """On other vocabularies, in which its users and items have these rows, or -1."""
        users, items = user_rows[entry_rows(self.pairs)], item_rows[self.pairs.indices]
        known = item_rows >= 0
        totals = {name: placed(getattr(self, name)[known], item_rows[known], shape[1]) for name in _BY_ITEM}
        kept = (users >= 0) & (items >= 0)
        pairs, ages = _merged(users[kept], items[kept], self.pairs.data[kept], self.ages[kept], shape)
        return replace(self, pairs=pairs, ages=ages, **totals)

    def with_shown(self, shown: Impressions) -> Record:
        """With these impressions added."""
        shape = self.pairs.shape
        looks = discount(shown.ranks)
        known = shown.user_rows >= 0
        columns = (
            (entry_rows(self.pairs), shown.user_rows),
            (self.pairs.indices, shown.item_rows),
            (self.pairs.data, -np.log1p(-_ATTENTION * looks)),
            (self.ages, shown.ages),
        )
        users, items, hazards, ages = (np.r_[old, new[known]] for old, new in columns)
        pairs, ages = _merged(users, items, hazards, ages, shape)
        recent = _ATTENTION * looks * np.exp2(-shown.ages)
        return replace(
            self,
            pairs=pairs,
            ages=ages,
            strangers=self.strangers + np.bincount(shown.item_rows[~known], recent[~known], shape[1]),
            impressions=self.impressions + np.bincount(shown.item_rows, minlength=shape[1]),
            looks=self.looks + np.bincount(shown.item_rows, looks, shape[1]),
        )

    def aged(self, half_lives: float) -> Record:
        """So much later."""
        return replace(self, ages=self.ages + np.float32(half_lives), strangers=self.strangers * 2**-half_lives)

    def trimmed(self, likes: Sparse, k: int) -> Record:
        """Without old pairs, nor those past each user's latest few lists."""
        users = entry_rows(self.pairs)
        order = np.lexsort((-self.pairs.data, self.ages, users))
        places = placed(np.arange(len(users)) - self.pairs.indptr[users], order, len(users))
        kept = (places < max(_FEWEST_KEPT, _LISTS_KEPT * k)) & (self.ages < _OLDEST)
        dropped = np.bincount(self.pairs.indices[~kept & within(self.pairs, likes)], minlength=len(self.looks))
        return replace(
            self,
            pairs=kept_entries(self.pairs, kept),
            ages=self.ages[kept],
            earlier_clicks=self.earlier_clicks + dropped,
        )

    def clicks(self, likes: Sparse) -> Ints:
        """By item, over all time."""
        clicked = self.pairs.indices[within(self.pairs, likes)] if self.pairs.nnz else self.pairs.indices
        return self.earlier_clicks + np.bincount(clicked, minlength=len(self.looks))

    def trial_length(self, clicks: Ints, new: Flags) -> float:
        """The looks in which the usual new item would get `CLICKS_TO_JUDGE` clicks.

        It goes by the wait for a first click, so that a few hits do not cut every trial short.
        """
        waited = float((self.looks / np.maximum(clicks, 1))[new].sum())
        usual = (waited + CLICKS_TO_JUDGE * _USUAL_LOOKS) / (np.count_nonzero(clicks[new]) + CLICKS_TO_JUDGE)
        return float(min(max(CLICKS_TO_JUDGE * usual, _SHORTEST_TRIAL), max(_LONGEST_TRIAL * self.pairs.shape[0], 1)))

    def with_verdicts(self, likes: Sparse, new: Flags) -> Record:
        """An item is judged once it has had a trial's looks, or its clicks. It stays so."""
        clicks = self.clicks(likes)
        done = (self.looks >= self.trial_length(clicks, new)) | (clicks >= CLICKS_TO_JUDGE)
        return replace(self, judged=self.judged | (done & new))


def _merged(users: Ints, items: Ints, values: Floats, ages: Floats, shape: tuple[int, int]) -> tuple[Sparse, Floats]:
    """A matrix with the sum of each pair's values, and each entry's least age."""
    keys = users.astype(np.int64) * shape[1] + items
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    sums = np.add.reduceat(values[order], firsts).astype(np.float32)
    pairs = with_data(pairs_matrix(users[order[firsts]], items[order[firsts]], shape), sums)
    return pairs, np.minimum.reduceat(ages[order], firsts).astype(np.float32)
