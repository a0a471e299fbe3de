"""What a weight column says of each row: it may hold ratings, counts, or yes and no."""

import polars as pl

from common.errors import InputError
from training.data import columns, numbers
from training.data.sources import ReadOptions
from training.data.table import Table

_SCALE_TOPS = 1, 5, 10, 20, 100
_ENOUGH_ROWS = 50  # to expect that a scale's top was reached, and to judge the share of likes
_MOST_DISLIKES = 0.8  # people mostly rate what they like, so more means that the scale is wrong


def weight_meanings(table: Table, options: ReadOptions, are_ratings: pl.Series) -> pl.Series:
    """`like`, `seen` or `dislike` for each row, and null where it has nothing to say.

    `are_ratings` marks the rows whose event says that their weight is a rating.
    """
    # Weights repeat a great deal, so each distinct spelling is read once.
    column, header = table.frame["weight"], table.headers["weight"]
    spellings = column.unique()
    text = numbers.tidied(spellings)
    is_flag = bool(spellings.str.to_lowercase().str.strip_chars().is_in(numbers.YES).any())
    blank_is_no = is_flag or options.min_rating is not None
    found = []
    for reading in numbers.readings(text, options.decimal):
        table.refuse(
            column.is_in(spellings.filter(reading.is_null() & (text != "")).implode()),
            "weight",
            f"is not a number: {table.how_to_ignore('weight')}",
        )
        values = column.replace_strict(spellings, reading, return_dtype=pl.Float64).cast(pl.Float64)
        if options.min_rating is not None:
            lowest_like: float | None = options.min_rating
        elif table.layout is not columns.INTERACTIONS or is_flag:
            lowest_like = None
        elif are_ratings.any():
            lowest_like = _middle(values.filter(are_ratings))
        elif columns.is_rating(header) or _looks_rated(values, header):
            lowest_like = _middle(values.filter((values != 0) | ("event" not in table.headers)))
        else:
            lowest_like = None
        says_no = is_flag or columns.is_one_of(header, columns.FLAGS)
        is_like = (values > 0) & (values >= (lowest_like or 0))
        is_seen = (values == 0) & (lowest_like is None and not says_no)
        meaning: pl.Expr = (
            pl.when(values.is_null())
            .then(pl.lit("seen" if blank_is_no else None))
            .when(is_like)
            .then(pl.lit("like"))
            .otherwise(pl.when(is_seen).then(pl.lit("seen")).otherwise(pl.lit("dislike")))
        )
        if "event" in table.headers:  # events that are not ratings leave their weight at nothing
            meaning = pl.when(are_ratings | (values != 0)).then(meaning)
        found.append(pl.select(meaning).to_series().cast(pl.String))
    table.refuse(found[0] != found[-1], "weight", "can be read two ways: pass --decimal . or ,")

    table.counts[f"blank weights, taken as {'no' if blank_is_no else 'yes'}"] = values.null_count()
    table.rules["weight"] = "above zero counts, whatever its size"
    if lowest_like:
        table.rules["weight"] = f"{lowest_like:g} or more is a like; --min-rating changes that"
        disliked = (found[0] == "dislike").sum() / max(len(values), _ENOUGH_ROWS)
        if options.min_rating is None and disliked > _MOST_DISLIKES:
            raise InputError(
                f"{table.source}: {disliked:.0%} of the values in {header!r} are below "
                f"{lowest_like:g}, the middle of their scale. Give the lowest rating that is a "
                "like or, if they are counts, pass --min-rating 0"
            )
    return found[0]


def _bounds(values: pl.Series) -> tuple[float, float]:
    """The lowest value, and the highest but for a few, such as a code of 999."""
    lowest, highest = (
        values.to_frame("x")
        .select(low=pl.min("x"), high=pl.col("x").quantile(0.99, "higher"))
        .row(0)
    )
    return lowest or 0, highest or 0


def _middle(values: pl.Series) -> float | None:
    """The middle of the ratings' scale. None where zero divides them, or they fit no scale."""
    lowest, highest = _bounds(values)
    # From -1 to 1, or -10 to 10. A lone -1 beside a longer scale is a code for "not rated".
    is_centred = lowest < 0 and highest <= -2 * lowest
    if is_centred or not 0 < highest <= _SCALE_TOPS[-1]:
        return None
    top = next(top for top in _SCALE_TOPS if highest <= top)
    if len(values) >= _ENOUGH_ROWS and highest in (2, 3, 4, 6, 7) and lowest < highest:
        top = int(highest)
    bottom = 0 if top == 1 else min(_bounds(values.filter(values >= 0))[0], 1)
    return (bottom + top) / 2


def _looks_rated(values: pl.Series, header: str) -> bool:
    """For a column whose name does not tell. Counts are mostly 1, and ratings mostly high."""
    if columns.is_known(columns.INTERACTIONS, header):
        return False
    highest, commonest = _bounds(values)[1], values.drop_nulls().mode().to_list()
    if highest <= 5:
        return highest > 1 and commonest != [1]
    return highest <= 10 and float(values.mean()) >= 5.5  # type: ignore[arg-type]
