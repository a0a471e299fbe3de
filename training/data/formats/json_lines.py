"""One JSON object on each line."""

import json

import polars as pl

from common.errors import InputError
from training.data.formats.grid import Grid

# How MongoDB exports an id, a large number or a time: {"$oid": "aa01"}.
_WRAPPED = r'^(?:\{"\$\w+": ?)+"?([^"{}]*)"?\}+$'


def read_json_lines(text: str) -> Grid:
    """Every value is read as text, so that long numbers keep their digits. Lists stay JSON."""
    data = text.encode()
    try:
        names = pl.scan_ndjson(data, infer_schema_length=None).collect_schema().names()
    except pl.exceptions.PolarsError:
        names, data = _line_by_line(text)
    frame = pl.scan_ndjson(data, schema=dict.fromkeys(names, pl.String))
    return Grid.of(frame.select(pl.all().str.replace(_WRAPPED, "$1")), "JSON Lines")


def _line_by_line(text: str) -> tuple[list[str], bytes]:
    """Names the bad line, or makes readable what polars is too strict for, such as NaN."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                rows.append({**json.loads(line, parse_constant=lambda _: None)})
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"line {number} is not a JSON object") from None
    names = dict.fromkeys(name for row in rows for name in row)
    return list(names), "\n".join(map(json.dumps, rows)).encode()
