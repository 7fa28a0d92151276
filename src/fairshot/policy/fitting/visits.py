"""Who will come in the next horizon, by who came in the last."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Sparse, entry_rows
from fairshot.data.timeline import Timeline

_BINS = 10


@dataclass(frozen=True)
class Visits:
    """Each user's likes, halved for each horizon of their age; their chance of coming back; and the newcomers."""

    activity: Floats
    chances: Floats
    newcomers: int

    @classmethod
    def expected(cls, timeline: Timeline, seen: Sparse, likes: Sparse) -> Visits:
        """The chance is the share of the users of like activity, one horizon ago, who then came back."""
        ages = (timeline.now - timeline.like_times(seen, likes)) / timeline.horizon
        users = entry_rows(likes)
        count = likes.shape[0]
        weights = np.exp2(-np.minimum(ages, 60))
        activity = np.bincount(users, weights, count).astype(np.float64)
        earlier = np.bincount(users, 2 * weights * (ages > 1), count)
        came = np.bincount(users, ages <= 1, count) > 0
        known = np.flatnonzero(earlier)
        if not len(known):
            return cls(activity, np.ones(count), 0)
        bins = np.array_split(known[np.argsort(earlier[known], kind="stable")], min(_BINS, len(known)))
        centres = [np.log(earlier[rows]).mean() for rows in bins]
        shares = [(came[rows].sum() + 0.5) / (len(rows) + 1) for rows in bins]
        chances = np.interp(np.log(activity + 1e-300), centres, shares)
        return cls(activity, chances, int((came & (earlier == 0)).sum()))
