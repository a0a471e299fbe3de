"""Times, as people and programs write them. One without a zone is taken as UTC."""

import time
from datetime import UTC, datetime

import polars as pl
from dateutil import parser

from common.events import NO_TIME
from common.limits import MAX_SECONDS_AHEAD
from training.data.numbers import BLANKS
from training.data.sources import ReadOptions
from training.data.table import Table

_DAY = 86_400_000  # milliseconds
_SERIAL_DAYS = 20_000, 80_000  # a spreadsheet's numbers for 1954 and 2119
_SERIAL_EPOCH = 25_569  # and for 1970
_ISO_FORMATS = [f"%Y-%m-%d{t}%H:%M:%S%.f{zone}" for zone in ("", "%#z") for t in " T"]
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)(Z?))?$"
_DAY_AND_MONTH = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?\d{2}"
_CLOCK = (
    r"(?i)(?:T|\bat\s+)?(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?<zone>Z\b|UT\b|UTC|[A-Z]{2,3}T\b)?"
    r"\s*(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?\b)?\s*(?:\(.*\)|\[.*\])?"
)
# Hours ahead of UTC. CST, IST and BST each name several zones, so they are refused.
_ZONES = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12}
_ZONES |= {"NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}


def row_times(table: Table, options: ReadOptions) -> pl.Series:
    """Each row's time in Unix milliseconds, or `NO_TIME`."""
    names = table.columns_of("time")
    if names and table.frame["time"].str.contains(r"^\s*(\d\d?:\d\d[:\d]*)?\s*$").all():
        table.unused += [table.headers.pop(name) for name in names]  # times of day, or nothing
        names = []
    if not names:
        return pl.repeat(NO_TIME, len(table.frame), dtype=pl.Int64, eager=True).alias("time")
    text = table.frame.select(pl.concat_str(names, separator=" ")).to_series()
    times = read_times(table, "time", options, text)
    table.refuse(
        times > (time.time() + MAX_SECONDS_AHEAD) * 1_000,
        "time",
        f"is in the future: {table.how_to_ignore('time')}",
    )
    table.counts["rows without a time"] = times.null_count()
    return times.fill_null(NO_TIME).alias("time")


def read_times(table: Table, name: str, options: ReadOptions, text: pl.Series) -> pl.Series:
    """`text`, which stands for the column `name`, in Unix milliseconds. Null where it is blank."""
    text = text.str.strip_chars()
    times = _from_numbers(text)
    for form in _ISO_FORMATS:  # the usual spellings, quickly
        if times.has_nulls():
            found = text.str.to_datetime(form, time_unit="ms", strict=False, cache=False)
            times = times.fill_null(found.dt.epoch("ms"))
    rest = text.filter(times.is_null()).unique()
    rest = rest.filter(~rest.str.to_lowercase().is_in(BLANKS))
    if rest.is_empty():
        return times
    spelled = rest.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.strip_suffix(" ::")
    day_first = _is_day_first(table, name, text, options.date_order)
    found = _from_words(spelled, day_first)
    table.refuse(
        text.is_in(rest.filter(found.is_null()).implode()),
        name,
        f"is not a date, or its zone is ambiguous: {table.how_to_ignore(name)}",
    )
    return times.fill_null(text.replace_strict(rest, found, default=None))


def _from_numbers(text: pl.Series) -> pl.Series:
    """Unix times in any unit, or a spreadsheet's days. Null for all else, as for 20240301."""
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    numbers = numbers.set(~numbers.is_finite().fill_null(False), None)
    if text.filter(numbers.is_not_null()).str.contains(_COMPACT).all():
        return numbers.clear(len(numbers)).cast(pl.Int64)
    number = pl.col(numbers.name)
    if numbers.is_between(*_SERIAL_DAYS).all():
        milliseconds = (number - _SERIAL_EPOCH) * _DAY
    else:
        # In any unit, the years from 1973 to 5138 have their own range of numbers.
        milliseconds = number * 1_000
        for lowest, per_millisecond in ((1e11, 1), (1e14, 1e3), (1e17, 1e6)):
            milliseconds = (
                pl.when(number >= lowest).then(number / per_millisecond).otherwise(milliseconds)
            )
    return (
        numbers.to_frame()
        .select(milliseconds.round().clip(NO_TIME, 2**60).cast(pl.Int64))
        .to_series()
    )


def _is_day_first(table: Table, name: str, text: pl.Series, order: str | None) -> bool:
    if order:
        return order == "dmy"
    first, second = (text.str.extract(_DAY_AND_MONTH, n).cast(pl.Int32) for n in (1, 2))
    day_first = bool((first > 12).any())
    if day_first == bool((second > 12).any()):
        table.refuse(first != second, name, "is ambiguous: pass --date-order dmy or mdy")
    return day_first


def _from_words(text: pl.Series, day_first: bool) -> pl.Series:
    """polars reads the clock and zone, which leaves few distinct days for slow dateutil."""

    def midnight(day: str) -> int | None:
        try:
            in_order = day_first and not day[:4].isdigit()
            moment = parser.parse(day, default=datetime.min, dayfirst=in_order, ignoretz=True)
        except (ValueError, OverflowError):
            return None
        has_year = moment.year > datetime.min.year
        return round(moment.replace(tzinfo=UTC).timestamp() * 1_000) if has_year else None

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    days = text.str.replace(_CLOCK, " ").str.strip_chars(" ,")
    midnights = {day: midnight(day[:100]) for day in days.unique()}
    half, zone = pl.col("half").str.to_lowercase(), pl.col("zone").str.to_uppercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "p"))
    )
    offset = (number("hours") + number("minutes") / 60) * pl.when(sign="-").then(-1).otherwise(1)
    named = zone.fill_null("UTC").replace_strict(_ZONES, default=None)
    seconds = (hour - pl.when(pl.col("sign").is_null()).then(named).otherwise(offset)) * 3_600
    seconds += number("minute") * 60 + number("second")
    clock = text.str.extract_groups(_CLOCK).struct.unnest().select((seconds * 1_000).round())
    return days.replace_strict(midnights, return_dtype=pl.Int64) + clock.to_series().cast(pl.Int64)
