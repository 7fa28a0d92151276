"""Who bears the cost on MovieLens 1M, under each --protect: python benchmarks/protect.py DATA"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from exposure import row

import fairshot
from fairshot.metrics.ndcg import ideal_dcg

K = 100


def main(data: str) -> None:
    folder = Path(data, "ml1m-cold")
    likes, truth = (pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("interactions", "test"))
    users = truth["user_id"].value_counts(name="matches").sort("user_id")
    lengths = users.join(likes["user_id"].value_counts(), on="user_id", how="left", maintain_order="left")["count"]
    fifths = np.array_split(lengths.arg_sort().to_numpy(), 5)
    ideal = ideal_dcg(users["matches"].to_numpy(), K)
    keys = "ndcg@30", "mdg_min10", "mdg_min20", "mdg_zero_share"
    row("vectors", "protect", *keys, "all DCG kept", "NDCG kept by the worst-hit fifth")
    for model, protect in product(("heater", "dropoutnet", "deepmusic"), ("everyone", "mean")):
        vectors = {f"{side}_vectors": folder / "vectors" / f"{model}.{side}s.npy" for side in ("user", "item")}
        policy = fairshot.fit(likes, holdout=folder / "holdout.csv", pool="new", k=K, protect=protect, **vectors)
        audits = [fairshot.audit(one.recommend(), truth=truth) for one in (policy.base, policy)]
        before, after = (audit.by_user[K] for audit in audits)
        kept = after @ ideal / (before @ ideal), min(after[rows].sum() / before[rows].sum() for rows in fifths)
        row(model, protect, *(audits[1][key] for key in keys), *(f"{share:.1%}" for share in kept))


if __name__ == "__main__":
    main(*sys.argv[1:])
