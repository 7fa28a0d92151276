"""The tables of an update, read and joined to what a policy already knows."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Flags, Sparse, merged, pattern, placed, spread
from fairshot.data.catalogue import Catalogue, read_catalogue
from fairshot.data.dataset import LABELS, Dataset
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.inputs import item_facts, joined_note, label_facts
from fairshot.data.interactions import Ids, Pairs, read_feedback, read_ids
from fairshot.data.numbered import lined_up
from fairshot.data.timeline import TimeOptions, date_text
from fairshot.data.timestamps import advance, merged_timeline
from fairshot.data.vectors import Vectors, VectorSource, read_side
from fairshot.errors import FairshotError
from fairshot.io.id_columns import Coded
from fairshot.io.reader import Reader, Reading, Source
from fairshot.models import Changes
from fairshot.models.features.encoders import encode
from fairshot.models.supplied import SuppliedScorer
from fairshot.policy.options import Working
from fairshot.policy.state import PolicyState
from fairshot.policy.updating.shown import Shown, read_shown, uncounted


class UpdateOptions(Reading, Working, total=False):
    """The keywords of `update`, beside those of `Reading` and `Working`.

    Attributes:
        items: New or changed rows of the catalogue.
        item_vectors: New or fresh ones, for a policy that was fitted from yours.
        user_vectors: The same for users.
        retire: Items never to list again.
        restore: Retired items to bring back.
        feedback: New interactions.
        shown: Lists that were shown, or a log of impressions with ranks and any times and `clicked` column.
        as_of: The moment to move the clock on to. By default that of the last feedback. It is also the day of
            shown lists that have no times.
        semantic: The folder of the sentence model, if the fit had it from one.
    """

    items: Source | None
    item_vectors: VectorSource | None
    user_vectors: VectorSource | None
    retire: Ids | None
    restore: Ids | None
    feedback: Source | None
    shown: Source | None
    as_of: str | date | None
    semantic: str | None


@dataclass(frozen=True)
class UpdatedInputs:
    """The data as it is now, how it has changed, and any fresh vectors."""

    data: Dataset
    features: Sparse | None
    changes: Changes
    user_vectors: Vectors | None
    item_vectors: Vectors | None
    shown: Shown | None  # What has not been counted before.
    counted: tuple[str, ...]


def read_changes(policy: PolicyState, reader: Reader, options: UpdateOptions) -> UpdatedInputs:
    """Read the tables. A click in a log of impressions is a like."""
    old = policy.data
    own = isinstance(policy.model, SuppliedScorer)
    sides = (options.get("user_vectors"), reader.user), (options.get("item_vectors"), reader.item)
    if policy.summary.model != "vectors" and any(source is not None for source, _ in sides):
        raise FairshotError("This policy was not fitted from your vectors, so it cannot take any. Use fit.")
    catalogue = None if (table := options.get("items")) is None else read_catalogue(reader, table, old.items.ids)
    user_vectors, item_vectors = (None if source is None else read_side(reader, source, role) for source, role in sides)
    user_vectors = user_vectors and lined_up(user_vectors, "user", old.users.ids, reader.notes)
    item_vectors = item_vectors and lined_up(item_vectors, "item", old.items.ids, reader.notes)
    # Beside the user's own scorer, a catalogue's row is enough for an item if the fit has learned to read one.
    sources = item_vectors, catalogue if not own or policy.features.matrix is not None else None
    items = Vocabulary.of(old.items.ids, *(source.ids for source in sources if source))
    users = Vocabulary.of(old.users.ids, *([user_vectors.ids] if user_vectors else []))
    feedback = None
    if (table := options.get("feedback")) is not None:
        feedback = read_feedback(reader, table, {"item": items.ids}, timed=old.timeline is not None)
    as_of = TimeOptions.parse(options).now
    now = None
    if old.timeline:
        now, feedback = advance(old.timeline, feedback, as_of, reader.notes)
    elif as_of is not None and options.get("shown") is None:
        raise FairshotError("--as-of moves the clock on, but this policy was fitted without times.")
    shown = None
    counted = policy.summary.shown
    if (table := options.get("shown")) is not None:
        shown = read_shown(reader, table, {"user": users.ids, "item": items.ids})
        if old.timeline and now is not None and shown.pairs.rows is not None:
            now, sound = advance(replace(old.timeline, now=now), shown.pairs, as_of, reader.notes)
            assert sound is not None
            assert sound.rows is not None
            shown = shown.where(np.isin(shown.pairs.rows, sound.rows))
        if shown.pairs.liked.any():  # Also on impressions that an earlier export had as not yet clicked.
            feedback = _both(feedback, shown.pairs.likes())
        shown, counted = uncounted(shown, as_of, counted, reader.notes)
    if feedback:
        users = Vocabulary.of(users.ids, feedback.users.ids)
        if not own and not policy.summary.columns:  # With no catalogue, the interactions say which items there are.
            items = Vocabulary.of(items.ids, feedback.items.ids)
    user_rows = users.rows(old.users.ids)
    item_rows = items.rows(old.items.ids)
    seen, old_likes = (spread(pairs, user_rows, item_rows, (len(users), len(items))) for pairs in (old.seen, old.likes))
    seen, likes = (
        _with_feedback(feedback, seen, old_likes, users, items, reader.notes) if feedback else (seen, old_likes)
    )

    # Each item's row among the old ones followed by the catalogue's, or -1 where nothing describes it.
    origins = np.full(len(items), -1)
    origins[item_rows] = np.arange(len(item_rows))
    facts = old.facts
    features = policy.features.matrix
    described = item_rows[:0]
    if catalogue:
        rows = items.rows(catalogue.ids)
        if (rows < 0).any():
            reader.notes.append(joined_note(catalogue.name, "item", catalogue.ids, "the vectors", items.ids))
        described = rows[rows >= 0]
        origins[described] = len(item_rows) + np.arange(len(described))
        facts, features = _with_catalogue(
            policy, catalogue, Vocabulary(items.ids.gather(described)), options.get("semantic")
        )
    if features is not None:
        blank = sparse.csr_array((1, features.shape[1]), dtype=np.float32)
        features = sparse.csr_array(sparse.vstack([features, blank], format="csr"))[origins]
    retired = placed(old.facts["retired"].to_numpy(), item_rows, len(items))
    arrived = ~np.isin(np.arange(len(items)), item_rows)
    retired |= arrived & items.ids.is_in(list(policy.summary.absent_retired)).to_numpy()
    retired = (retired & ~_named(reader, options.get("restore"), items, "restored")) | _named(
        reader, options.get("retire"), items, "retired"
    )
    if catalogue:
        retired |= catalogue.are_off_sale(items)
    if back := int(retired[described].sum()):
        reader.notes.append(f"{back:,} items of the catalogue stay retired. --restore brings them back.")
    facts = facts[pl.Series(origins).replace(-1, None)].with_columns(retired=retired)
    if not policy.model.settings.weighs_first_likes:
        facts = facts.with_columns(launched=~placed(policy.job.warm, item_rows, len(items)))
    reader.notes.append(f"Added {len(items) - len(item_rows):,} items and {len(users) - len(user_rows):,} users.")
    data = Dataset(users, items, seen, likes, facts)
    if now is not None:
        data = replace(data, timeline=merged_timeline(old, data, feedback, now, catalogue))
        reader.notes.append(f"Now is {date_text(now)}.")
    changes = Changes(user_rows, item_rows, old_likes, described)
    return UpdatedInputs(data, features, changes, user_vectors, item_vectors, shown, counted)


def _both(feedback: Pairs | None, clicks: Pairs) -> Pairs:
    if not feedback:
        return replace(clicks, name=f"{clicks.name}, where clicked,")
    tables = feedback, clicks
    users = Coded.of(pl.concat(table.users.ids.gather(table.users.codes) for table in tables))
    items = Coded.of(pl.concat(table.items.ids.gather(table.items.codes) for table in tables))
    times = np.concatenate([np.full(len(table), np.nan) if table.times is None else table.times for table in tables])
    values, liked = np.r_[feedback.values, clicks.values], np.r_[feedback.liked, clicks.liked]
    return Pairs(f"{feedback.name}, with the clicks of {clicks.name},", users, items, values, liked, times)


def _with_feedback(
    feedback: Pairs, seen: Sparse, likes: Sparse, users: Vocabulary, items: Vocabulary, notes: list[str]
) -> tuple[Sparse, Sparse]:
    """A pair keeps the highest of its values, so the same feedback twice changes nothing."""
    require_shared("item", feedback.name, feedback.items.ids, "the policy", items.ids)
    joined = merged(seen, feedback.value_matrix(users, items))
    notes.append(
        f"{feedback.name} has {len(feedback):,} rows, with {joined.nnz - seen.nnz:,} pairs that were not known. "
        + joined_note(None, "item", feedback.items.ids, "the policy", items.ids)
    )
    return joined, pattern(likes + feedback.likes().matrix(users, items))


def _with_catalogue(
    policy: PolicyState, catalogue: Catalogue, items: Vocabulary, semantic: str | None
) -> tuple[pl.DataFrame, Sparse | None]:
    """The old facts and features, followed by those of these items."""
    facts = policy.data.facts
    features = policy.features
    quality = policy.summary.settings.get("quality")
    added = item_facts(catalogue, items, policy.summary.provider, str(quality) if quality else None)
    labelled = [name.removeprefix(LABELS) for name in facts.columns if name.startswith(LABELS)]
    added = added.with_columns(**label_facts(catalogue, items, labelled))
    facts = pl.concat([facts, added], how="diagonal_relaxed")
    if features.matrix is None:
        return facts, None
    encoders = [encoder.with_model(semantic) for encoder in features.encoders]
    columns = [catalogue.column(catalogue.table.named(one.name), items, (one.kind, one.separator)) for one in encoders]
    return facts, sparse.csr_array(sparse.vstack([features.matrix, encode(encoders, columns)], format="csr"))


def _named(reader: Reader, source: Ids | None, items: Vocabulary, fate: str) -> Flags:
    flags = np.zeros(len(items), bool)
    if source is not None and len(ids := read_ids(reader, source, "item", f"{fate} items", may_be_empty=True).unique()):
        require_shared("item", f"The list of {fate} items", ids, "the policy", items.ids)
        rows = items.rows(ids)
        flags[rows[rows >= 0]] = True
        unknown = f" The policy does not know the other {(rows < 0).sum():,}." if (rows < 0).any() else ""
        reader.notes.append(f"{flags.sum():,} items are {fate}.{unknown}")
    return flags
