"""`fit`: from a user's tables to a policy."""

from pathlib import Path
from typing import Unpack

from fairshot import progress as bars
from fairshot.io.frames import kind_of
from fairshot.io.reader import Location, Source
from fairshot.policy.fitting.preparation import set_up
from fairshot.policy.options import FitOptions, reader_of, sources_of
from fairshot.policy.policy import Policy
from fairshot.policy.previous import carry_over, inherited_options, recipe_of, recording
from fairshot.policy.saving import storage
from fairshot.ranking import workers


def fit(
    interactions: Source,
    *,
    previous: Policy | Location | None = None,
    salt: str | None = None,
    **options: Unpack[FitOptions],
) -> Policy:
    """Fit a policy. Its `summary` says what was read, chosen, expected and seen in validation.

    Args:
        interactions: A table of `user_id` and `item_id`, with any ratings and times.
        previous: A policy or its folder. Its options hold unless they are given again, and its retired items and its
            arms are kept. The tables and `as_of` are always this call's own.
        salt: Any text. With a user's id it decides their arm, so another salt draws the arms afresh.
        **options: See `FitOptions`.
    """
    old = None
    notes = list[str]()
    if previous is not None:
        old = previous.state if isinstance(previous, Policy) else storage.load(Path(previous))[0]
        options = inherited_options(old, options, notes)
    reader = reader_of(options, FitOptions)
    reader.notes += notes
    with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
        setup = recording(set_up(reader, sources_of(interactions, options), **options), recipe=recipe_of(options))
        if old:
            setup = carry_over(old, setup)
        if salt is not None:
            setup = recording(setup, salt=str(salt))
        state = setup.prepare().fair(options.get("method"), options.get("set"))
        return Policy(state, kind_of(interactions) or "polars")
