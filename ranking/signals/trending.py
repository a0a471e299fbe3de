"""What everyone has liked lately, and how old an item is."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Rows
from common.events import VIEW_STRENGTH
from model_store.model import LONG_AGO
from ranking.compiled import kernel
from ranking.search import Filters, Ranked
from ranking.signals.signal import Finding, Moment, Signal, distinct
from ranking.timeline import (
    AS_OF,
    CLOCK,
    COUNT,
    EARLIEST,
    HALF_LIVES,
    IS_VIEW,
    LATEST,
    TRAINED_COUNT,
    Entries,
    Items,
)

_ACTIVE_ENTRIES = 4_096  # an item that is in none of these is not a candidate
_OFFERED = 10, 25, 40  # by each half-life
_SMALLEST_CROWD = 3  # in decayed likes, for a candidate under cautious weights
_FAINTEST_LIKE = 0.02  # added to decayed likes before their logarithm
_FAINTEST_TREND = 0.05  # in decayed likes
_OTHER_HALF_LIVES = 0.05  # how much they count beside the one that predicted best


class Trending(Signal):
    name = "trending"
    values: ClassVar = {
        "fast": 0,
        "medium": 0,
        "slow": 0,
        "crowd": 0.1,
        "likes": 0,
        "age": 0,
        "quiet": 0,
        "likes_gap": 0,
        "age_gap": 0,
    }

    _active: tuple[int, Rows, Floats] = -1, NO_ROWS, NO_FLOATS  # as of a version of the timeline

    _crowded = _active

    def _decayed(self, rows: Rows) -> Floats:
        timeline = self.timeline
        return _decayed(timeline.entries, timeline.items, timeline.half_lives, timeline.now, rows)

    def _active_items(self) -> tuple[Rows, Floats]:
        version, rows, decayed = self._active
        if version != (latest := self.timeline.version):
            rows = distinct(self.timeline.active_items(_ACTIVE_ENTRIES), self.scratch.marks)
            self._active = latest, rows, (decayed := self._decayed(rows))
        return rows, decayed

    def _crowds(self) -> tuple[Rows, Floats]:
        """The few items that several people have liked lately, and by how much."""
        version, rows, keys = self._crowded
        if version != (latest := self.timeline.version):
            rows, decayed = self._active_items()
            keys = decayed[HALF_LIVES + 1] - np.float32(_SMALLEST_CROWD)
            self._crowded = latest, (rows := rows[keys > 0]), (keys := keys[keys > 0])
        return rows, keys

    def find(self, moment: Moment) -> Finding:
        if moment.is_cautious:
            offered = self.best(*self._crowds(), _OFFERED[0], moment.filters)
            if not len(offered):
                return Finding()
        else:
            (active, decayed), counts = self._active_items(), enumerate(_OFFERED)
            offered = np.concatenate(
                [self.best(active, decayed[n], count, moment.filters) for n, count in counts]
            )

        def fill(rows: Rows, out: Floats) -> None:
            timeline, trained = (
                self.timeline,
                (self.model.tables.item_likes, self.model.recent.first_clocks),
            )
            _fill(
                timeline.entries,
                timeline.items,
                trained,
                timeline.now,
                self._decayed(rows),
                rows,
                moment.latest,
                out,
            )

        return Finding(offered, fill)

    def trends(self, filters: Filters, count: int) -> Ranked:
        """By decayed likes without each item's latest, so that one person cannot make a trend."""
        rows, decayed = self._active_items()
        if filters.allowed is not None:  # few of a category's items are among the last liked
            others = filters.allowed[self.timeline.items[filters.allowed, COUNT] > 1]
            rows = distinct(np.concatenate([rows, others]), self.scratch.marks)
            decayed = self._decayed(rows)
        weights = np.full(HALF_LIVES, _OTHER_HALF_LIVES, np.float32)
        weights[self.model.ranking.best_half_life[0]] = 1
        keys = weights @ decayed[HALF_LIVES:]
        best = self.best(rows, keys - np.float32(_FAINTEST_TREND), count, filters)
        return Ranked(best, -np.sort(-(weights @ self._decayed(best)[HALF_LIVES:])))


@kernel
def _decayed(
    entries: Entries, items: Items, half_lives: NDArray[np.float64], now: int, rows: Rows
) -> Floats:
    """(6, rows): their likes decayed by each half-life, and then the same without the latest."""
    found = np.zeros((2 * HALF_LIVES, len(rows)), np.float32)
    for place, row in enumerate(rows):
        latest = int(items[row, LATEST])
        if latest:
            strength = VIEW_STRENGTH if entries[latest, IS_VIEW] else 1.0
            as_of, clock = items[row, AS_OF], entries[latest, CLOCK]
            for n in range(HALF_LIVES):
                decay = np.exp2(min(as_of - now, 0) / half_lives[n])
                own = (
                    strength
                    if clock == as_of
                    else strength * np.exp2((clock - as_of) / half_lives[n])
                )
                found[n, place] = items[row, n] * decay
                found[HALF_LIVES + n, place] = max(items[row, n] - own, 0) * decay
    return found


@kernel
def _likes_and_age(
    entries: Entries, items: Items, trained: tuple[Floats, Rows], now: int, row: int
) -> tuple[np.float32, np.float32]:
    """On log scales."""
    trained_likes, first_clocks = trained
    likes, first = items[row, COUNT], now
    if row < len(trained_likes) and trained_likes[row] > 0:
        likes, first = likes + trained_likes[row] - items[row, TRAINED_COUNT], first_clocks[row]
    elif items[row, EARLIEST]:
        first = entries[int(items[row, EARLIEST]), CLOCK]
    return np.log1p(np.float32(max(likes, 0))), np.log1p(np.float32(max(now - first, 0)))


@kernel
def _fill(
    entries: Entries,
    items: Items,
    trained: tuple[Floats, Rows],
    now: int,
    decayed: Floats,
    rows: Rows,
    latest: Rows,
    out: Floats,
) -> None:
    """A gap is how far an item is from the user's last ones: some go for hits, and some do not."""
    usual_likes, usual_age = np.float32(0), np.float32(0)
    for row in latest:
        likes, age = _likes_and_age(entries, items, trained, now, row)
        usual_likes += likes / np.float32(len(latest))
        usual_age += age / np.float32(len(latest))
    for place, row in enumerate(rows):
        for n in range(HALF_LIVES):
            out[n, place] = np.log(decayed[n, place] + np.float32(_FAINTEST_LIKE))
        likes, age = _likes_and_age(entries, items, trained, now, row)
        last = int(items[row, LATEST])
        quiet = max(now - entries[last, CLOCK], 0) if last else -LONG_AGO
        out[3, place] = np.log1p(decayed[HALF_LIVES + 1, place])
        out[4, place], out[5, place], out[6, place] = likes, age, np.log1p(np.float32(quiet))
        if len(latest):
            out[7, place], out[8, place] = abs(likes - usual_likes), abs(age - usual_age)
