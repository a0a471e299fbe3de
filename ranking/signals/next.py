"""What others liked just after, or just before, the user's last items."""

from typing import ClassVar

import numpy as np

from common.arrays import Floats, Rows
from ranking.compiled import kernel
from ranking.primitives import place_of, prefetch
from ranking.signals.signal import NOTHING_FOUND, Finding, Moment, Signal, gather
from ranking.timeline import (
    CLOCK,
    COUNT,
    ITEM,
    ITEMS_EARLIER,
    LATEST,
    USER,
    USERS_EARLIER,
    USERS_LATER,
    Entries,
    Items,
)

LAST_ITEMS = 20
_EARLIER_ITEM = 0.85  # how much each of the user's last items counts, against the one after it
_LIKERS = 40  # read for the last item; fewer for each before it, by the same factor
_STEPS = 12  # read on either side of each liker's like
_FURTHER_STEP = 0.88
_BACKWARDS = 0.5
_OFFERED = 60
_MOST_WALKS = 2 * int(_LIKERS / (1 - _EARLIER_ITEM) + LAST_ITEMS)


class Next(Signal):
    name = "next"
    values: ClassVar = {"sum": 0, "share_of_best": 0, "from_the_last": 0, "lately": 0, "close": 0}

    def find(self, moment: Moment) -> Finding:
        if moment.is_cautious or not len(moment.latest):
            return NOTHING_FOUND
        timeline, marks = self.timeline, self.scratch.marks
        own, recency = (
            -1 if moment.slot is None else moment.slot,
            (timeline.now, timeline.half_lives[2]),
        )
        rows, sums, keys = _neighbours(
            timeline.entries, timeline.items, moment.latest[:LAST_ITEMS], own, recency, marks
        )

        def fill(wanted: Rows, out: Floats) -> None:
            gather(rows, sums, wanted, marks, out)
            np.log1p(20 * out, out=out)

        return Finding(self.best(rows, keys, _OFFERED, moment.filters), fill)


@kernel
def _neighbours(
    entries: Entries,
    items: Items,
    latest: Rows,
    own_slot: int,
    recency: tuple[int, float],
    marks: Rows,
) -> tuple[Rows, Floats, Floats]:
    """The items, their (items, 5) sums in the order of `Next.values`, and keys to offer them by."""
    walks, votes = _walks(entries, items, latest, own_slot, recency)
    rows = np.empty(len(walks) * _STEPS + 1, np.int32)
    sums, found = np.zeros((len(rows), 5), np.float32), 0
    going, count = np.arange(len(walks), dtype=np.uint32), len(walks)
    # A step of every walk in turn, so that the next entries are being read meanwhile.
    fading = np.float32(1)
    for step in range(_STEPS):
        walking, count, closeness = count, 0, np.float32(step < 2)
        for n in going[:walking]:
            entry = np.uint32(walks[n, 0])
            walks[n, 0] = following = entries[entry, np.uint32(walks[n, 1])]
            prefetch(entries, following)
            going[np.uint32(count)] = n
            count += following != 0
            own, found = place_of(entries[entry, ITEM], rows, found, marks)
            vote = votes[n, 0] * fading
            sums[own, 0] += vote
            sums[own, 2] += vote * votes[n, 1]
            sums[own, 3] += vote * votes[n, 2]
            sums[own, 4] += vote * closeness
        fading *= np.float32(_FURTHER_STEP)
    keys, best = np.empty(found, np.float32), np.float32(1e-9)
    for n in range(found):
        marks[rows[n]] = 0
        keys[n], best = sums[n, 0] + sums[n, 3], max(best, sums[n, 0])
    for n in range(found):
        sums[n, 1] = sums[n, 0] / best
    return rows[:found], sums[:found], keys


@kernel
def _walks(
    entries: Entries, items: Items, latest: Rows, own_slot: int, recency: tuple[int, float]
) -> tuple[Rows, Floats]:
    """Two walks from each of the latest likes of the user's last items, one each way in time.

    Each has its first entry and its way; and its vote, whether it is from the last item, and how
    lately the like was.
    """
    now, half_life = recency
    likes, likers = np.empty(len(latest), np.int32), np.empty(len(latest), np.int32)
    weights = np.empty(len(latest), np.float32)
    for back, item in enumerate(latest):
        likes[back], likers[back] = items[item, LATEST], int(_LIKERS * _EARLIER_ITEM**back) + 1
        weights[back] = _EARLIER_ITEM**back / np.sqrt(max(min(items[item, COUNT], likers[back]), 1))
    walks, votes = np.empty((_MOST_WALKS, 2), np.int32), np.empty((_MOST_WALKS, 3), np.float32)
    count = 0
    for liker in range(_LIKERS + 1):
        for back in range(len(latest)):
            like = likes[back]
            if liker >= likers[back]:
                break
            if not like:
                continue
            likes[back] = entries[like, ITEMS_EARLIER]
            prefetch(entries, likes[back])
            lately = np.exp2(np.float32(min(entries[like, CLOCK] - now, 0) / half_life))
            for way in (USERS_LATER, USERS_EARLIER):
                if entries[like, way] and entries[like, USER] - 1 != own_slot:
                    walks[count, 0], walks[count, 1] = entries[like, way], way
                    prefetch(entries, walks[count, 0])
                    votes[count, 0] = weights[back] * (1 if way == USERS_LATER else _BACKWARDS)
                    votes[count, 1], votes[count, 2] = back == 0, lately
                    count += 1
    return walks[:count], votes[:count]
