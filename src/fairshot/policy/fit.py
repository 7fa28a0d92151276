"""`fit`: from a user's tables to a policy."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Flags, Ints, column_sizes, row_sizes
from fairshot.data.dataset import Dataset, read_dataset
from fairshot.data.ids import Vocabulary
from fairshot.data.tables import Reader, Source
from fairshot.data.vectors import VectorSource
from fairshot.errors import FairshotError
from fairshot.fairness.base import Figures, Problem, Repair, Trial
from fairshot.metrics.mdg import mdg, summary
from fairshot.metrics.ndcg import ndcg
from fairshot.models.features import item_features
from fairshot.policy.options import Options, choose_parts
from fairshot.policy.policy import Policy
from fairshot.policy.summary import Change, HoldoutChange, Summary
from fairshot.policy.training import split_items, train, trial_of_vectors
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product


def fit(
    interactions: Source,
    *,
    items: Source | None = None,
    user_vectors: VectorSource | None = None,
    item_vectors: VectorSource | None = None,
    holdout: Source | None = None,
    model: str | None = None,
    method: str | None = None,
    pool: str = "all",
    max_loss: float = 1.0,
    k: int = 20,
    warm_after: int = 1,
    set: Mapping[str, object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    user_column: str | None = None,
    item_column: str | None = None,
    rating_column: str | None = None,
    min_rating: float | None = None,
    ignore_column: str | Sequence[str] = (),
    progress: bool = True,
) -> Policy:
    """Fit a policy from interactions and either a catalogue (`items`) or your own model's vectors.

    Tables are paths or data frames. The keywords are the options of `fairshot fit`; `set` is a dictionary.
    `policy.summary` says what was read, chosen, expected and seen on the holdout.
    """
    plain = {"pool": pool, "k": k, "max_loss": max_loss, "warm_after": warm_after, "seed": seed}
    options = Options.parse(plain | {"min_rating": min_rating})
    has_vectors = user_vectors is not None or item_vectors is not None
    model_name, recommender, method_name, repairer = choose_parts(model, method, pool, has_vectors, set or {})
    with workers.using(threads), bars.showing(progress):
        with bars.stage("Reading"):
            data = read_dataset(
                Reader(user_column, item_column, rating_column, options.min_rating),
                interactions,
                items=items,
                user_vectors=user_vectors,
                item_vectors=item_vectors,
                holdout=holdout,
                ignore_columns=[ignore_column] if isinstance(ignore_column, str) else ignore_column,
            )
            counts = column_sizes(data.met)
            warm = counts >= options.warm_after
            warm_rows, pool_rows = np.flatnonzero(warm), _pool_rows(warm, options)
            features = item_features(data.columns, warm_rows, counts[warm_rows])
        scored = _scored_users(data, warm_rows)
        likes, seen = data.likes[scored], data.met[:, pool_rows]
        split = split_items(likes, warm, data.held_out, options.k, len(pool_rows), options.seed)
        notes = data.notes + _notes(options, len(pool_rows), len(data.users) - len(scored), method)
        if holdout is not None and split and not split.given:
            notes.append("The holdout is too small to measure on, so a quarter of the warm items stood in.")
        if recommender is not None:
            scorer, recommender, trial = train(recommender, likes, features.matrix, warm_rows, split)
        elif data.vectors is not None:
            scorer = Product(*data.vectors).for_users(scored)
            trial = trial_of_vectors(scorer, split)
        problem = Problem(
            scorer,
            likes,
            features.matrix,
            warm_rows,
            pool_rows,
            seen[scored],
            trial,
            options.k,
            options.max_loss / 100,
            options.seed,
        )
        repair = repairer.repair(problem)
        record = Summary(
            **options.model_dump(exclude={"min_rating"}),
            model=model_name,
            method=method_name,
            settings=(recommender.model_dump() if recommender else {}) | repairer.model_dump(),
            users=len(data.users),
            interactions=data.met.nnz,
            warm_items=len(warm_rows),
            pool_items=len(pool_rows),
            new_items=int((~warm).sum()),
            columns=features.kinds,
            notes=notes + repair.notes,
            expected=repair.expected and Change(before=repair.expected[0], after=repair.expected[1]),
            holdout=_rehearse(trial, repair) if trial else None,
        )
    scorer_rows = np.full(len(data.users), len(scored), np.int32)
    scorer_rows[scored] = np.arange(len(scored))
    base = scorer.for_items(pool_rows).with_average_user()
    pool_items = Vocabulary(data.items.ids.gather(pool_rows))
    return Policy(record, data.users, pool_items, scorer_rows, seen, repair.scorer.with_average_user(), base)


def _pool_rows(warm: Flags, options: Options) -> Ints:
    rows = np.flatnonzero(~warm) if options.pool == "new" else np.arange(len(warm))
    if not len(rows):
        raise FairshotError(
            f"There are no new items: each of the {len(warm):,} has at least {options.warm_after} of the interactions. "
            "Add the new items to the catalogue or the vectors, or raise --warm-after."
        )
    return rows


def _scored_users(data: Dataset, warm_rows: Ints) -> Ints:
    """The users that the scorer knows something of. The others get the average user's list."""
    if data.vectors is not None:
        rows, problem = np.flatnonzero(data.vectors[0].any(axis=1)), "Every user vector is zero."
    else:
        rows = np.flatnonzero(row_sizes(data.likes[:, warm_rows]))
        problem = "No user likes a warm item, so there is nothing to learn from. Lower --warm-after or --min-rating."
    if not len(rows):
        raise FairshotError(problem)
    return rows


def _notes(options: Options, pool_size: int, unscored: int, method: str | None) -> list[str]:
    notes = []
    if options.pool == "all" and method is None:
        notes.append("These are the base scorer's lists: fairness is planned among new items only. Add --pool new.")
    if pool_size <= options.k:
        notes.append(f"The pool is no larger than k = {options.k}, so every item is listed and only the order matters.")
    if unscored:
        notes.append(f"{unscored:,} users have no vector or no like to go by. They get the average user's list.")
    return notes


def _rehearse(trial: Trial, repair: Repair) -> HoldoutChange:
    """Measure the base and the repaired scorer on the held-out items."""
    holdout = trial.holdout

    def measure(scorer: Product) -> Figures:
        hits = holdout.hits(scorer.table(holdout.user_rows))
        cutoffs = zip(holdout.pool_cutoffs, holdout.cutoffs, strict=True)
        accuracy = {f"ndcg@{name}": float(ndcg(hits, cutoff).mean()) for name, cutoff in cutoffs}
        return accuracy | summary(mdg(hits, holdout.cutoffs[-1]))

    figures = [measure(scorer) for scorer in repair.rehearsal or [trial.scorer.for_items(trial.held_rows)]]
    return HoldoutChange(
        before=figures[0],
        after=figures[-1],
        items=len(trial.held_rows),
        slots=holdout.cutoffs[-1],
        in_sample=trial.in_sample,
    )
