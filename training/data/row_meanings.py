"""What each row means, going by its event, status and mark columns."""

import shlex

import polars as pl

from common.errors import InputError
from training.data import meanings
from training.data.numbers import BLANKS, NO, YES
from training.data.sources import ReadOptions
from training.data.table import Table
from training.data.times import read_times

# What a row means when a mark is set, and when it is not.
_MARKED = {
    "deleted": ("void", None),
    "active": (None, "void"),
    "disliked": ("dislike", None),
    "clicked": (None, "seen"),
    "blocked": ("block", None),
    "pending": ("ignore", None),
    "accepted": (None, "ignore"),
}
_UNSET = [*BLANKS, *NO, "0", "0.0", "0000-00-00", "0000-00-00 00:00:00", "infinity"]
_ZERO_TIME = r"^(0001|1970)-01-01([ t]00:00:00.*)?$"  # Go's and some ORMs' way to say never
_VALUES_NAMED = 12


def row_meanings(table: Table, options: ReadOptions, default: str) -> pl.Series:
    """The strongest meaning that any of a row's columns gives it."""
    order = meanings.ordered(table.layout)
    found = [pl.repeat(default, len(table.frame), dtype=order, eager=True)]
    found += [_by_words(table, name, options) for name in table.columns_of("event", "status")]
    for name in table.columns_of(*_MARKED):
        when_set, when_unset = (pl.lit(meaning, order) for meaning in _MARKED[name.split()[0]])
        found.append(
            pl.select(pl.when(is_set(table, name)).then(when_set).otherwise(when_unset)).to_series()
        )
    ranks = pl.select(pl.max_horizontal(meaning.to_physical() for meaning in found)).to_series()
    return order.categories.cast(order).gather(ranks).alias("meaning")


def is_set(table: Table, name: str) -> pl.Series:
    """Where a mark such as `is_deleted` or `deleted_at` holds a yes or a date."""
    text = table.frame[name].str.strip_chars().str.to_lowercase()
    unset = text.is_in(_UNSET) | text.str.contains(_ZERO_TIME)
    is_clear = unset | text.is_in(YES) | text.str.contains(r"^[\d.]+$|\d.*\d")
    table.refuse(~is_clear, name, f"is not yes, no or a date: {table.how_to_ignore(name)}")
    return ~unset


def deletion_times(table: Table, options: ReadOptions) -> pl.Series | None:
    """When each row was deleted, where a column says so with a date."""
    for name in table.columns_of("deleted"):
        is_date = is_set(table, name) & (table.frame[name].str.len_chars() > len("false"))
        if is_date.any():
            return read_times(table, name, options, table.frame[name].set(~is_date, ""))
    return None


def _by_words(table: Table, name: str, options: ReadOptions) -> pl.Series:
    column = table.frame[name]
    counts = dict(
        column.value_counts()
        .sort(name)
        .sort("count", descending=True, maintain_order=True)
        .iter_rows()
    )
    found = meanings.meanings_of(list(counts), table.layout, options.means)
    unknown = [value for value, meaning in found.items() if meaning is None]
    if name.startswith("status") or len(counts) == 1:  # where no value is no news
        unknown = [value for value in unknown if value.strip().lower() not in BLANKS]
    if unknown:
        choices, shown = meanings.CHOICES[table.layout.name], unknown[:_VALUES_NAMED]
        listed = ", ".join(f"{value[:40]!r} ({counts[value]:,} rows)" for value in shown)
        more = f" and {len(unknown) - len(shown):,} more" if unknown[_VALUES_NAMED:] else ""
        # Ignoring is the safe guess, unless nothing would be left.
        guess = "ignore" if choices[0] in found.values() or "link" in found.values() else choices[0]
        paste = " ".join(f"--means {shlex.quote(f'{value[:200]}={guess}')}" for value in shown)
        raise InputError(
            f"{table.source}: the column {table.headers[name]!r} has values of unknown meaning: "
            f"{listed}{more}. Say which of {', '.join(choices)} each one is, as in: {paste} "
            f"({table.how_to_ignore(name)})"
        )
    said = [f"{value} is {meaning}" for value, meaning in found.items() if meaning]
    table.rules[name] = ", ".join(said[:_VALUES_NAMED]) + (", ..." if said[_VALUES_NAMED:] else "")
    return column.replace_strict(found, return_dtype=pl.String).cast(meanings.ordered(table.layout))
