"""Frames of statements (see `common.events`), and the one that stands for each pair."""

import polars as pl

from common.events import NO_TIME, Kind, Value

PAIR = ("user", "target")
VALUES = pl.Enum([value.value for value in Value])
# `time` is that of the latest word on the pair, and `first` of the earliest that was not OFF.
SCHEMA = pl.Schema(
    {
        "user": pl.String(),
        "target": pl.String(),
        "value": VALUES,
        "time": pl.Int64(),
        "first": pl.Int64(),
    }
)

Statements = dict[Kind, pl.DataFrame]


def saying(rows: pl.DataFrame, value: Value, reverse: bool = False) -> pl.DataFrame:
    """Rows of `user`, `target` and `time`, as statements of one value."""
    user, target = PAIR[::-1] if reverse else PAIR
    return rows.select(
        user=user, target=target, value=pl.lit(value.value, VALUES), time="time", first="time"
    )


def standing(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """The latest statement about each pair. The order of the rows makes no difference."""
    rows = pl.concat([SCHEMA.to_frame(), *frames])
    if all(
        (rows[name] == rows[name].first()).all() for name in ("value", "time", "first") if len(rows)
    ):
        same = rows.head(1).drop(PAIR)
        return rows.lazy().select(PAIR).unique().collect().join(same, how="cross")
    # The time and the value in one number, since a maximum is far quicker than a sort.
    count, word = len(Value), pl.col("word")
    latest = rows.group_by(PAIR).agg(
        word=(pl.col("time") * count + pl.col("value").to_physical()).max(),
        first=pl.when(pl.col("value") != Value.OFF.value).then("first").min().fill_null(NO_TIME),
    )
    value = pl.lit(VALUES.categories.cast(VALUES)).gather(word % count)
    return latest.select(*PAIR, value=value, time=word // count, first="first")


def distinct(column: pl.Series) -> pl.Series:
    """`column.unique()` in a third of the time, as polars' lazy engine uses every core."""
    return column.to_frame().lazy().unique().collect().to_series()


def pairs_with(rows: pl.DataFrame, *values: Value) -> pl.DataFrame:
    return rows.filter(pl.col("value").is_in([value.value for value in values]))


def without_cancelled(rows: pl.DataFrame, making: pl.Expr, cancelling: pl.Expr) -> pl.DataFrame:
    """Settles rows about one pair at one time, as all are in a table without times.

    Like, unlike and like again is a like, so the side with more rows wins. A tie is cancelled.
    """
    moment = [*PAIR, "time"]
    cancelled = rows.filter(cancelling).select(moment)
    if cancelled.is_empty():
        return rows
    votes = rows.join(cancelled, moment, "semi").group_by(moment)
    rows = rows.join(votes.agg(stands=making.sum() > cancelling.sum()), moment, "left")
    stands = pl.col("stands")
    return rows.filter(stands.is_null() | ~pl.when(stands).then(cancelling).otherwise(making)).drop(
        "stands"
    )


def with_deletions(rows: pl.DataFrame, deleted_at: pl.Series | None, undoing: str) -> pl.DataFrame:
    """A deleted row undoes its pair, from when it was deleted, unless the pair has another row."""
    is_void = pl.col("meaning") == "void"
    if not rows.select(is_void.any()).item():
        return rows
    if deleted_at is not None:
        rows = rows.with_columns(time=pl.when(is_void).then(deleted_at).fill_null(pl.col("time")))
    others = rows.filter(~is_void)
    deleted = rows.filter(is_void).join(others.filter(pl.col("meaning") != "ignore"), PAIR, "anti")
    return pl.concat([others, deleted.with_columns(meaning=pl.lit(undoing, rows["meaning"].dtype))])
