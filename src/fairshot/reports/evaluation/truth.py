"""The later likes that lists are measured on."""

from collections.abc import Callable
from dataclasses import dataclass

from fairshot.arrays import Ints, Sparse
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import Pairs, read_interactions
from fairshot.data.lists import Lists
from fairshot.io.headerless import Known
from fairshot.io.reader import Reader, Source
from fairshot.policy.policy import Policy


@dataclass(frozen=True)
class GroundTruth:
    """The later matches, as the users with a match × the audited items."""

    users: Vocabulary
    matches: Sparse
    outside_the_pool: int
    history_lengths: Ints | None  # Of these users, where the interactions are known.
    newcomers: GroundTruth | None = None  # Set apart: the users who have no list, and whom the policy does not know.


def read_truth(reader: Reader, source: Source, known: Known, policy: Policy | None) -> Pairs:
    """A like is what it was to the policy, unless the reader says otherwise."""
    if policy and reader.min_rating is None and policy.summary.min_rating is not None:
        reader.min_rating = policy.summary.min_rating
        reader.notes.append(f"A like is a rating of {reader.min_rating:g} or more, as in the policy.")
    return read_interactions(reader, source, "truth", known)


def counted_matches(likes: Pairs, lists: list[Lists], counted: Vocabulary, policy: Policy | None) -> Pairs:
    """The later likes that count."""
    if policy:
        require_shared("item", likes.name, likes.items.ids, "the policy's pool", policy.state.pool.ids)
        likes = likes.where(policy.state.pool.rows_of(likes.items) >= 0)
    for one in lists:
        require_shared("user", one.name, one.users.ids, likes.name, likes.users.ids)
        require_shared("item", one.name, counted.ids, likes.name, likes.items.ids)
    return likes


def ground_truth(
    matches: Pairs,
    outside_the_pool: int,
    listed: Vocabulary,
    policy: Policy | None,
    lengths_of: Callable[[Vocabulary], Ints] | None,
    items: Vocabulary,
) -> GroundTruth:
    """`listed` are the users who have a list, and `lengths_of` gives the lengths of users' histories."""
    users = Vocabulary(matches.users.ids)
    newcomers = None
    if policy and (apart := (policy.state.data.users.rows(users.ids) < 0) & (listed.rows(users.ids) < 0)).any():
        strangers = Vocabulary(users.ids.filter(apart))
        newcomers = GroundTruth(strangers, matches.matrix(strangers, items), 0, None)
        users = Vocabulary(users.ids.filter(~apart))
    lengths = lengths_of(users) if lengths_of else None
    return GroundTruth(users, matches.matrix(users, items), outside_the_pool, lengths, newcomers)
