"""From a path to a grid of cells. The format is told from the content, never from the name.

To add a format, write a function that returns a `Grid`, and call it from `_read_part`.
"""

import gzip
import io
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import polars as pl
from bs4.dammit import UnicodeDammit

from common.errors import InputError
from common.limits import MAX_EXPANSION, MAX_LINE_BYTES
from training.data.columns import Layout
from training.data.formats.grid import Grid
from training.data.formats.json_lines import read_json_lines
from training.data.formats.parquet import read_parquet
from training.data.formats.text import read_text
from training.data.formats.xlsx import read_xlsx

_NOT_PARTS = ("_", ".")  # how the names of markers begin, such as `_SUCCESS` and `__MACOSX`


def read_grid(path: Path, layout: Layout, chosen: Mapping[str, str]) -> Grid:
    """`layout` and `chosen`, the columns that the user named, help to find a header."""
    if not path.is_dir():
        return _read_part(path.read_bytes(), layout, chosen)
    if (path / "_delta_log").exists():
        raise InputError("a Delta table keeps deleted rows in its parts: export it to Parquet")
    grids = []
    for part in part_files(path):
        name = part.relative_to(path)
        try:
            grid = _read_part(part.read_bytes(), layout, chosen)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        grids.append(_with_partition_columns(grid, name))
        if grids[-1].names != grids[0].names:
            raise InputError(f"{name} has other columns than the parts before it")
    if not grids:
        raise InputError("the folder has no files with rows")
    return Grid(
        format=f"{len(grids)} parts; {grids[0].format}",
        names=grids[0].names,
        frame=pl.concat([grid.frame for grid in grids], how="diagonal_relaxed"),
        counts=sum((grid.counts for grid in grids), Counter()),
    )


def part_files(folder: Path) -> list[Path]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.stat().st_size)
    return [path for path in files if _is_part(path.relative_to(folder))]


def _is_part(name: Path) -> bool:
    return not any(part.startswith(_NOT_PARTS) for part in name.parts)


def _with_partition_columns(grid: Grid, name: Path) -> Grid:
    """Spark and Hive keep a column in the folders' names, as in `event=like/part-0.parquet`."""
    names, frame = grid.names, grid.frame.with_columns(part=pl.lit(str(name)))
    for key, _, value in (part.partition("=") for part in name.parent.parts if "=" in part):
        if names is None:
            raise InputError(f"{name} is partitioned by {key}, so it needs a header")
        if key not in names:
            text = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            names, frame = [*names, key], frame.with_columns(pl.lit(text).alias(str(len(names))))
    return replace(grid, names=names, frame=frame)


def _read_part(data: bytes, layout: Layout, chosen: Mapping[str, str]) -> Grid:
    most = max(len(data) * MAX_EXPANSION, MAX_LINE_BYTES)
    if data.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            _check_expansion(sum(member.file_size for member in members), most)
            if "xl/workbook.xml" in archive.namelist():
                return read_xlsx(data, layout, chosen)
            tables = [member.filename for member in members if _is_part(Path(member.filename))]
            if len(tables) != 1 or archive.getinfo(tables[0]).flag_bits & 1:
                raise InputError(f"a zip must hold one table, with no password, not {tables[:9]}")
            data = _expanded(archive.open(tables[0]), most)
    if data.startswith(b"\x1f\x8b"):
        data = _expanded(gzip.open(io.BytesIO(data)), most)  # type: ignore[arg-type]  # noqa: SIM115
    if data.startswith(b"PAR1"):
        return read_parquet(data, most_rows=most)
    _check_lines(data)
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError("it is not a text table, Parquet or .xlsx: save it as CSV, in UTF-8")
    start = text[:1_000].lstrip()
    if start.startswith(("[{", "[\n", "[\r")):
        raise InputError("it is a JSON array: write one object on each line (JSON Lines)")
    is_json = start.startswith(('{"', '{ "'))
    grid = read_json_lines(text) if is_json else read_text(text, layout, chosen)
    return replace(grid, format=f"{grid.format}, {decoded.original_encoding}")


def _expanded(compressed: IO[bytes], most: int) -> bytes:
    data = io.BytesIO()
    with compressed:
        while chunk := compressed.read(2**20):
            data.write(chunk)
            _check_expansion(data.tell(), most)
    return data.getvalue()


def _check_expansion(size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"it expands to over {MAX_EXPANSION} times its size: if that is right, unpack it first"
        )


def _check_lines(data: bytes) -> None:
    start = 0
    while (stop := start + MAX_LINE_BYTES) < len(data):
        start = max(data.rfind(b"\n", start, stop + 1), data.rfind(b"\r", start, stop + 1)) + 1
        if not start:
            raise InputError(f"it has a line of over {MAX_LINE_BYTES // 2**20} MiB")
