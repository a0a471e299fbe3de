"""Which rows may be in a list."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from common.arrays import NO_ROWS, Floats, Keys, Mask, Rows
from ranking.compiled import kernel, leaf
from ranking.primitives import insert, mark

Bits = NDArray[np.uint8]
# Filters as kernels take them: hidden, excluded and allowed. No bits at all allow every row.
# A plain tuple, because numba takes several times as long to unpack a NamedTuple.
Rules = tuple[Mask, Rows, Bits]

_EVERY_ROW: Bits = np.empty(0, np.uint8)


class Allowed(NamedTuple):
    """A set of rows, both to go through and to look up in."""

    rows: Rows  # rising
    bits: Bits

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(rows, _bits(rows))


class Filters(NamedTuple):
    """A row passes if it is allowed, and neither hidden nor excluded."""

    hidden: Mask
    excluded: Rows = NO_ROWS
    allowed: Allowed | None = None  # None allows every row

    def without(self, *rows: Rows) -> "Filters":
        return Filters(self.hidden, np.concatenate((self.excluded, *rows)), self.allowed)

    @property
    def rules(self) -> Rules:
        hidden, excluded, allowed = self
        return hidden, excluded, _EVERY_ROW if allowed is None else allowed.bits

    def admit(self, rows: Rows) -> Mask:
        admitted = ~(self.hidden[rows] | member_mask(rows, np.sort(self.excluded)))
        return admitted if self.allowed is None else admitted & member_mask(rows, self.allowed.rows)


def member_mask(rows: Rows | Keys, rising: Rows | Keys) -> Mask:
    """Which of `rows` are in `rising`. Unlike `np.isin`, this does not read all of `rising`."""
    if not len(rising):
        return np.zeros(len(rows), np.bool_)
    return np.asarray(rising.take(rising.searchsorted(rows), mode="clip") == rows)


@kernel
def _bits(rows: Rows) -> Bits:
    bits = np.zeros((rows[-1] >> 3) + 1 if len(rows) else 1, np.uint8)
    for row in rows:
        bits[row >> 3] |= 1 << (row & 7)
    return bits


@leaf
def is_allowed(bits: Bits, row: int) -> bool:
    return len(bits) == 0 or (row >> 3 < len(bits) and bits[row >> 3] >> (row & 7) & 1 == 1)


@kernel
def best(rows: Rows, keys: Floats, count: int, rules: Rules, marks: Rows) -> tuple[Rows, Floats]:
    """Of distinct rows, the `count` that pass with the highest keys above zero, and those keys.

    Ties go to the earlier row, so it does not matter how a worker numbers new items.
    """
    hidden, excluded, allowed = rules
    mark(marks, excluded, 1)
    top_rows, top_keys, found = np.empty(count, np.int32), np.zeros(count, np.float32), 0
    lowest = np.float32(0)
    for n in range(len(rows)):
        if keys[n] > lowest:
            row = rows[n]
            if not (marks[row] or hidden[row]) and is_allowed(allowed, row):
                found = insert(top_rows, top_keys, found, row, keys[n])
                lowest = top_keys[-1]
    mark(marks, excluded, 0)
    return top_rows[:found], top_keys[:found]


@kernel
def first(rows: Rows, scores: Floats, count: int, rules: Rules, marks: Rows) -> tuple[Rows, Floats]:
    """The first `count` of a list that pass. A row of -1 ends the list."""
    hidden, excluded, allowed = rules
    mark(marks, excluded, 1)
    kept_rows, kept_scores, found = np.empty(count, np.int32), np.empty(count, np.float32), 0
    for n in range(len(rows)):
        row = rows[n]
        if row < 0 or found == count:
            break
        if not (marks[row] or hidden[row]) and is_allowed(allowed, row):
            kept_rows[found], kept_scores[found] = row, scores[n]
            found += 1
    mark(marks, excluded, 0)
    return kept_rows[:found], kept_scores[:found]
