"""The likes in the order that they happened, without those whose times say nothing of that."""

import numpy as np
import polars as pl

# A minute that holds this share of all the likes, and this many, was an import.
_BURST_SHARE, _BURST_LIKES = 0.1, 200
_SHORTEST_RUN = 3  # likes by one user, or of one item, on average
_MOST_RUNS = 1.1  # for each of them, in a log that was written in their order


def in_time_order(rows: pl.DataFrame) -> pl.DataFrame:
    """From rows of `user`, `item` and `time`."""
    in_its_minute = pl.len().over(pl.col("time") // 60_000)
    rows = rows.filter(in_its_minute < max(_BURST_SHARE * len(rows), _BURST_LIKES))
    # Ties are shuffled, or a day's rows in order of id would look like a trend.
    shuffled = rows.sort("user", "item")[np.random.default_rng(0).permutation(len(rows))]
    rows = shuffled.sort("time", maintain_order=True)
    latest = rows.tail(len(rows) // 10)
    is_import = len(latest) >= _BURST_LIKES and any(
        _is_in_order_of(key, latest) for key in ("user", "item")
    )
    return rows.clear() if is_import else rows


def _is_in_order_of(key: str, rows: pl.DataFrame) -> bool:
    """A slow import goes through one user, or one item, after another. Real life mixes them."""
    keys = rows.sort("time", key)[key]
    runs = len(keys.rle())
    return runs * _SHORTEST_RUN <= len(rows) and runs <= _MOST_RUNS * keys.n_unique()
