"""Parquet."""

import polars as pl

from common.errors import InputError
from training.data.formats.grid import Grid


def read_parquet(data: bytes, most_rows: int) -> Grid:
    """Lazily, so that unused columns are never decoded."""
    frame = pl.scan_parquet(data)
    if (rows := frame.select(pl.len()).collect().item()) > most_rows:
        raise InputError(f"it claims {rows:,} rows, far more than a file of its size can need")
    return Grid.of(frame, "Parquet")
