"""Top-k search over one table of vectors, under filters."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Codes, Floats, Keys, Mask, Rows
from common.limits import MAX_K
from ranking.scan import scan

# This many of the longest vectors are scored first, to give the retriever a score to beat.
_HEAD = 2 * MAX_K
_NO_SKETCH = np.empty((0, 0), np.int8), NO_FLOATS


class Ranked(NamedTuple):
    rows: Rows
    scores: Floats


class Query(NamedTuple):
    """A vector, and amounts to add to the scores of a few rows."""

    vector: Floats
    boosted: Rows = NO_ROWS
    boosts: Floats = NO_FLOATS


class Filters(NamedTuple):
    """Which rows may be in a list: those that are allowed, and neither hidden nor excluded."""

    hidden: Mask
    excluded: Rows = NO_ROWS
    allowed: Rows | None = None  # rising; None allows every row

    def without(self, rows: Rows) -> "Filters":
        return Filters(self.hidden, np.concatenate([self.excluded, rows]), self.allowed)

    def below(self, size: int) -> "Filters":
        """For a search of only the first rows."""
        allowed = self.allowed
        if allowed is not None:
            allowed = allowed[: allowed.searchsorted(size)]
        return Filters(self.hidden, self.excluded[self.excluded < size], allowed)

    def admit(self, rows: Rows) -> Mask:
        admitted = ~(self.hidden[rows] | member_mask(rows, np.sort(self.excluded)))
        return admitted if self.allowed is None else admitted & member_mask(rows, self.allowed)


class Retriever(Protocol):
    def candidates(
        self, vector: Floats, start: int, top_scores: Floats, filters: Filters, /
    ) -> Iterator[Rows]:
        """Batches of rising rows, from `start` on, that may beat `top_scores[-1]`.

        The caller updates `top_scores` between batches.
        """


class Searcher:
    """Searches `vectors`, where `norms[row]` bounds the length of all rows from there on."""

    def __init__(
        self,
        vectors: Floats,
        norms: Floats,
        sketch: tuple[Codes, Floats] = _NO_SKETCH,
        retriever: Retriever | None = None,
    ) -> None:
        self._table, self._retriever = (vectors, norms, *sketch), retriever
        self._every_row, self.scratch = _workspace(len(vectors))

    def top(self, query: Query, k: int, filters: Filters) -> Ranked:
        """The best `min(k, eligible)` rows."""
        top_rows, top_scores = np.empty(k, np.int32), np.empty(k, np.float32)
        top_rows.fill(-1)
        top_scores.fill(-np.inf)
        vector, boosted, boosts = query
        hidden, excluded, allowed = filters
        rows = self._every_row if allowed is None else allowed
        # Under a narrow filter, an index would mostly find rows that are not allowed.
        retriever = self._retriever if len(rows) * 4 >= len(self._every_row) else None

        def merge(rows: Rows, budget: int, boosted: Rows, excluded: Rows) -> int:
            scoring, top = (vector, boosted, boosts), (top_rows, top_scores)
            scratch = self.scratch.floats
            return scan(self._table, scoring, (excluded, hidden), rows, budget, top, scratch)

        resume = merge(rows, _HEAD if retriever else -1, boosted, excluded)
        if retriever and resume >= 0:
            # Boosts are never negative, so a boosted row that is not in the list by now is out.
            for found in retriever.candidates(vector, int(rows[resume]), top_scores, filters):
                eligible = found if allowed is None else found[member_mask(found, allowed)]
                merge(eligible, -1, NO_ROWS, np.concatenate([excluded, top_rows[top_rows >= 0]]))
        if top_rows[-1] < 0:
            return Ranked(top_rows[top_rows >= 0], top_scores[top_rows >= 0])
        return Ranked(top_rows, top_scores)


class _Scratch(threading.local):
    """Zeroed space for the kernels, one for each thread."""

    def __init__(self, size: int) -> None:
        self.floats: Floats = np.zeros(size, np.float32)
        self.rows: Rows = self.floats.view(np.int32)


@lru_cache(2)
def _workspace(size: int) -> tuple[Rows, _Scratch]:
    """Shared by the searchers of one catalog, since it is private memory in every worker."""
    return np.arange(size, dtype=np.int32), _Scratch(size)


def member_mask(rows: Rows | Keys, rising: Rows | Keys) -> Mask:
    """Which of `rows` are in `rising`. Unlike `np.isin`, this does not read all of `rising`."""
    if not len(rising):
        return np.zeros(len(rows), np.bool_)
    return np.asarray(rising.take(rising.searchsorted(rows), mode="clip") == rows)
