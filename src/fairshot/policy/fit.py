"""`fit`: from a user's tables to a policy."""

from typing import Unpack

from fairshot import progress as bars
from fairshot.io.frames import kind_of
from fairshot.io.reader import Source
from fairshot.policy.fitting.preparation import prepare
from fairshot.policy.options import FitOptions, reader_of, sources_of
from fairshot.policy.policy import Policy
from fairshot.ranking import workers


def fit(interactions: Source, **options: Unpack[FitOptions]) -> Policy:
    """Fit a policy. Its `summary` says what was read, chosen, expected and seen in validation.

    Args:
        interactions: A table of `user_id` and `item_id`, with any ratings and times.
        **options: See `FitOptions`.
    """
    reader = reader_of(options, FitOptions)
    with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
        prepared = prepare(reader, sources_of(interactions, options), **options)
        return Policy(prepared.fair(options.get("method"), options.get("set")), kind_of(interactions) or "polars")
