"""What others liked just after, or just before, the user's last items."""

from typing import ClassVar

import numpy as np

from common.arrays import Floats, Rows
from ranking.compiled import kernel
from ranking.signals.signal import Finding, Moment, Signal, gathered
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


class Next(Signal):
    name = "next"
    values: ClassVar = {"sum": 0, "share_of_best": 0, "from_the_last": 0, "lately": 0, "close": 0}

    def find(self, moment: Moment) -> Finding:
        if moment.is_cautious or not len(moment.latest):
            return Finding()
        timeline, marks = self.timeline, self.scratch.marks
        own, recency = (
            -1 if moment.slot is None else moment.slot,
            (timeline.now, timeline.half_lives[2]),
        )
        rows, sums, keys = _neighbours(
            timeline.entries, timeline.items, moment.latest[:LAST_ITEMS], own, recency, marks
        )

        def fill(wanted: Rows, out: Floats) -> None:
            np.log1p(20 * gathered(rows, sums, wanted, marks), out=out)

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
    now, half_life = recency
    room = int(_LIKERS / (1 - _EARLIER_ITEM) + len(latest)) * 2 * _STEPS
    rows, sums, found = np.empty(room, np.int32), np.empty((room, 5), np.float32), 0
    for back, item in enumerate(latest):
        likers = int(_LIKERS * _EARLIER_ITEM**back) + 1
        weight = _EARLIER_ITEM**back / np.sqrt(max(min(items[item, COUNT], likers), 1))
        like = int(items[item, LATEST])
        for _ in range(likers):
            if not like:
                break
            lately = np.exp2(min(entries[like, CLOCK] - now, 0) / half_life)
            for way in (USERS_LATER, USERS_EARLIER):
                entry, vote = like, weight * (1 if way == USERS_LATER else _BACKWARDS)
                for step in range(_STEPS if entries[like, USER] - 1 != own_slot else 0):
                    entry = entries[entry, way]
                    if not entry:
                        break
                    row = entries[entry, ITEM]
                    if not marks[row]:
                        rows[found], marks[row], found = row, found + 1, found + 1
                        for column in range(5):
                            sums[found - 1, column] = 0
                    own = sums[marks[row] - 1]
                    own[0] += vote
                    own[2] += vote * (back == 0)
                    own[3] += vote * lately
                    own[4] += vote * (step < 2)
                    vote *= _FURTHER_STEP
            like = entries[like, ITEMS_EARLIER]
    keys, best = np.empty(found, np.float32), np.float32(1e-9)
    for n in range(found):
        marks[rows[n]] = 0
        keys[n], best = sums[n, 0] + sums[n, 3], max(best, sums[n, 0])
    for n in range(found):
        sums[n, 1] = sums[n, 0] / best
    return rows[:found], sums[:found], keys
