"""Which arm of an experiment a user is in. Changing this would move users between arms in every running experiment."""

import hashlib
from collections.abc import Iterable

import numpy as np

from fairshot.arrays import Flags, Floats
from fairshot.errors import FairshotError
from fairshot.io.id_columns import whole_id

CONTROL = "control"
FAIR = "fair"


def check_control(percent: float | None) -> float | None:
    """The control arm's share, if it is a possible one."""
    if percent is not None and not (isinstance(percent, int | float | np.number) and 0 <= percent <= 100):
        raise FairshotError(f"control is a percentage of the users, from 0 to 100, not {percent!r}.")
    return percent


def arm_positions(user_ids: Iterable[str], salt: str) -> Floats:
    """Each user's place in [0, 100): the first 32 bits of the SHA-256 of `salt:id`, which SQL can work out too."""
    spelled = map(whole_id, map(str.strip, user_ids))
    digests = b"".join(hashlib.sha256(f"{salt}:{id_}".encode()).digest()[:4] for id_ in spelled)
    positions: Floats = np.frombuffer(digests, ">u4") * (100 / 2**32)
    return positions


def in_control(user_ids: Iterable[str], percent: float, salt: str) -> Flags:
    """Who gets the base lists. A larger percentage keeps all who were in the control arm at a smaller one."""
    return arm_positions(user_ids, salt) < percent
