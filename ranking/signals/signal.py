"""What every signal is given, and what it gives back."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from common.arrays import NO_ROWS, Floats, Mask, Rows
from model_store.model import Model
from ranking.catalog import Catalog
from ranking.compiled import kernel
from ranking.profile import Profile
from ranking.search import Filters, Query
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
    best_taste: float = 1  # their highest taste score, under no filter


class Finding(NamedTuple):
    candidates: Rows = NO_ROWS  # which pass the filters
    # Given any candidates, writes their values into a (values, candidates) array of zeros.
    fill: Callable[[Rows, Floats], None] | None = None
    introductions: Rows = NO_ROWS  # new items that must be given a chance, the most deserving first


class Signal(ABC):
    name: ClassVar[str]  # as a reason calls it
    # Each value's name, and its weight where there are no times to fit on. That is in units of
    # the user's best taste score.
    values: ClassVar[dict[str, float]]

    def __init__(
        self, model: Model, catalog: Catalog, timeline: Timeline, scratch: "Scratch"
    ) -> None:
        self.model, self.catalog, self.timeline, self.scratch = model, catalog, timeline, scratch

    @abstractmethod
    def find(self, moment: Moment) -> Finding: ...

    def best(self, rows: Rows, keys: Floats, count: int, filters: Filters) -> Rows:
        """Of distinct rows, the `count` with the highest keys above zero that pass the filters."""
        if not len(rows):
            return NO_ROWS
        allowed = NO_ROWS if filters.allowed is None else filters.allowed
        left_out = filters.hidden, filters.excluded, allowed, filters.allowed is not None
        return _best(rows, keys, count, left_out, self.scratch.marks)


class Scratch(threading.local):
    """A zero for each item, for each thread. Whoever uses it leaves it so."""

    def __init__(self, size: int) -> None:
        self.marks: Rows = np.zeros(size, np.int32)


@kernel
def _best(
    rows: Rows, keys: Floats, count: int, left_out: tuple[Mask, Rows, Rows, bool], marks: Rows
) -> Rows:
    """Ties go to the earlier row, so it does not matter how a worker numbers new items."""
    hidden, excluded, allowed, only_allowed = left_out
    for row in excluded:
        marks[row] = 1
    top_rows, top_keys, found = np.empty(count, np.int32), np.zeros(count, np.float32), 0
    for n in range(len(rows)):
        row, key = rows[n], keys[n]
        if key <= top_keys[-1] or marks[row] or hidden[row]:
            continue
        if only_allowed:
            low, high = 0, len(allowed)
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if allowed[middle] < row else (low, middle)
            if low == len(allowed) or allowed[low] != row:
                continue
        place, found = min(found, count - 1), min(found + 1, count)
        while place and key > top_keys[place - 1]:
            top_rows[place], top_keys[place] = top_rows[place - 1], top_keys[place - 1]
            place -= 1
        top_rows[place], top_keys[place] = row, key
    for row in excluded:
        marks[row] = 0
    return top_rows[:found]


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


@kernel
def gathered(rows: Rows, sums: Floats, wanted: Rows, marks: Rows) -> Floats:
    """From (rows, n) sums, the (n, wanted) for the wanted rows; zeros for one that is absent."""
    for place in range(len(wanted)):
        marks[wanted[place]] = place + 1
    found = np.zeros((sums.shape[1], len(wanted)), np.float32)
    for n in range(len(rows)):
        place = marks[rows[n]]
        if place:
            for column in range(sums.shape[1]):
                found[column, place - 1] = sums[n, column]
    for row in wanted:
        marks[row] = 0
    return found
