"""Reads any supported file into columns of text, named by their role."""

import gzip
import io
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

import polars as pl
from bs4.dammit import UnicodeDammit

from common.errors import InputError
from common.limits import MAX_ID_LENGTH
from training.data import columns, delimited
from training.data.columns import Layout

_CHUNK_ROWS = 200_000
LIST_MARK = "\x1f"  # ends each member of a typed list, whose text may hold any usual separator


@dataclass(frozen=True)
class ReadOptions:
    """What users can say to settle an ambiguous file."""

    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by kind, then role
    min_rating: float | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    id_spaces: Literal["keep", "strip"] | None = None


@dataclass
class Table:
    """`frame` has a text column for each role found, and `line` for error messages."""

    path: Path
    format: str
    headers: dict[str, str]  # each role's column, as the file names it
    frame: pl.DataFrame
    has_header: bool = True
    counts: Counter[str] = field(default_factory=Counter)  # rows of note, by what they are

    def refuse(self, bad: pl.Expr | pl.Series, role: str, problem: str) -> None:
        """Raise, naming the first row where `bad` holds, if there is one."""
        for line, value in self.frame.filter(bad).select("line", role).head(1).iter_rows():
            raise InputError(f"{self.path}, line {line}: the {role} {value[:60]!r} {problem}")


def read_table(path: Path, layout: Layout, options: ReadOptions) -> Table:
    try:
        table = _parse(path, layout, options.columns.get(layout.kind, {}))
    except (
        OSError,
        EOFError,
        UnicodeError,
        zlib.error,
        pl.exceptions.PolarsError,
        InputError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot read the {layout.kind} file {path}: {cause}") from None
    table.counts["rows"] = len(table.frame)
    _check_ids(table, layout, options.id_spaces)
    return table


def _parse(path: Path, layout: Layout, chosen: Mapping[str, str]) -> Table:
    if unknown := chosen.keys() - layout.names.keys():
        raise InputError(f"{layout.option} takes {', '.join(layout.names)}, not {min(unknown)}")
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.startswith(b"PAR1"):
        return _parse_parquet(path, data, layout, chosen)
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError("it is not a text table or Parquet: save it as CSV, in UTF-8")
    lines = io.StringIO(text, newline="").readlines()
    if text.lstrip().startswith(("[{", "[\n", "[\r")):
        raise InputError("it is a JSON array: write one object on each line (JSON Lines)")
    parse = _parse_json_lines if text.lstrip().startswith(('{"', '{ "')) else _parse_delimited
    table = parse(path, lines, layout, chosen)
    table.format += f", {decoded.original_encoding}"
    return table


def _parse_parquet(path: Path, data: bytes, layout: Layout, chosen: Mapping[str, str]) -> Table:
    names = list(pl.read_parquet_schema(data))
    headers = {role: names[n] for role, n in columns.match(layout, names, chosen).items()}
    frame = pl.read_parquet(data, columns=list(dict.fromkeys(headers.values())))
    texts = {}
    for role, name in headers.items():
        column = frame[name]
        if column.dtype.is_float():
            column = column.fill_nan(None)
            # pandas turns whole numbers into floats when one of them is missing.
            if role in layout.ids and (column == column.floor()).all():
                if (column.abs() > 2**53).any():
                    raise InputError(f"{name!r} holds ids as floats, which have lost digits")
                column = column.cast(pl.Int64)
        elif column.dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join(LIST_MARK) + LIST_MARK
        texts[role] = column.cast(pl.String).fill_null("")
    return Table(path, "Parquet", headers, pl.DataFrame(texts).with_row_index("line", 1))


def _parse_json_lines(
    path: Path, lines: list[str], layout: Layout, chosen: Mapping[str, str]
) -> Table:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)

    def objects() -> Iterable[tuple[int, dict[str, object]]]:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield number, {**decoder.decode(line)}
            except (ValueError, TypeError):
                raise InputError(f"line {number} is not a JSON object") from None

    def text(value: object) -> str:
        if isinstance(value, list):
            return "".join(text(member) + LIST_MARK for member in value)
        return "" if value is None else str(value)

    names = list(dict.fromkeys(name for _, row in objects() for name in row))
    headers = {role: names[n] for role, n in columns.match(layout, names, chosen).items()}
    rows = ((n, [text(row.get(name)) for name in headers.values()]) for n, row in objects())
    return Table(path, "JSON Lines", headers, _frame(rows, {r: n for n, r in enumerate(headers)}))


def _parse_delimited(
    path: Path, lines: list[str], layout: Layout, chosen: Mapping[str, str]
) -> Table:
    dialect = delimited.find_dialect(lines, layout, chosen)
    header, width = dialect.header, dialect.width
    separators = delimited.SEPARATORS[dialect.separator]
    counts = Counter[str]()
    above = lines[: dialect.skipped_lines - (header is not None)]
    counts["title lines"] = sum(bool(line.strip(f" \r\n{dialect.separator}")) for line in above)

    def rows() -> Iterable[delimited.Row]:
        body = delimited.records(lines, dialect.separator, dialect.padded, dialect.skipped_lines)
        for line, cells in body:
            if dialect.padded:
                cells = [cell.strip() for cell in cells]
            if len(cells) == 1 < width:  # such as a footer
                counts["lines with one cell"] += 1
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"line {line} has {len(cells)} cells where others have {width}: "
                        f"put quotes around values that hold {separators}"
                    )
                cells = (cells + [""] * width)[:width]
            if cells == header:
                counts["repeated headers"] += 1
            else:
                yield line, cells

    headers = {role: header[n] if header else f"#{n + 1}" for role, n in dialect.roles.items()}
    frame = _frame(rows(), dialect.roles)
    description = separators if header else f"{separators}, no header"
    return Table(path, description, headers, frame, header is not None, counts)


def _frame(rows: Iterable[delimited.Row], roles: Mapping[str, int]) -> pl.DataFrame:
    """Built in chunks, since a Python string takes several times the room of a column's."""
    schema = {"line": pl.UInt32} | dict.fromkeys(roles, pl.String)
    frames, rows = [pl.DataFrame(schema=schema)], iter(rows)
    while True:
        numbers: list[int] = []
        flat: list[str] = []
        for line, cells in islice(rows, _CHUNK_ROWS):
            numbers.append(line)
            flat += cells
        if not numbers:
            return pl.concat(frames)
        texts = {role: flat[place :: len(flat) // len(numbers)] for role, place in roles.items()}
        frames.append(pl.DataFrame({"line": numbers, **texts}, schema=schema))


def _check_ids(table: Table, layout: Layout, id_spaces: str | None) -> None:
    ids = pl.col(layout.ids)
    complete = table.frame.filter(pl.all_horizontal(ids.str.strip_chars() != ""))
    table.counts["rows with an empty id"] = len(table.frame) - len(complete)
    table.frame = complete.with_columns(ids.str.strip_chars()) if id_spaces == "strip" else complete
    every_id = pl.concat([table.frame[role] for role in layout.ids])
    for role in layout.ids:
        column = table.frame[role]
        table.refuse(column.str.len_chars() > MAX_ID_LENGTH, role, f"is over {MAX_ID_LENGTH} long")
        stripped = column.str.strip_chars()
        if id_spaces is None and (stripped != column).any():
            peers = every_id if layout is columns.FRIENDS else column
            table.refuse(
                (stripped != column) & stripped.is_in(peers.implode()),
                role,
                "differs from another id only by spaces: pass --id-spaces strip or keep",
            )
