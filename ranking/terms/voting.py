"""What the voters that vote for items have in common."""

from typing import NamedTuple

import numpy as np

from common.arrays import Floats, Offsets, Rows
from ranking.compiled import kernel
from ranking.primitives import place_of, prefetch

Lists = tuple[Offsets, Rows, Floats]  # lists of rows, with a number for each
Votes = tuple[Rows, Floats]  # items, which may repeat, and the size of each vote, never negative


class Voter(NamedTuple):
    name: str
    newcomer_weights: tuple[float, float]  # where the fit starts, for the two terms
    needs_follows: bool = False

    @property
    def terms(self) -> tuple[str, str]:
        return self.name, f"{self.name}_rare"


@kernel
def tally(votes: tuple[Votes, ...], item_likes: Floats, marks: Rows) -> tuple[Rows, Floats]:
    """The n items with any vote, and their values: (2 * voters, n), in the order of `TERMS`.

    A voter's first term is the square root of an item's votes. Its second favours rare items: it
    is the first over `sqrt(likes + 1)`.

    `marks` is scratch space, a zero for each item, and is left so.
    """
    room = 0
    for items, _ in votes:
        room += len(items)
        for item in items:
            prefetch(marks, item)
    room = min(room, len(marks)) + 1
    rows, sums, found = np.empty(room, np.int32), np.zeros((len(votes), room), np.float32), 0
    for voter in range(len(votes)):
        (items, sizes), total = votes[voter], sums[voter]
        for place in range(len(items)):
            spot, found = place_of(items[place], rows, found, marks)
            total[spot] += sizes[place]

    rarity = np.empty(found, np.float32)
    for own in range(found):
        marks[np.uint32(rows[own])] = 0
        rarity[own] = item_likes[np.uint32(rows[own])]
    # Separate loops, each simple enough for SIMD.
    for own in range(found):
        rarity[own] = np.float32(1) / np.sqrt(rarity[own] + np.float32(1))
    terms = np.empty((2 * len(votes), found), np.float32)
    for voter in range(len(votes)):
        total, plain, rare = sums[voter], terms[2 * voter], terms[2 * voter + 1]
        for own in range(found):
            plain[own] = np.sqrt(total[own])
        for own in range(found):
            rare[own] = plain[own] * rarity[own]
    return rows[:found], terms
