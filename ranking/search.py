"""Top-k search over one table of vectors, under filters."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Codes, Floats, Rows
from ranking.filters import Filters
from ranking.haste import before_reading, haste
from ranking.scan import NO_SHORTLIST, Shortlist, top

_NO_SKETCH = np.empty((0, 0), np.int8), NO_FLOATS
_NARROW = 4  # an index would mostly find other rows, where under one in this many is allowed


class Ranked(NamedTuple):
    rows: Rows
    scores: Floats


@dataclass(slots=True)
class Query:
    """A vector, and amounts to add to the scores of a few distinct rows. None is negative."""

    vector: Floats
    boosted: Rows = field(default_factory=lambda: NO_ROWS)
    boosts: Floats = field(default_factory=lambda: NO_FLOATS)
    shortlist: Shortlist | None = None  # kept from its first search, for the next


class Index(Protocol):
    def shortlist(self, vector: Floats, /) -> Shortlist: ...


class Searcher:
    """Searches `vectors`, where `norms[row]` bounds the length of all rows from there on.

    Without an index it is exact. Boosted rows need a `sketch`.
    """

    def __init__(
        self,
        vectors: Floats,
        norms: Floats,
        sketch: tuple[Codes, Floats] = _NO_SKETCH,
        index: Index | None = None,
    ) -> None:
        self._table, self._index = (vectors, norms, *sketch), index
        self._every_row, self.scratch = _workspace(len(vectors))

    def top(self, query: Query, k: int, filters: Filters, first_rows: int | None = None) -> Ranked:
        """The best `min(k, eligible)` rows. `first_rows` leaves out later ones without a boost."""
        rows = self._every_row if filters.allowed is None else filters.allowed.rows
        shortlist = NO_SHORTLIST
        if self._index and len(rows) * _NARROW >= len(self._every_row):
            shortlist = query.shortlist = query.shortlist or self._index.shortlist(query.vector)
        scoring, marks = (query.vector, query.boosted, query.boosts), self.scratch.marks
        wanted = rows[:first_rows]
        found, scores, reached_the_end = top(
            self._table, scoring, shortlist, filters.rules, wanted[: haste.most_rows], k, marks
        )
        if reached_the_end:
            before_reading(len(wanted))
        return Ranked(found, scores)


class Scratch(threading.local):
    """A zero for each item and one more, for each thread. Whoever uses it leaves it so."""

    def __init__(self, size: int) -> None:
        self.marks: Rows = np.zeros(size + 1, np.int32)


@lru_cache(2)
def _workspace(size: int) -> tuple[Rows, Scratch]:
    """Shared by the searchers of one catalog, since it is private memory in every worker."""
    return np.arange(size, dtype=np.int32), Scratch(size)
