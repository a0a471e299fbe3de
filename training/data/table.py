"""One input, as columns of text that are named by their roles."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from common.errors import InputError
from training.data import columns, meanings
from training.data.columns import Layout
from training.data.formats.grid import Grid
from training.data.positions import roles_by_position

_SAMPLED_ROWS = 1_000
_CLOCK = r"^\s*\d\d?:\d\d"


@dataclass(kw_only=True)
class Table:
    """`frame` has a column for each of `headers`, and says where each row came from.

    A role's column has the role's name. Where a role has several, the second is `role 2`.
    """

    source: str  # a path, a table's name or a query
    layout: Layout
    format: str
    has_header: bool
    headers: dict[str, str]  # each used column, as the source names it
    unused: list[str]
    frame: pl.DataFrame
    counts: Counter[str]  # rows of note, by what they are
    rules: dict[str, str] = field(default_factory=dict)  # how a column was understood

    def columns_of(self, *roles: str) -> list[str]:
        return [name for name in self.headers if name.split()[0] in roles]

    def refuse(self, bad: pl.Expr | pl.Series, column: str, problem: str) -> None:
        """Raise, naming the first row where `bad` holds, if there is one."""
        for row in self.frame.filter(bad).head(1).iter_rows(named=True):
            where = f"{self.source}/{row['part']}" if "part" in row else self.source
            value = str(row[column])[:60]
            raise InputError(f"{where}, line {row['line']}: the {column} {value!r} {problem}")

    def how_to_ignore(self, column: str) -> str:
        return f"to ignore the column, pass {self.layout.option} {column.split()[0]}="

    def account(self) -> dict[str, Any]:
        """How it was read, for `check` and the summary of `train`."""
        return {
            "path": self.source,
            "format": self.format,
            "columns": self.headers,
            "unused_columns": self.unused,
            "weight_rule": self.rules.get("weight"),
            "rules": self.rules,
            "counts": {"rows": self.counts["rows"], **+self.counts},
        }


def read_table(
    source: str, read: Callable[[], Grid], layout: Layout, chosen: Mapping[str, str]
) -> Table:
    """`chosen` holds the columns that the user has named, by role."""
    if unknown := chosen.keys() - layout.names.keys():
        raise InputError(f"{layout.option} takes {', '.join(layout.names)}, not {min(unknown)}")
    unreadable = (
        OSError,
        EOFError,
        UnicodeError,
        zlib.error,
        zipfile.BadZipFile,
        NotImplementedError,
    )
    try:
        return _with_roles(source, read(), layout, chosen)
    except (*unreadable, pl.exceptions.PolarsError, InputError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read the {layout.name} in {source}: {cause}") from None


def _with_roles(source: str, grid: Grid, layout: Layout, chosen: Mapping[str, str]) -> Table:
    schema = grid.frame.collect_schema()
    width = sum(name.isdecimal() for name in schema)
    if grid.names is None and not columns.by_number(layout, chosen):
        chosen = roles_by_position(grid.frame, layout) | dict(chosen)
    places = columns.match(layout, grid.names or [""] * width, chosen)
    names = [name or f"#{n + 1}" for n, name in enumerate(grid.names or [""] * width)]
    texts = [
        str(place)
        for place in range(width)
        if schema[str(place)] in (pl.String, pl.Categorical, pl.Enum)
    ]
    sample = grid.frame.select(pl.col(texts).cast(pl.String)).head(_SAMPLED_ROWS).collect()
    _mend_by_values(places, names, sample, layout, chosen)

    picked, headers = {}, {}
    for role, found in places.items():
        for count, place in enumerate(found, 1):
            name = role if count == 1 else f"{role} {count}"
            picked[name], headers[name] = pl.col(str(place)), names[place]
        if chosen.get(role, "").endswith("-") and "cells" in schema:  # to the end of each row
            picked[role] = pl.col("cells").list.slice(found[0])
            places[role], headers[role] = [*range(found[0], width)], f"{names[found[0]]} onwards"
    frame = grid.frame.select("line", *{"part"} & {*schema}, **picked).collect()
    frame = frame.with_columns(
        _as_text(frame[name], header, name in (*layout.ids, "author"))
        for name, header in headers.items()
    )
    used = {place for found in places.values() for place in found}
    return Table(
        source=source,
        layout=layout,
        format=grid.format,
        has_header=grid.names is not None,
        headers=headers,
        unused=[name for place, name in enumerate(names) if place not in used],
        frame=frame,
        counts=grid.counts + Counter(rows=len(frame)),
    )


def _mend_by_values(
    places: dict[str, list[int]],
    names: list[str],
    sample: pl.DataFrame,
    layout: Layout,
    chosen: Mapping[str, str],
) -> None:
    """A column of `like` and `unlike` is of events whatever its name, and `state` may be Texas."""
    used = {place for found in places.values() for place in found}
    for values in sample:
        place, are_events = int(values.name), meanings.are_events(values, layout)
        is_free = place not in used and not {"event", "status"} & chosen.keys()
        if is_free and are_events and "event" in layout.names:
            places.setdefault("event", []).append(place)
        elif columns.plain(names[place]) == "state" and "status" not in chosen:
            if not are_events and values.str.contains(r"^([A-Z]{2}|[A-Z][a-z ].*)?$").all():
                places["status"] = [other for other in places.get("status", ()) if other != place]
        elif columns.plain(names[place]) == "time" and place not in used and "time" in places:
            places["time"] += [place] * values.str.contains(_CLOCK).all()  # a clock beside a date


def _as_text(column: pl.Series, header: str, is_id: bool) -> pl.Series:
    """Typed values as the text that a CSV export would hold. Lists stay lists."""
    if isinstance(kind := column.dtype, pl.BaseExtension):
        return _as_text(column.ext.storage(), header, is_id)
    if kind == pl.List or kind == pl.Array:
        return column.cast(pl.List(pl.String))
    if kind == pl.Struct:
        raise InputError(f"{header!r} holds records, where one value is needed")
    if kind == pl.Binary and (column.bin.size() == 16).all():
        column = column.bin.encode("hex").str.replace(
            r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-"
        )  # a UUID
    elif kind.is_float():
        column = column.fill_nan(None)
        # pandas turns whole numbers into floats when one of them is missing.
        if is_id and (column == column.floor()).all():
            if (column.abs() >= (2**24 if kind == pl.Float32 else 2**53)).any():
                raise InputError(f"{header!r} holds ids as floats, which have lost digits")
            column = column.cast(pl.Int64)
    return column.cast(pl.String).fill_null("")
