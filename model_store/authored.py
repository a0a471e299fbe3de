"""Items by their author."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from common.arrays import NO_ROWS, Keys, Rows, Times


@dataclass(frozen=True)
class Authored:
    """The items that have an author, by the author's fingerprint and then newest first."""

    authors: Keys
    rows: Rows

    @classmethod
    def of(cls, author_keys: Keys, dates: Times) -> Self:
        rows = np.flatnonzero(author_keys).astype(np.int32)
        rows = rows[np.lexsort((-dates[rows], author_keys[rows]))]
        return cls(author_keys[rows], rows)

    def newest(self, authors: Keys, each: int) -> Rows:
        """Up to `each` items by each of the authors."""
        if not len(self.rows):
            return NO_ROWS
        starts = self.authors.searchsorted(authors)
        counts = (self.authors.searchsorted(authors, "right") - starts).clip(max=each)
        before = counts.cumsum() - counts
        return np.asarray(self.rows[np.arange(counts.sum()) + np.repeat(starts - before, counts)])
