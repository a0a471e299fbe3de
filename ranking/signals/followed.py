"""What the people whom the user follows have liked lately."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from common.arrays import Floats, Rows
from common.events import VIEW_STRENGTH
from ranking.compiled import kernel
from ranking.filters import Rules, best
from ranking.primitives import prefetch
from ranking.signals.signal import NOTHING_FOUND, Finding, Moment, Signal, gather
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
        if len(profile.new_follow_slots):
            slots = np.concatenate((slots, profile.new_follow_slots))
        latest = _latest_entries(timeline.users_latest, slots)
        if not len(latest):
            return NOTHING_FOUND
        if len(latest) > _MOST_FOLLOWS:
            clocks = timeline.entries[latest, CLOCK]
            latest = latest[np.argsort(-clocks, kind="stable")[:_MOST_FOLLOWS]]
        count = _OFFERED_CAUTIOUSLY if moment.is_cautious else _OFFERED
        log = timeline.entries, timeline.half_lives, timeline.now
        rows, sums, offered, introductions = _find(
            log, latest, count, moment.filters.rules, self.model.tables.item_likes, marks
        )

        def fill(wanted: Rows, out: Floats) -> None:
            gather(rows, sums, wanted, marks, out)
            if not moment.is_cautious:
                np.log1p(10 * out[:-1], out=out[:-1])

        return Finding(offered, fill, introductions)


@kernel
def _latest_entries(users_latest: Rows, slots: Rows) -> Rows:
    """Of those who have any."""
    latest, found = np.empty(len(slots) + 1, np.int32), 0
    for slot in slots:
        latest[found] = users_latest[slot] if slot >= 0 else 0
        found += latest[found] != 0
    return latest[:found]


@kernel
def _find(
    log: tuple[Entries, NDArray[np.float64], int],
    latest: Rows,
    count: int,
    rules: Rules,
    trained_likes: Floats,
    marks: Rows,
) -> tuple[Rows, Floats, Rows, Rows]:
    """The items that these people liked and their sums, and those to offer and to introduce."""
    entries, half_lives, now = log
    rows, sums, keys = _their_likes(entries, latest, half_lives, now, marks)
    offered, _ = best(rows, keys, count, rules, marks)
    return rows, sums, offered, _news(trained_likes, rows, sums, offered, marks)


@kernel
def _their_likes(
    entries: Entries, latest: Rows, half_lives: NDArray[np.float64], now: int, marks: Rows
) -> tuple[Rows, Floats, Floats]:
    """The items, their (items, 5) sums, and keys to offer them by. It overwrites `latest`.

    The sums are the likes decayed by each half-life, the plain count, and a share that is smaller
    the more these people like.
    """
    people = len(latest)
    each = min(max(_MOST_LIKES // people, 2), _MOST_LIKES_EACH)
    rows, sums = np.empty(people * each, np.int32), np.zeros((people * each, 5), np.float32)
    found, total, rates = 0, np.float32(0), np.empty(HALF_LIVES, np.float32)
    for n in range(HALF_LIVES):
        rates[n] = -1 / half_lives[n]
    # A step for everyone in turn, so that the next entries are being read meanwhile.
    for _ in range(each):
        going, people = people, 0
        for entry in latest[:going]:
            row, age = entries[entry, ITEM], np.float32(max(now - entries[entry, CLOCK], 0))
            latest[people] = entries[entry, USERS_EARLIER]
            prefetch(entries, latest[people])
            people += latest[people] != 0
            strength = np.float32(VIEW_STRENGTH if entries[entry, IS_VIEW] else 1)
            if not marks[row]:
                rows[found], marks[row], found = row, found + 1, found + 1
            own = marks[row] - 1
            for n in range(HALF_LIVES):
                if age * rates[n] > -20:  # or it has decayed to nothing
                    sums[own, n] += strength * np.exp2(age * rates[n])
            sums[own, 3] += strength
    keys = np.empty(found, np.float32)
    for n in range(found):
        marks[rows[n]] = 0
        total += sums[n, 2]
        keys[n] = sums[n, 0] + sums[n, 1] + sums[n, 2] + np.float32(0.05) * sums[n, 3]
    scale = np.float32(1) / np.sqrt(max(total, np.float32(1)))
    for n in range(found):
        sums[n, 4] = min(sums[n, 2] * scale, np.float32(1))
    return rows[:found], sums[:found], keys


@kernel
def _news(trained_likes: Floats, rows: Rows, sums: Floats, offered: Rows, marks: Rows) -> Rows:
    """The first of the offered items that have no trained like, and have just been liked."""
    new, count = np.empty(len(offered), np.int32), 0
    for row in offered:
        if row >= len(trained_likes) or trained_likes[row] == 0:
            new[count], count = row, count + 1
    theirs, found = np.zeros((sums.shape[1], count), np.float32), 0
    if count:
        gather(rows, sums, new[:count], marks, theirs)
    for n in range(count):
        if theirs[1, n] >= _STILL_NEWS and found < _INTRODUCED:
            new[found], found = new[n], found + 1
    return new[:found]
