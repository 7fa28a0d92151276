"""Whether `experiment` keeps its word, on simulated traffic: python benchmarks/experiment.py [TESTS]"""

import sys
from collections import Counter

import numpy as np
import polars as pl

import fairshot
from fairshot.policy.serving.arms import in_control

ITEMS, NEW_ITEMS, CLICK_RATE, CONTROL = 2000, 600, 0.1, 10
APPEAL = np.random.default_rng(0).lognormal(0, 1, ITEMS)
NEW = np.arange(NEW_ITEMS)


def simulated_log(seed: int, users: int, spread: float = 1.5, change: float = 0) -> pl.DataFrame:
    """Users' visits are log-normal. At a spread of 1.5, the busiest 1% make a fifth of the clicks."""
    generator = np.random.default_rng(seed)
    control = in_control(map(str, range(users)), CONTROL, salt=str(seed))
    shown = 1 + generator.poisson(10 * generator.lognormal(-(spread**2) / 2, spread, users))
    user = np.repeat(np.arange(users), shown)
    rate = CLICK_RATE * generator.gamma(4, 1 / 4, users) * np.where(control, 1, 1 + change)
    columns = {
        "user_id": user,
        "item_id": generator.choice(ITEMS, len(user), p=APPEAL / APPEAL.sum()),
        "arm": pl.Series(["fair", "control"]).gather(control[user].astype(int)),
        "clicked": generator.random(len(user)) < rate[user],
        "rank": generator.integers(1, 11, len(user)),
    }
    return pl.DataFrame(columns)


def judge(log: pl.DataFrame, **options: object) -> fairshot.Experiment:
    return fairshot.experiment(log, control=CONTROL, threads=1, progress=False, **options)


def coverage(tests: int, users: int, spread: float, change: float = 0) -> dict[str, float]:
    """How often each interval holds the truth. With a change, that is known for the clicks alone."""
    covered = Counter[str]()
    for seed in range(tests):
        for name, effect in judge(simulated_log(seed, users, spread, change), new_items=NEW).figures.items():
            low, high = effect.interval
            if "clicks" in name or not change:
                covered[name] += low <= change <= (np.inf if high is None else high)
    return {name: count / tests for name, count in covered.items()}


def power(tests: int, spread: float, pilot_users: int = 5000) -> tuple[float, float]:
    """Each test runs at the size that its own A/A pilot asked for. Gives the share found, and the median size."""
    sizes = [judge(simulated_log(seed, pilot_users, spread)).needed["loss"].users for seed in range(tests)]
    verdicts = [judge(simulated_log(tests + seed, size, spread, -0.1)).verdict for seed, size in enumerate(sizes)]
    return verdicts.count("over_budget") / tests, float(np.median(sizes))


if __name__ == "__main__":
    tests = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for users, spread, change in (5000, 1.5, 0), (2000, 2, 0), (5000, 1.5, -0.1):
        print(
            f"{users:,} users, spread {spread}, change {change:+.0%}:",
            coverage(tests, users, spread, change),
            flush=True,
        )
    print("A loss of 10% is found in {:.1%} of the tests, at a median of {:,.0f} users.".format(*power(tests, 1.5)))
