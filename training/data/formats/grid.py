"""What every format is read into."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import polars as pl


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Cells that have no meaning yet.

    `frame` has the columns "0", "1" and so on, of any type, and `line` for messages. Without a
    header it also has `cells`, each whole row as a list. Parts of a folder add `part`.
    """

    format: str
    names: list[str] | None  # the header
    frame: pl.LazyFrame
    counts: Counter[str] = field(default_factory=Counter)  # lines that were passed over, by why

    @classmethod
    def of(cls, frame: pl.LazyFrame, format: str) -> Self:
        """From a frame whose columns have the header's names."""
        names = frame.collect_schema().names()
        numbered = frame.select(pl.nth(n).alias(str(n)) for n in range(len(names)))
        return cls(format=format, names=names, frame=numbered.with_row_index("line", 1))
