"""Fitting around the user's own vectors or scores."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fairshot import progress as bars
from fairshot.arrays import Flags, column_sizes, kept_entries, pattern, row_sizes
from fairshot.data.inputs import Inputs
from fairshot.methods import Validation
from fairshot.models.content import Content
from fairshot.models.folding import folded_in
from fairshot.models.graft import Graft, unscored_items
from fairshot.models.supplied import SuppliedScorer
from fairshot.policy.fitting.base import Base
from fairshot.policy.fitting.job import Job
from fairshot.policy.fitting.splitting import FEWEST_MATCHES, HeldOut, hold_out
from fairshot.policy.fitting.validating import scoring, validation_of
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product, of_offers


def own_scorer(inputs: Inputs) -> Product:
    """Of the vectors or the table."""
    return of_offers(inputs.scores) if inputs.scores is not None else Product(*(inputs.vectors or ()))


def with_later_clicks(job: Job, inputs: Inputs) -> Job:
    """An item that only the holdout has is still new, unless the holdout is of whole items that the user can score."""
    if inputs.held_out is None:
        return job
    counts = column_sizes(inputs.held_out)
    unsold = job.data.counts == counts
    later = unsold if counts[~unsold].any() else unsold & ~_scored_items(own_scorer(inputs))
    facts = job.data.facts.with_columns(launched=later & (counts > 0))
    return replace(job, data=replace(job.data, facts=facts))


def _scored_items(own: Product) -> Flags:
    flags: Flags = own.items.any(axis=1) if own.offers is None else column_sizes(own.offers) > 0
    return flags


def supplied(inputs: Inputs, job: Job, held: HeldOut | None, notes: list[str]) -> tuple[Base, Validation | None]:
    """The user's own scorer cannot be trained again, so it is in-sample on any likes but their holdout's."""
    own = own_scorer(inputs)
    unscored = unscored_items(own, job.training)
    if job.features is not None and unscored.any():
        return _grafted(own, job, held, notes)
    if not (job.new & ~unscored)[job.pool.rows].any() and (unscored.any() or job.warm.all()):
        notes.append(
            "Your model scores no unsold item, so no new item can be promoted. "
            "Give a catalogue as --items, with some content, and fairshot will add the new items."
        )
    elif blank := int((unscored & ~job.warm).sum()):
        notes.append(
            f"{blank:,} new items have a vector of zeros. With a catalogue as --items, their content places them."
        )
    if held and _too_few_scored(own, held):
        notes.append(
            "Too few of the scored pairs are known likes to measure a cost by. Give likes that the ranker never "
            "saw as --holdout, with their scores in --scores, or fix the strength with --set."
        )
        held = None
    fitted = SuppliedScorer.of(own, None, job.training)
    return Base.of(job, fitted), validation_of(held, fitted, len(job.pool.rows), not held.given) if held else None


def _too_few_scored(own: Product, held: HeldOut) -> bool:
    if own.offers is None:
        return False
    return bool(pattern(own.offers).multiply(held.matches).tocsr()[:, held.job.pool.rows].nnz < FEWEST_MATCHES)


def _grafted(own: Product, job: Job, held: HeldOut | None, notes: list[str]) -> tuple[Base, Validation | None]:
    """Some old items play new ones: first to choose how content scores an item, and then to measure the method."""
    graft = Graft(Content())
    count = int(unscored_items(own, job.training).sum())
    tried = "There are too few likes to validate that on."
    cold = hold_out(replace(job, options=job.options.changed(pool="new")), None)
    if cold and (validation_score := scoring(cold, count)):
        with bars.stage("Placing the new items"):
            graft = Graft.chosen(_without_cold(own, job, cold), cold.job.training, validation_score)
        tried = (
            f"On {len(cold.job.pool.rows):,} items held out, it was best to take {graft.share:.0%} of a score from a "
            "vector in your space, and the rest from the content model."
        ) * (own.offers is None)
    notes.append(f"{count:,} items that your model does not score were added from their content. {tried}".strip())
    validation = None
    if held:
        new_only = job.options.pool == "new"
        theirs = _without_cold(own, job, held)
        stands_in = not new_only and _too_few_scored(theirs, held)
        if stands_in:
            theirs = _stand_in(theirs, graft, held)
            notes.append("Too few of the scored pairs are known likes, so the content model stood in to measure costs.")
        in_sample = not (new_only or held.given or stands_in)
        validation = validation_of(
            held, SuppliedScorer.of(theirs, graft, held.job.training), len(job.pool.rows), in_sample
        )
    return Base.of(job, SuppliedScorer.of(own, graft, job.training)), validation


def _without_cold(own: Product, job: Job, held: HeldOut) -> Product:
    """As if it had never seen the items that are not warm there. What their likes gave users' vectors is taken out."""
    warm = held.job.warm
    if own.offers is not None:
        return replace(own, offers=kept_entries(own.offers, warm[own.offers.indices]))
    likes = job.data.likes
    before, after = (kept_entries(likes, flags[likes.indices]) for flags in (job.warm, job.warm & warm))
    users = folded_in(own.users, own.items, before, after) * own.users.any(axis=1, keepdims=True)
    return Product(users, own.items * warm[:, None])


def _stand_in(own: Product, graft: Graft, held: HeldOut) -> Product:
    """A table as long as the user's, from a model that has not seen the held-out likes."""
    assert own.offers is not None
    training = held.job.training
    sizes = row_sizes(own.offers)
    rows = training.warm_rows
    scorer = graft.content.fit(training).scorer.for_items(rows)
    best = rank(scorer, max(int(np.median(sizes[sizes > 0])), 2), excluded=training.seen[:, rows])
    users, places = np.nonzero((best.columns >= 0) & (held.job.history_lengths > 0)[:, None])
    entries = best.scores[users, places], (users, rows[best.columns[users, places]])
    return of_offers(sparse.csr_array(entries, own.shape))
