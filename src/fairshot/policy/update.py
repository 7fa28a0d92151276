"""`update`: take in a day's changes without training again, and go on pricing from where it stood."""

import hashlib
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Floats, placed, spread
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.lists import read_lists
from fairshot.data.vectors import Vectors
from fairshot.errors import FairshotError
from fairshot.fairness.base import Earlier
from fairshot.fairness.exposure import Exposure
from fairshot.io.reader import Reader, Source
from fairshot.metrics.hits import discount
from fairshot.models.base import Change
from fairshot.policy.contents import Contents
from fairshot.policy.job import Job
from fairshot.policy.news import Grown, News, grow
from fairshot.policy.outcome import apply
from fairshot.ranking.scorer import Product

Kind = TypeVar("Kind", bound=Contents)

_SHOWN_REMEMBERED = 1000
_FEWEST_TO_COMPARE, _LEAST_LIKENESS = 20, 0.3


def updated[Kind: Contents](policy: Kind, reader: Reader, news: News) -> Kind:
    """The policy with the news taken in."""
    if all(source is None for source in vars(news).values()):
        raise FairshotError("There is nothing to update. Give --items, --feedback, --retire, --shown or vectors.")
    with bars.stage("Reading"):
        grown = grow(policy, reader, news)
        owed, digests = (
            (policy.owed, policy.summary.shown) if news.shown is None else _after_showing(policy, reader, news.shown)
        )
        reader.finish()
    model, method = policy.parts
    job = Job(grown.data, grown.features, policy.summary)
    scorer = _own_scorer(policy, grown)
    scored = job.scored_users(None if model else scorer)
    if model:
        with bars.stage("Scoring"):
            scorer = model.extend(job.lesson(), Change(scorer, policy.weights, grown.old_likes, grown.described_rows))
    # An owner who has left the pool is owed nothing, and one who has joined it nothing yet.
    owed = np.r_[owed, 0][Vocabulary(policy.job.owner_ids).rows(job.owner_ids)]
    prices = placed(policy.prices, grown.item_rows, len(grown.data.items))[job.pool_rows]
    applied = apply(method, job, scorer, scored, earlier=Earlier(policy.memory, prices, owed))
    counts = {"read": reader.notes, "updates": policy.summary.updates + 1, "shown": digests}
    return replace(
        policy,
        summary=policy.summary.changed(**applied.summary_fields(), **counts),
        data=grown.data,
        features=replace(policy.features, matrix=grown.features),
        model_scorer=scorer,
        scored_rows=scored,
        scorer=applied.scorer,
        memory=applied.repair.memory,
        prices=applied.prices,
        owed=owed,
        version="",
    )


def _own_scorer(policy: Contents, grown: Grown) -> Product:
    """The old vectors in their new places, with any fresh ones over them."""
    old = policy.model_scorer
    data = grown.data
    users = _freshened(placed(old.users, grown.user_rows, len(data.users)), grown.vectors[0], data.users)
    items = _freshened(placed(old.items, grown.item_rows, len(data.items)), grown.vectors[1], data.items)
    offers = None if old.offers is None else spread(old.offers, grown.user_rows, grown.item_rows, data.seen.shape)
    return Product(users, items, offers=offers)


def _freshened(vectors: Floats, fresh: Vectors | None, vocabulary: Vocabulary) -> Floats:
    if fresh is None:
        return vectors
    if fresh.values.shape[1] != vectors.shape[1]:
        raise FairshotError(
            f"{fresh.name} has vectors {fresh.values.shape[1]} wide, but the policy's are {vectors.shape[1]} wide. "
            "A retrained model needs fit."
        )
    rows = vocabulary.rows(fresh.ids)
    had = vectors[rows].any(axis=1) & fresh.values.any(axis=1)
    if had.sum() >= _FEWEST_TO_COMPARE:
        before, after = (side[had].astype(np.float64) for side in (vectors[rows], fresh.values))
        if (
            np.median(np.vecdot(before, after) / np.sqrt(np.vecdot(before, before) * np.vecdot(after, after)))
            < _LEAST_LIKENESS
        ):
            raise FairshotError(
                f"The vectors in {fresh.name} point elsewhere than those that the policy has for the same ids. "
                "A retrained model needs fit. In a .npy file the row number is the id, so give new ones in a table."
            )
    vectors[rows] = fresh.values
    return vectors


def _after_showing(policy: Contents, reader: Reader, source: Source) -> tuple[Floats, tuple[str, ...]]:
    """What each owner in the pool is owed once these lists have been shown, and the digests of all that were."""
    method = policy.parts[1]
    job = policy.job
    if not isinstance(method, Exposure):
        raise FairshotError(
            f"--shown carries exposure over, so it needs the exposure method, not {policy.summary.method}."
        )
    lists = read_lists(reader, source, {"user": policy.users.ids, "item": policy.data.items.ids})
    require_shared("item", lists.name, lists.items.ids, "the policy's pool", policy.items.ids)
    entries = np.column_stack([lists.user_rows, lists.ranks, lists.item_rows]).astype("<i8")
    entries = entries[np.argsort(entries[:, 0] << 32 | entries[:, 1])]
    names = "\n".join([*lists.users.ids, *lists.items.ids]).encode()
    if (digest := hashlib.sha256(entries.tobytes() + names).hexdigest()[:24]) in policy.summary.shown:
        reader.notes.append(f"The lists of {lists.name} have been counted before, and are not counted again.")
        return policy.owed, policy.summary.shown
    columns = policy.items.rows(lists.items.ids)[entries[:, 2]]
    exposure = np.bincount(columns + 1, discount(entries[:, 1]), len(policy.items) + 1)[1:].astype(np.float64)
    owed: Floats = policy.owed + method.shortfall(
        job.problem(policy.model_scorer, np.arange(len(policy.users))), exposure
    )
    reader.notes.append(
        f"After the lists of {lists.name}, {np.maximum(owed, 0).sum():,.1f} units of exposure are owed."
    )
    return owed, (*policy.summary.shown, digest)[-_SHOWN_REMEMBERED:]
