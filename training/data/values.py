"""Reads the numbers and dates in a table, as people spell them."""

from datetime import UTC, datetime

import polars as pl
from dateutil import parser

from common.errors import InputError
from training.data.table import ReadOptions, Table

_BLANKS = ["", "na", "n/a", "nan", "null", "none", "\\n", "-"]
_GROUPED = r"^[-+]?[1-9]\d{0,2}%s\d{3}$"  # could be a thousand and more, or about one
_DAY_AND_MONTH = r"^\s*(\d{1,2})[-/.](\d{1,2})[-/.]\d{2}"


def liked(table: Table, options: ReadOptions, threshold: float | None = None) -> pl.Series:
    """Which rows count: those with a weight above zero, and of `threshold` or more."""
    if "weight" not in table.frame.columns:
        if threshold is not None:
            raise InputError(
                f"--min-rating needs a rating column in {table.path}: "
                "name it with --interaction-columns weight=NAME"
            )
        return pl.repeat(True, len(table.frame), eager=True)
    is_flag = table.frame["weight"].str.contains("(?i)true|yes").any()
    blank_counts = threshold is None and not is_flag
    text = (
        table.frame["weight"]
        .str.to_lowercase()
        .str.replace_all(r"[\s'’\p{Sc}%]", "")  # noqa: RUF001
        .str.replace("\u2212", "-")
        .str.replace(r"^\((.*)\)$", "-$1")
        .replace({"true": "1", "yes": "1", "false": "0", "no": "0"})
    )
    blank = text.is_in(_BLANKS)
    table.counts[f"blank weights, taken as {'yes' if blank_counts else 'no'}"] = int(blank.sum())

    def counts(decimal: str) -> pl.Series:
        plain = text.str.replace_all("," if decimal == "." else ".", "", literal=True)
        numbers = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        table.refuse(
            numbers.is_null() & ~blank,
            "weight",
            "is not a number: name another column, or none, with weight= in the columns option",
        )
        passes = (numbers > 0) & (numbers >= (threshold or 0))
        return pl.select(pl.when(blank).then(blank_counts).otherwise(passes)).to_series()

    # The last mark in a number is its decimal mark, unless it could be grouping thousands.
    marks = [
        mark
        for mark in ".,"
        if (
            text.str.contains(rf"^[^{mark}]*[{mark}]\d+(e[-+]?\d+)?$")
            & ~text.str.contains(_GROUPED % f"[{mark}]")
        ).any()
    ]
    if options.decimal or len(marks) == 1:
        return counts(options.decimal or marks[0])
    with_points = counts(".")
    table.refuse(
        with_points != counts(","), "weight", "can be read two ways: pass --decimal . or ,"
    )
    return with_points


def seconds(table: Table, options: ReadOptions) -> pl.Series:
    """The time column, as numbers that rise with time."""
    text = table.frame["time"].str.strip_chars()
    table.refuse(text == "", "time", "is empty: pass --interaction-columns time= to ignore times")
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers
    day_first = options.date_order == "dmy"
    first, second = (text.str.extract(_DAY_AND_MONTH, n).cast(pl.Int32) for n in (1, 2))
    if options.date_order is None:
        day_first = bool((first > 12).any())
        if day_first == bool((second > 12).any()):
            table.refuse(first != second, "time", "is ambiguous: pass --date-order dmy or mdy")

    def parse(spelling: str) -> float | None:
        try:
            in_order = day_first and not spelling[:4].isdigit()
            moment = parser.parse(spelling, default=datetime.min, dayfirst=in_order)
        except (ValueError, OverflowError):
            return None
        if moment.year == datetime.min.year:  # such as a time of day
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    parsed = {spelling: parse(spelling) for spelling in text.unique()}
    times = text.replace_strict(parsed, return_dtype=pl.Float64)
    table.refuse(times.is_null(), "time", "is not a date")
    return times
