"""Ranking on a GPU. It knows nothing of the order of ties, so the engine settles any list that has one."""

import numpy as np
import torch

from fairshot.arrays import Floats, Ints, Sparse, entry_rows
from fairshot.ranking.devices import torch_device
from fairshot.ranking.scorer import Product

_CELLS = 2**27


def shortlists(scorer: Product, user_rows: Ints, excluded: Sparse, k: int, name: str) -> tuple[Ints, Floats]:
    """Each user's best items and their scores, one more than k, best first. An excluded item scores -inf."""
    device = torch_device(name)
    items = torch.tensor(scorer.items, device=device)
    reach = min(k + 1, len(scorer.items))
    step = max(1, _CELLS // len(scorer.items))

    def cells(matrix: Sparse) -> tuple[torch.Tensor, ...]:
        return tuple(
            torch.tensor(side.astype(np.int64), device=device) for side in (entry_rows(matrix), matrix.indices)
        )

    parts = []
    for start in range(0, len(user_rows), step):
        rows = user_rows[start : start + step]
        scores = torch.tensor(scorer.users[rows], device=device) @ items.T
        if scorer.pairs is not None:
            pairs = scorer.pairs[rows]
            scores[cells(pairs)] += torch.tensor(pairs.data, device=device)
        scores[cells(excluded[start : start + step])] = -torch.inf
        parts.append([side.cpu().numpy() for side in scores.topk(reach, dim=1)])
    best, columns = (np.concatenate(side) for side in zip(*parts, strict=True))
    return columns.astype(np.int32), best
