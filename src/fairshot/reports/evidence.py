"""All that lists are judged by, joined on one vocabulary of items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, pairs_matrix, row_sizes
from fairshot.data.catalogue import Catalogue, read_catalogue
from fairshot.data.dataset import summed_values
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import Pairs, read_interactions
from fairshot.data.lists import Lists, read_lists
from fairshot.data.providers import Providers
from fairshot.errors import FairshotError, unknown
from fairshot.io.reader import Location, Reader, Source
from fairshot.metrics.exposure import Targets
from fairshot.metrics.hits import GAINS
from fairshot.policy.policy import Policy, load


@dataclass(frozen=True)
class Request:
    """The options of `audit` and `compare`."""

    truth: Source | None = None
    interactions: Source | None = None
    items: Source | None = None
    policy: Policy | Location | None = None
    group: str | None = None
    provider: str | None = None
    warm_after: int | None = None
    set: Mapping[str, object] | None = None
    seed: int = 0
    gain: str = "log"


@dataclass(frozen=True)
class Past:
    """What the interactions say, by item of the evidence and by user."""

    quality: Floats
    popularity: Ints
    new: Flags
    users: Vocabulary
    lengths: Ints  # Of each user's history.


@dataclass(frozen=True)
class Evidence:
    """`items` are those that any input has; with a policy, those of its pool and of the lists."""

    items: Vocabulary
    counted: Flags  # Those that could have been listed. Exposure is measured over them.
    whole_catalogue: bool  # Whether any input but the lists says which those are.
    users: Vocabulary | None  # With a match.
    matches: Sparse | None
    matches_outside: int
    past: Past | None
    quality: Floats | None
    targets: Targets
    titles: pl.Series | None
    groups: pl.Series | None
    providers: Providers | None
    policy: Policy | None
    seed: int
    gain: str
    notes: list[str]


def gather(reader: Reader, sources: Sequence[Source | Lists], request: Request) -> tuple[list[Lists], Evidence]:
    """Read the lists and all else. Tables that say which ids there are go first, to check any with no header."""
    policy = request.policy if request.policy is None or isinstance(request.policy, Policy) else load(request.policy)
    targets = _targets(reader, request, policy)
    catalogue = None if request.items is None else read_catalogue(reader, request.items)
    known = (
        {"user": policy.users.ids, "item": policy.data.items.ids}
        if policy
        else {"item": catalogue.ids}
        if catalogue
        else {}
    )
    lists = [one if isinstance(one, Lists) else read_lists(reader, one, known) for one in sources]
    known = {**lists[0].known, **known}
    truth, history = (
        None if source is None else read_interactions(reader, source, label, known)
        for source, label in ((request.truth, "truth"), (request.interactions, "interactions"))
    )
    reader.finish()

    listed = Vocabulary.of(*(one.items.ids for one in lists))
    offered = policy.items.ids if policy else catalogue.ids if catalogue else history.items.ids if history else None
    if policy:
        require_shared("item", lists[0].name, listed.ids, "the policy's pool", policy.items.ids)
    if catalogue:
        require_shared("item", lists[0].name, listed.ids, catalogue.name, catalogue.ids)
    if history:  # Lists of new items share none with the interactions, so only the users can be checked.
        require_shared("user", lists[0].name, lists[0].users.ids, history.name, history.users.ids)
    counted = listed if offered is None else Vocabulary.of(offered, listed.ids)
    likes = truth = truth and truth.likes()
    if truth and policy:
        require_shared("item", truth.name, truth.items.ids, "the policy's pool", policy.items.ids)
        truth = truth.where(policy.items.rows_of(truth.items) >= 0)
    for one in lists if truth else ():
        assert truth
        require_shared("user", one.name, one.users.ids, truth.name, truth.users.ids)
        require_shared("item", one.name, counted.ids, truth.name, truth.items.ids)
    items = Vocabulary.of(counted.ids, truth.items.ids) if truth else counted
    users = truth and Vocabulary(truth.users.ids)
    past = _past(history, policy, items, request.warm_after)
    return lists, Evidence(
        items=items,
        counted=counted.rows(items.ids) >= 0,
        whole_catalogue=offered is not None,
        users=users or None,
        matches=truth.matrix(users, items) if truth and users else None,
        matches_outside=len(likes) - len(truth) if likes and truth else 0,
        past=past,
        quality=_quality(targets, catalogue, policy, past, items),
        targets=targets,
        titles=catalogue.titles(items) if catalogue else None,
        groups=catalogue.labels(request.group, items) if catalogue and request.group else None,
        providers=_providers(request.provider, catalogue, policy, items),
        policy=policy,
        seed=request.seed,
        gain=request.gain,
        notes=reader.notes,
    )


def _targets(reader: Reader, request: Request, policy: Policy | None) -> Targets:
    """Also checks the plain options, before anything is read."""
    settings = dict(request.set or {})
    for name in settings.keys() - Targets.model_fields.keys():
        raise unknown("setting", name, Targets.model_fields)
    for option, value in (
        ("--group", request.group),
        ("--provider", request.provider),
        ("--set quality", settings.get("quality")),
    ):
        if value and request.items is None:
            raise FairshotError(f"{option} names a column of the catalogue, so it needs --items.")
    if request.gain not in GAINS:
        raise unknown("gain", request.gain, GAINS)
    if request.gain != "log":
        reader.notes.append(f"MDG is worked out with the {request.gain} gain in place of the logarithm.")
    if request.seed < 0 or (request.warm_after is not None and request.warm_after < 1):
        raise FairshotError("seed cannot be negative, nor warm_after below 1.")
    own = (
        {name: value for name, value in policy.summary.settings.items() if name in Targets.model_fields}
        if policy
        else {}
    )
    return Targets.parse(own | settings)


def _past(history: Pairs | None, policy: Policy | None, items: Vocabulary, warm_after: int | None) -> Past | None:
    if history:
        users = Vocabulary(history.users.ids)
        seen = history.value_matrix(users, items)
        lengths = np.bincount(history.users.codes)
    elif policy:
        rows = items.rows(policy.data.items.ids)
        users = policy.users
        moved = pairs_matrix(np.flatnonzero(rows >= 0), rows[rows >= 0], (len(rows), len(items)))
        quality, counts = (values @ moved for values in (policy.data.summed, policy.data.counts))
        return Past(
            quality, counts, counts < (warm_after or policy.summary.warm_after), users, row_sizes(policy.data.seen)
        )
    else:
        return None
    counts = column_sizes(seen)
    return Past(
        summed_values(seen),
        counts,
        counts < (warm_after or (policy.summary.warm_after if policy else 1)),
        users,
        lengths,
    )


def _from_policy(policy: Policy, fact: str, items: Vocabulary) -> pl.Series:
    return policy.data.facts[fact].gather(pl.Series(policy.data.items.rows(items.ids)).replace(-1, None))


def _quality(
    targets: Targets, catalogue: Catalogue | None, policy: Policy | None, past: Past | None, items: Vocabulary
) -> Floats | None:
    if targets.quality and catalogue:
        return catalogue.qualities(targets.quality, items).fill_null(0).to_numpy()
    if targets.quality and policy:
        return _from_policy(policy, "quality", items).fill_null(0).to_numpy()
    return past.quality if past else None


def _providers(
    column: str | None, catalogue: Catalogue | None, policy: Policy | None, items: Vocabulary
) -> Providers | None:
    if column and catalogue:
        return Providers.of(catalogue.providers(column, items), items)
    return Providers.of(_from_policy(policy, "providers", items), items) if policy and policy.summary.provider else None
