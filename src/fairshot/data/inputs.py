"""Everything that a fit reads, joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Floats, Sparse, column_sizes, entry_rows, merged, pattern
from fairshot.data import timestamps
from fairshot.data.catalogue import Catalogue, Column, catalogue_of
from fairshot.data.catalogue_rows import CatalogueRows
from fairshot.data.dataset import LABELS, Dataset, summed_values
from fairshot.data.ids import Vocabulary, join_hints, require_shared
from fairshot.data.interactions import Pairs, read_interactions, read_scores
from fairshot.data.numbered import lined_up, refuse_swapped
from fairshot.data.timeline import TimeOptions
from fairshot.data.vectors import Vectors, VectorSource, read_vectors
from fairshot.errors import FairshotError
from fairshot.io.headerless import Known
from fairshot.io.headers import plain
from fairshot.io.reader import Reader, Source

_MOST_NUMBERS = 200
_LONGEST_LABEL = 50


@dataclass(frozen=True)
class Sources:
    """The tables that the user gave."""

    interactions: Source
    items: Source | None = None
    user_vectors: VectorSource | None = None
    item_vectors: VectorSource | None = None
    scores: Source | None = None
    holdout: Source | None = None
    totals: pl.DataFrame | None = None  # Where the interactions are a sample: the whole's item_id, users and values.


@dataclass(frozen=True)
class Inputs:
    """The data set, and what only fitting needs beside it."""

    data: Dataset
    held_out: Sparse | None  # The holdout's pairs.
    columns: list[Column]
    vectors: tuple[Floats, Floats] | None
    scores: Sparse | None
    integer_ids: list[str]  # The sides, "user" and "item", whose ids came as integers.


def read_inputs(
    reader: Reader,
    sources: Sources,
    *,
    provider: str | None,
    quality: str | None,
    timing: TimeOptions | None = None,
) -> Inputs:
    """The items are those of the vectors or the scores and of the catalogue or, with none of these, the interactions'.

    Ids are spelled as in the catalogue, else as in the interactions. With no `timing`, times are not read.
    """
    timing = timing or TimeOptions(ignore_time=True)
    if (sources.user_vectors is None) != (sources.item_vectors is None):
        raise FairshotError("Give --user-vectors and --item-vectors together.")
    named = {
        "--provider": provider,
        "--set quality": quality,
        "--listed-column": timing.listed_column,
    }
    for option, value in named.items():
        if value and sources.items is None:
            raise FairshotError(f"{option} names a column of the catalogue, so it needs --items.")
    rows = None if sources.items is None else CatalogueRows.read(reader, sources.items)
    known = {"item": rows.ids} if rows else {}
    sides = scores = None
    if sources.user_vectors is not None and sources.item_vectors is not None:
        sides = read_vectors(reader, sources.user_vectors, sources.item_vectors)
        known = {"user": sides[0].ids, "item": sides[1].ids}
    elif sources.scores is not None:
        scores = read_scores(reader, sources.scores, known)
        known = dict(scores.known)
    tables = _read_tables(reader, sources, known, timed=not timing.ignore_time)
    in_use = {side: pl.concat(table.known[side] for table in tables) for side in ("user", "item")}
    item_ids = pl.concat([in_use["item"], known["item"]]) if sides or scores else in_use["item"]
    catalogue = catalogue_of(reader, rows, item_ids) if rows else None
    reader.check()
    # The name and the ids of the input that says which users, and which items, can be scored.
    scorable = {"item": (catalogue.name, catalogue.ids)} if catalogue else {}
    if sides:
        sides = _lined_up(sides, in_use, catalogue, reader.notes)
        scorable = {"user": (sides[0].name, sides[0].ids), "item": (sides[1].name, sides[1].ids)}
    elif scores:
        scorable = {side: (scores.name, ids) for side, ids in scores.known.items()}
    timed = timestamps.have_times(tables, timing, reader.notes)
    tables = timestamps.as_of(tables, timing, reader.notes)
    others = _Others(catalogue, sides, scores, scorable, sources.totals)
    notes = list[str]()
    sound = timestamps.sound_rows(tables, timing, notes) if timed else tables
    data, held_out, listed = _joined(sound, others, provider, quality, timing, notes)
    verdict = list[str]()
    if timed:
        data = replace(data, timeline=timestamps.timeline_of(data, sound, listed, timing, verdict))
    if data.timeline is None and sum(map(len, sound)) < sum(map(len, tables)):
        # With time not in use, a row with a bad time is as good as any.
        notes.clear()
        data, held_out, _ = _joined(tables, others, provider, quality, timing, notes)
    columns = _columns(catalogue, data.items, timing.listed_column) if catalogue else []
    if catalogue:
        labelled = [column.name for column in columns if _is_label(column)] + ([provider] if provider else [])
        data = replace(data, facts=data.facts.with_columns(**label_facts(catalogue, data.items, labelled)))
    reader.finish()
    reader.notes += notes + verdict
    return Inputs(
        data,
        held_out,
        columns,
        sides and (sides[0].aligned(data.users), sides[1].aligned(data.items)),
        scores.value_matrix(data.users, data.items) if scores else None,
        [side for side, coded in (("user", tables[0].users), ("item", tables[0].items)) if coded.integer],
    )


def _read_tables(reader: Reader, sources: Sources, known: Known, *, timed: bool) -> list[Pairs]:
    """The interactions, and any holdout."""
    if sources.totals is not None:  # A sample, whose whole has been through the reader and is in its notes.
        reader = Reader(min_rating=-np.inf)  # Its column `clicked` alone says which pairs are likes.
    tables = [read_interactions(reader, sources.interactions, "interactions", known, timed=timed)]
    if sources.holdout is not None:
        timed = tables[0].times is not None
        tables.append(read_interactions(reader, sources.holdout, "holdout", {**tables[0].known, **known}, timed=timed))
    return tables


def _lined_up(
    sides: tuple[Vectors, Vectors], in_use: Known, catalogue: Catalogue | None, notes: list[str]
) -> tuple[Vectors, Vectors]:
    refuse_swapped(*sides, in_use["user"], in_use["item"])
    item_ids = pl.concat([in_use["item"], catalogue.ids]) if catalogue else in_use["item"]
    items = lined_up(sides[1], "item", item_ids, notes)
    return lined_up(sides[0], "user", in_use["user"], notes), items


@dataclass(frozen=True)
class _Others:
    """What the interactions are joined to."""

    catalogue: Catalogue | None
    sides: tuple[Vectors, Vectors] | None
    scores: Pairs | None
    scorable: dict[str, tuple[str, pl.Series]]
    totals: pl.DataFrame | None


def _joined(
    tables: list[Pairs],
    others: _Others,
    provider: str | None,
    quality: str | None,
    timing: TimeOptions,
    notes: list[str],
) -> tuple[Dataset, Sparse | None, Floats | None]:
    """The data set with no timeline, the holdout's pairs, and the items' listing dates."""
    catalogue = others.catalogue
    scorable = others.scorable
    known = {side: ids for side, (_, ids) in scorable.items()}
    users = Vocabulary.of(*(table.users.ids for table in tables), *([known["user"]] if "user" in known else []))
    items = Vocabulary.of(*(table.items.ids for table in tables))
    if others.scores:  # A ranker's candidates may leave out the old items, which still make up users' histories.
        items = Vocabulary.of(items.ids, known["item"])
    elif "item" in known:
        items = Vocabulary.of(known["item"]).respelled(items.ids) if others.sides else Vocabulary.of(known["item"])
    if catalogue and (others.sides or others.scores):
        name, ids = scorable["item"]
        require_shared("item", catalogue.name, catalogue.ids, name, ids)
        rest = None
        if catalogue.content_columns():
            items = Vocabulary.of(items.ids, catalogue.ids)
            scorable = scorable | {"item": (f"{name} or {catalogue.name}", items.ids)}
            rest = "The others go by their content"
        items = items.respelled(catalogue.ids)
        notes.append(joined_note(catalogue.name, "item", catalogue.ids, name, ids, rest))
        notes += join_hints(catalogue.name, "item", catalogue.ids, ids)
    for table in tables:
        require_shared(
            "user", table.name, table.users.ids, *scorable.get("user", (tables[0].name, tables[0].users.ids))
        )
        if "item" in known and not others.scores:
            require_shared("item", table.name, table.items.ids, *scorable["item"])
    listed = None
    if catalogue and timing.listed_column:
        listed = timestamps.listing_dates(catalogue, timing.listed_column, items)
        if timing.now is not None:
            items, listed = timestamps.listed_by(timing.now, items, listed, tables, notes)

    parts = [_matrices(notes, table, users, items, scorable) for table in tables]
    seen, likes = parts[0]
    if len(parts) > 1:
        _refuse_overlap(tables, seen, parts[1][0], users, items)
        seen = merged(seen, parts[1][0])
        likes = likes + parts[1][1]
    facts = item_facts(catalogue, items, provider, quality)
    if others.totals is not None:
        totals = others.totals[pl.Series(Vocabulary(others.totals["item_id"]).rows(items.ids)).replace(-1, None)]
        elsewhere = totals["users"].cast(pl.Int64) - column_sizes(seen), totals["values"] - summed_values(seen)
        facts = facts.with_columns(other_users=elsewhere[0].clip(0), other_values=elsewhere[1].clip(0))
    return Dataset(users, items, seen, likes, facts), pattern(parts[1][0]) if len(parts) > 1 else None, listed


def joined_note(
    name: str | None, side: str, ids: pl.Series, other_name: str, other_ids: pl.Series, rest: str | None = None
) -> str:
    """How many of one input's ids another has."""
    matched = int((Vocabulary(other_ids).rows(ids) >= 0).sum())
    these = f"{len(ids):,} {side}s" + (f" of {name}" if name else "")
    if matched == len(ids):
        return f"All {these} are in {other_name}."
    rest = rest or ("The others are left out" if side == "item" else "The others have no scores")
    return f"{matched:,} of the {these} are in {other_name}. {rest}."


def _matrices(
    notes: list[str], table: Pairs, users: Vocabulary, items: Vocabulary, scorable: dict[str, tuple[str, pl.Series]]
) -> tuple[Sparse, Sparse]:
    seen = table.value_matrix(users, items)
    likes = pattern(seen) if table.liked.all() else table.likes().matrix(users, items)
    repeats = int((items.rows_of(table.items) >= 0).sum()) - seen.nnz
    counts = f"{len(table):,} rows, {len(table.users.ids):,} users and {len(table.items.ids):,} items"
    dislikes = f"; {seen.nnz - likes.nnz:,} pairs are not likes" if seen.nnz > likes.nnz else ""
    joins = [joined_note(None, side, table.known[side], *other) for side, other in scorable.items()]
    notes.append(" ".join([f"{table.name} has {counts}; {repeats:,} repeats were merged{dislikes}.", *joins]))
    return seen, likes


def _refuse_overlap(tables: list[Pairs], seen: Sparse, held: Sparse, users: Vocabulary, items: Vocabulary) -> None:
    if (both := sparse.csr_array(pattern(seen).multiply(pattern(held)))).nnz:
        pair = users.ids[int(entry_rows(both)[0])], items.ids[int(both.indices[0])]
        raise FairshotError(
            f"{both.nnz:,} pairs of {tables[1].name} are also in {tables[0].name}, such as {pair}. A holdout has only "
            "interactions that the scorer never trained on. Remove them, or leave out --holdout."
        )


def _columns(catalogue: Catalogue, items: Vocabulary, listed_column: str | None) -> list[Column]:
    dates = listed_column and catalogue.table.named(listed_column)
    return [catalogue.column(header, items) for header in catalogue.content_columns() if header != dates]


def item_facts(
    catalogue: Catalogue | None, items: Vocabulary, provider: str | None, quality: str | None
) -> pl.DataFrame:
    """The `facts` of a data set in which only the items that are not on sale are retired."""
    facts = {"retired": pl.Series(catalogue.are_off_sale(items) if catalogue else np.zeros(len(items), bool))}
    if catalogue and provider:
        facts["providers"] = catalogue.providers(provider, items)
    if catalogue and quality:
        facts["quality"] = catalogue.qualities(quality, items)
    return pl.DataFrame(facts)


def _is_label(column: Column) -> bool:
    """Whether a page could be for one of its values. Titles and prices are not kept for that."""
    if column.text is not None:
        short = (column.text.str.len_chars().fill_null(0).to_numpy().mean()) <= _LONGEST_LABEL
        return bool(short) and column.text.n_unique() <= len(column.text) / 2
    return column.kind in ("category", "list") or (
        column.kind == "number" and column.values.n_unique() <= _MOST_NUMBERS
    )


def label_facts(catalogue: Catalogue, items: Vocabulary, columns: Sequence[str]) -> dict[str, pl.Series]:
    """The facts that lists can be filtered by, for those of these columns that the catalogue has."""
    headers = {plain(header) for header in catalogue.table.frame.columns}
    distinct = {plain(name): name for name in reversed(columns)}
    return {LABELS + name: catalogue.labels(name, items) for key, name in distinct.items() if key in headers}
