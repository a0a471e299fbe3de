"""What the people whom the user follows have liked lately."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from common.arrays import NO_ROWS, Floats, Rows
from common.events import VIEW_STRENGTH
from ranking.compiled import kernel
from ranking.signals.signal import Finding, Moment, Signal, gathered
from ranking.timeline import CLOCK, HALF_LIVES, IS_VIEW, ITEM, USERS_EARLIER, Entries

_MOST_FOLLOWS = 1_000  # whose likes are read: those who liked something last
_MOST_LIKES, _MOST_LIKES_EACH = 2_000, 40
_OFFERED, _OFFERED_CAUTIOUSLY = 50, 20
_INTRODUCED = 2
_STILL_NEWS = 0.5  # a like that has decayed to less, by the medium half-life, introduces nothing


class Followed(Signal):
    name = "friends"
    values: ClassVar = {"fast": 0, "medium": 0, "slow": 0, "count": 0, "share": 0.8}

    def find(self, moment: Moment) -> Finding:
        timeline, profile, marks = self.timeline, moment.profile, self.scratch.marks
        slots = profile.follows
        if profile.new_follow_ids:
            slots = np.concatenate(
                [slots, timeline.new_slots(profile.new_follow_ids)],
                dtype=np.int32,
                casting="unsafe",
            )
        latest = timeline.users_latest[slots]
        if not np.count_nonzero(latest):
            return Finding()
        if len(latest) > _MOST_FOLLOWS:
            clocks = np.where(latest, timeline.entries[latest, CLOCK], -(2**31) + 1)
            latest = latest[np.argsort(-clocks, kind="stable")[:_MOST_FOLLOWS]]
        rows, sums, keys = _their_likes(
            timeline.entries, latest, timeline.half_lives, timeline.now, marks
        )

        def fill(wanted: Rows, out: Floats) -> None:
            found = gathered(rows, sums, wanted, marks)
            np.log1p(10 * found[:-1], out=out[:-1])
            out[-1] = found[-1]

        count = _OFFERED_CAUTIOUSLY if moment.is_cautious else _OFFERED
        offered, introductions = self.best(rows, keys, count, moment.filters), NO_ROWS
        if len(new := offered[self.catalog.are_new(offered)]):
            introductions = new[gathered(rows, sums, new, marks)[1] >= _STILL_NEWS][:_INTRODUCED]
        return Finding(offered, fill, introductions)


@kernel
def _their_likes(
    entries: Entries, latest: Rows, half_lives: NDArray[np.float64], now: int, marks: Rows
) -> tuple[Rows, Floats, Floats]:
    """The items, their (items, 5) sums, and keys to offer them by.

    The sums are the likes decayed by each half-life, the plain count, and a share that is smaller
    the more these people like.
    """
    people = max(int(np.count_nonzero(latest)), 1)
    each = min(max(_MOST_LIKES // people, 2), _MOST_LIKES_EACH)
    rows, sums = np.empty(people * each, np.int32), np.zeros((people * each, 5), np.float32)
    found, total, rates = 0, np.float32(0), (-1 / half_lives).astype(np.float32)
    for entry in latest:
        for _ in range(each):
            if not entry:
                break
            row, age = entries[entry, ITEM], np.float32(max(now - entries[entry, CLOCK], 0))
            strength = np.float32(VIEW_STRENGTH if entries[entry, IS_VIEW] else 1)
            if not marks[row]:
                rows[found], marks[row], found = row, found + 1, found + 1
            own = sums[marks[row] - 1]
            for n in range(HALF_LIVES):
                if age * rates[n] > -20:  # or it has decayed to nothing
                    own[n] += strength * np.exp2(age * rates[n])
            own[3] += strength
            entry = entries[entry, USERS_EARLIER]
    keys = np.empty(found, np.float32)
    for n in range(found):
        marks[rows[n]] = 0
        total += sums[n, 2]
        keys[n] = sums[n, 0] + sums[n, 1] + sums[n, 2] + np.float32(0.05) * sums[n, 3]
    for n in range(found):
        sums[n, 4] = min(sums[n, 2] / np.sqrt(np.maximum(total, 1)), 1)
    return rows[:found], sums[:found], keys
