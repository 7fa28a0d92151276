"""The rule for likes, on a Spark frame. The columns are profiled on the cluster, and judged as a local table's are."""

from functools import partial, reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType

from fairshot.data.likes.guests import NO_CUSTOMER, guest_labels, shared_id_note
from fairshot.data.likes.profiles import MOST_VALUES, Cell, Profile
from fairshot.data.likes.rule import LikeRule, like_rule
from fairshot.errors import FairshotError
from fairshot.integrations.spark.frames import column, ids, text
from fairshot.io.id_columns import FLOAT_SPELLING
from fairshot.io.layouts import shopify
from fairshot.io.reader import Reader
from fairshot.io.tables import Table


def pairs(reader: Reader, frame: DataFrame, table: Table) -> DataFrame:
    """Distinct user_id and item_id, with each pair's highest `weight` and whether it is `liked`, from `headers`."""
    if shopify.order_key(table):
        raise FairshotError(f"{table.name} is Shopify's export, which needs its rows in order. Use fairshot.fit.")
    user, item = table.column(reader.user), table.column(reader.item)
    others = [name for name in table.frame.columns if name not in (user, item)]
    rule = like_rule(reader, table, _profiles(frame, (user, item), others).__getitem__)
    happened = reduce(and_, (_labels(frame, name).isin(*values) for name, values in rule.events.items()), sql.lit(True))
    guest = _labels(frame, user).isin("", *guest_labels(reader, table))
    no_item = ~guest & (_labels(frame, item) == "") & ~happened
    quantity = sql.lit(1.0) if rule.quantity is None else _number(frame, table, rule.quantity, sql.lit(1.0))
    _add_notes(reader, table, rule, frame.select(text(frame, user), guest, no_item, happened, quantity))

    weight = sql.lit(1.0) if rule.rating is None else _number(frame, table, rule.rating, sql.when(~happened, 0.0))
    liked = happened & (weight > 0 if reader.min_rating is None or rule.rating is None else weight >= reader.min_rating)
    rows = frame.where(~guest & ~no_item).select(
        ids(frame, table, reader.user),
        ids(frame, table, reader.item),
        sql.when(happened & (quantity > 0), weight).otherwise(sql.least(weight, sql.lit(0.0))).alias("weight"),
        liked.alias("liked"),
        sql.when(liked, quantity).otherwise(sql.least(quantity, sql.lit(0.0))).alias("quantity"),
    )
    distinct = rows.groupBy("user_id", "item_id").agg(
        sql.max("weight").alias("weight"), sql.max("liked").alias("liked"), (sql.sum("quantity") > 0).alias("kept")
    )
    returned = sql.col("liked") & ~sql.col("kept")
    net = sql.when(returned, sql.least("weight", sql.lit(0.0))).otherwise(sql.col("weight"))
    return distinct.select("user_id", "item_id", net.alias("weight"), sql.col("kept").alias("liked"))


def _labels(frame: DataFrame, name: str) -> Column:
    """As `as_labels` has them."""
    return sql.coalesce(sql.regexp_replace(sql.lower(text(frame, name)), FLOAT_SPELLING, "$1"), sql.lit(""))


def _number(frame: DataFrame, table: Table, name: str, if_empty: Column) -> Column:
    value = sql.when(text(frame, name).isNull(), if_empty).otherwise(column(name).try_cast("double"))
    problem = sql.raise_error(f"{table.name}, column {name}: expected a finite number.")
    return sql.when(sql.abs(value) < float("inf"), value).otherwise(problem)


def _profiles(frame: DataFrame, id_columns: tuple[str, str], names: list[str]) -> dict[str, Profile]:
    """Two passes, so that only the columns with few values are collected."""
    profiles = dict.fromkeys(names, Profile((), False, lambda _: False, lambda: False))
    labels = {name: _labels(frame, name) for name in names if isinstance(frame.schema[name].dataType, AtomicType)}
    if not labels:
        return profiles
    summaries = (
        sql.struct(
            sql.approx_count_distinct(cells),
            sql.min(cells),
            sql.max(cells),
            sql.array(*(sql.bool_or(cells.rlike(kind.value)) for kind in Cell)),
        )
        for cells in labels.values()
    )
    found = dict(zip(labels, frame.agg(*summaries).collect()[0], strict=True))
    few = [name for name in labels if found[name][0] <= 2 * MOST_VALUES]
    values = (
        dict(zip(few, frame.agg(*(sql.collect_set(labels[name]) for name in few)).collect()[0], strict=True))
        if few
        else {}
    )
    for name, (_, least, most, kinds) in found.items():
        distinct = sorted(values.get(name, {least, most}))
        many = name not in values or len(distinct) > MOST_VALUES
        present = {kind for kind, is_there in zip(Cell, kinds, strict=True) if is_there}
        profiles[name] = Profile(
            tuple(distinct[:MOST_VALUES]), many, present.__contains__, partial(_varies, frame, id_columns, name)
        )
    return profiles


def _varies(frame: DataFrame, id_columns: tuple[str, str], name: str) -> bool:
    rows = frame.select(*(text(frame, one) for one in (*id_columns, name))).toDF("user", "item", "value").dropna()
    counts = rows.groupBy("user", "item").agg(sql.count("*").alias("rows"), sql.count_distinct("value").alias("values"))
    share = counts.where("rows > 1").agg(sql.avg((sql.col("values") > 1).cast("double"))).collect()[0][0]
    return bool(share and share > 0.5)


def _add_notes(reader: Reader, table: Table, rule: LikeRule, rows: DataFrame) -> None:
    """Count the rows by user, and bring only the totals and the two largest counts to the driver."""
    rows = rows.toDF("user", "guest", "no_item", "happened", "quantity")
    conditions = {
        "guests": "guest",
        "no_item": "no_item",
        "rows": "NOT guest AND NOT no_item",
        "likes": "NOT guest AND happened",
        "returns": "quantity < 0",
        "guests_returns": "guest AND quantity < 0",
    }
    counts = [sql.count_if(sql.expr(condition)).alias(name) for name, condition in conditions.items()]
    totals = rows.agg(*counts).collect()[0]
    reasons = {
        "guests": NO_CUSTOMER.format(table.column(reader.user)),
        "no_item": f"with nothing in {table.column(reader.item)}",
    }
    notes = [f"Left out of {table.name}: {totals[key]:,} rows {why}." for key, why in reasons.items() if totals[key]]
    notes += rule.notes(table.name, totals["likes"], totals["rows"])
    notes += [rule.returns_note(table.name, totals["returns"], totals["guests_returns"])] if rule.quantity else []
    busiest = rows.where(conditions["rows"]).groupBy("user").count().orderBy(sql.desc("count")).limit(2).collect()
    if len(busiest) > 1:
        (user, most), (_, next_most) = busiest
        notes.extend(filter(None, [shared_id_note(table.name, user, most, next_most, totals["rows"])]))
    reader.notes += notes
