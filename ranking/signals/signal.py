"""What every signal is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from common.arrays import NO_ROWS, Floats, Rows
from model_store.model import Model
from ranking.catalog import Catalog
from ranking.compiled import kernel, leaf
from ranking.filters import Filters, best
from ranking.profile import Profile
from ranking.search import Query, Scratch
from ranking.timeline import Timeline


@dataclass(slots=True, kw_only=True)
class Moment:
    """One user, as a list is asked for."""

    profile: Profile
    filters: Filters  # which also exclude the user's own items
    slot: int | None  # their number in the timeline
    latest: Rows  # their last items, latest first
    idle: int  # how long ago the first of those was, by the timeline's clock
    is_cautious: bool  # only values with a cautious weight count, so the others may be left out
    # These two are set before any finding is filled.
    query: Query | None = None  # None where nothing is known of their taste
    best_taste: float = 1.0  # their highest taste score, under no filter


class Finding(NamedTuple):
    candidates: Rows = NO_ROWS  # which pass the filters
    # Given any candidates, writes their values into a (values, candidates) array of zeros.
    fill: Callable[[Rows, Floats], None] | None = None
    introductions: Rows = NO_ROWS  # new items that must be given a chance, the most deserving first


NOTHING_FOUND = Finding()


class Signal(ABC):
    name: ClassVar[str]  # as a reason calls it
    # Each value's name, and its weight where there are no times to fit on. That is in units of
    # the user's best taste score.
    values: ClassVar[dict[str, float]]
    reasons: ClassVar[int | None] = None  # how many of the first values speak for it; None is all

    def __init__(
        self, model: Model, catalog: Catalog, timeline: Timeline, scratch: Scratch
    ) -> None:
        self.model, self.catalog, self.timeline, self.scratch = model, catalog, timeline, scratch

    @abstractmethod
    def find(self, moment: Moment) -> Finding: ...

    def best(self, rows: Rows, keys: Floats, count: int, filters: Filters) -> Rows:
        """Of distinct rows, the `count` with the highest keys above zero that pass the filters."""
        if not len(rows):
            return NO_ROWS
        return best(rows, keys, count, filters.rules, self.scratch.marks)[0]


@kernel
def distinct(rows: Rows, marks: Rows) -> Rows:
    """Each row once, in the order of first appearance."""
    kept, found = np.empty(len(rows), np.int32), 0
    for row in rows:
        if not marks[row]:
            marks[row], kept[found], found = 1, row, found + 1
    for row in kept[:found]:
        marks[row] = 0
    return kept[:found]


@leaf
def gather(rows: Rows, sums: Floats, wanted: Rows, marks: Rows, out: Floats) -> None:
    """Copies (rows, n) sums into the (n, wanted) `out`, for the wanted rows that have any."""
    for place in range(len(wanted)):
        marks[wanted[place]] = place + 1
    for n in range(len(rows)):
        place = marks[rows[n]]
        if place:
            for column in range(sums.shape[1]):
                out[column, place - 1] = sums[n, column]
    for row in wanted:
        marks[row] = 0
