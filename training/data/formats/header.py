"""Finds the header among rows of cells, as in a text file or a sheet, and the table below it."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from common.errors import InputError
from training.data import columns
from training.data.columns import Layout
from training.data.formats.grid import Grid

SAMPLED_ROWS = 200
_LATEST_HEADER = 30  # rows of titles above it, at most
_MOST_COLUMNS = 2_000
_MOST_UNNAMED_COLUMNS = 64
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_COMMENT = r"^\s*[#%]([\s#%]|$)"
_IS_BLANK = pl.col("cells").list.join("").str.strip_chars() == ""


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without empty cells at the end."""
        return max((place + 1 for place, cell in enumerate(self.cells) if cell), default=0)


def sample_of(rows: pl.DataFrame) -> list[Row]:
    """The first rows of a frame of `line` and `cells`, stripped, and without blank ones."""
    head = rows.lazy().filter(~_IS_BLANK).head(SAMPLED_ROWS)
    found = head.select("line", pl.col("cells").list.head(_MOST_COLUMNS + 1)).collect()
    return [Row(line, [cell.strip() for cell in cells]) for line, cells in found.iter_rows()]


def is_comment(row: Row) -> bool:
    return bool(re.match(_COMMENT, row.cells[0]))


def usual_width(sample: list[Row]) -> int:
    widths = Counter(row.width for row in sample if not is_comment(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(
    sample: list[Row], layout: Layout, chosen: Mapping[str, str], exact_width: bool = False
) -> Row | None:
    """The first row that names the ids. Words in a title can too, so it must fit the rows below."""
    by_name = {} if columns.by_number(layout, chosen) else chosen
    for place, row in enumerate(sample[:_LATEST_HEADER]):
        below = sample[place + 1 :]
        width = usual_width(below) or row.width
        fits = width == row.width if exact_width else width <= len(row.cells) or not place
        could_be = fits and len(row.cells) <= _MOST_COLUMNS and not _is_data(row, below)
        if could_be and columns.has_ids(layout, [cell[:200] for cell in row.cells], by_name):
            return row
    return None


def _is_data(row: Row, below: list[Row]) -> bool:
    """`1,Dune,book` is data. `user1,user2` is too, if the same ids come up again below it."""
    numbered = {cell for cell in row.cells if re.fullmatch(r"\D+\d", cell)}
    repeats = (numbered.intersection(other.cells) for other in below if other.cells != row.cells)
    return row.cells[0].isdecimal() or any(repeats)


def _is_unknown_header(layout: Layout, cells: list[str], below: list[Row]) -> bool:
    """Whether a first row is a header, though it lacks the names that are needed."""
    body = list(zip(*(row.cells for row in below), strict=False))
    for cell, column in zip(cells[: len(layout.ids) + 1], body, strict=False):
        if re.match(r"[^\W\d]", cell) and len(column) > 1 and all(map(_NUMBER.fullmatch, column)):
            return True
    if any(re.search(r"\d", cell) for cell in cells):
        return False
    names = [cell[:200] for cell in cells[:_MOST_UNNAMED_COLUMNS] if len(cell) > 1]
    names = [name for name in names if not any(name in column for column in body)]
    layouts = (layout, columns.INTERACTIONS, columns.FRIENDS)
    if any(columns.has_ids(other, names, {}) for other in layouts) or any(
        columns.is_one_of(name, other.names[role])
        for other in layouts
        for role in other.ids
        for name in names
    ):
        return True
    return any(all(re.search(r"\d", cell) for cell in column) for column in body)


def below_header(
    rows: pl.DataFrame,
    layout: Layout,
    chosen: Mapping[str, str],
    format: str,
    exact_width: bool = False,
) -> Grid:
    """The table in a frame of `line` and `cells`, without titles, comments and footers."""
    sample = sample_of(rows)
    header = find_header(sample, layout, chosen, exact_width)
    narrowest = min(usual_width(sample), 2)
    first = header or next((r for r in sample if r.width >= narrowest and not is_comment(r)), None)
    if first is None:
        raise InputError("it has no rows")
    below = [row for row in sample if row.line > first.line]
    if not columns.by_number(layout, chosen) and (
        narrowest < len(layout.ids) or _is_unknown_header(layout, first.cells, below)
    ):
        header = first
    if header and len(header.cells) > _MOST_COLUMNS:
        raise InputError(f"it has over {_MOST_COLUMNS:,} columns")

    cells, start = pl.col("cells"), pl.col("cells").list.first()
    rows = rows.filter(pl.col("line") >= first.line + bool(header))
    width = len(header.cells) if header else rows.select(cells.list.len().max()).item()
    passed_over = {"": _IS_BLANK, "lines with one cell": (cells.list.len() == 1) & (width > 1)}
    if is_comment(sample[0]):
        passed_over["comments"] = start.str.contains(_COMMENT)
    if header:
        stripped = cells.list.eval(pl.element().str.strip_chars())
        passed_over["repeated headers"] = stripped == pl.lit(header.cells)
    # Those tests are slow, so they are made only on rows that a glance cannot clear.
    suspect = (cells.list.len() == 1) | start.str.contains(r"^(\s|[#%]|$)")
    rows = rows.with_columns(suspect=suspect | start.str.starts_with(first.cells[0]) & bool(header))
    suspects, counts = rows.filter("suspect"), Counter({"title lines": sample.index(first)})
    kept = suspects
    for why, test in passed_over.items():
        counts[why], kept = len(kept.filter(test)), kept.filter(~test)
    del counts[""]
    if len(kept) < len(suspects):
        rows = rows.filter(~pl.col("suspect") | pl.col("line").is_in(kept["line"].implode()))

    wide = rows.filter(cells.list.len() > width)
    wide = wide.filter(cells.list.slice(width).list.join("").str.strip_chars() != "")
    for line, count in wide.select("line", cells.list.len()).head(1).iter_rows():
        raise InputError(
            f"line {line} has {count} cells where the header has {width}: "
            "put quotes around values that hold the separator"
        )
    places = range(width if header else min(width, _MOST_UNNAMED_COLUMNS))
    split = {str(place): cells.list.get(place, null_on_oob=True) for place in places}
    return Grid(
        format=format if header else f"{format}, no header",
        names=header.cells if header else None,
        frame=rows.lazy().select("line", *([] if header else [cells]), **split),
        counts=counts,
    )
