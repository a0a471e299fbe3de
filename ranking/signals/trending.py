"""What everyone has liked lately, and how old an item is."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from common.arrays import Floats, Mask, Rows
from common.events import VIEW_STRENGTH
from model_store.model import LONG_AGO
from ranking.compiled import kernel, leaf
from ranking.filters import Filters, best, first
from ranking.primitives import prefetch
from ranking.search import Ranked
from ranking.signals.signal import NOTHING_FOUND, Finding, Moment, Signal, distinct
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
from ranking.weights import weighted_sum

_ACTIVE_ENTRIES = 4_096  # an item that is in none of these is not a candidate
_OFFERED = 10, 25, 40  # by each half-life
_SMALLEST_CROWD = 3  # in decayed likes, for a candidate under cautious weights
_FAINTEST_LIKE = 0.02  # added to decayed likes before their logarithm
_FAINTEST_TREND = 0.05  # in decayed likes
_OTHER_HALF_LIVES = 0.05  # how much they count beside the one that predicted best
_MOST_TRENDS = 300
_GONE = -120  # halvings, after which float32 holds nothing
_AHEAD = 8  # items that are being read while one is worked on
_SPARE = 40  # leaders that are kept beyond those wanted, for filters to take away


class _Leaders:
    """Rows by a key. The best are sorted once, and nearly every request finds its own in those."""

    def __init__(self, rows: Rows, keys: Floats, wanted: int, hidden: Mask, marks: Rows) -> None:
        self._all, self._room = (rows, keys), wanted + _SPARE
        self._best = best(rows, keys, self._room, Filters(hidden).rules, marks)
        self.is_empty = not len(self._best[0])

    def passing(self, count: int, filters: Filters, marks: Rows) -> tuple[Rows, Floats]:
        found = first(*self._best, count, filters.rules, marks)
        if len(found[0]) == count or len(self._best[0]) < self._room:
            return found
        return best(*self._all, count, filters.rules, marks)


class _Active:
    """The items that have been liked lately, as of one version of the timeline."""

    def __init__(self, signal: "Trending") -> None:
        self.version, self._scratch = signal.timeline.version, signal.scratch
        self.rows = distinct(signal.timeline.active_items(_ACTIVE_ENTRIES), self._scratch.marks)
        self._decayed, self._weights = signal.decayed(self.rows), signal.trend_weights
        self._none_hidden = signal.none_hidden

    def _leaders(self, keys: Floats, wanted: int) -> _Leaders:
        return _Leaders(self.rows, keys, wanted, self._none_hidden, self._scratch.marks)

    @cached_property
    def by_half_life(self) -> list[_Leaders]:
        return [self._leaders(self._decayed[n], count) for n, count in enumerate(_OFFERED)]

    @cached_property
    def crowds(self) -> _Leaders:
        """The few items that several people have liked lately."""
        keys = self._decayed[HALF_LIVES + 1] - np.float32(_SMALLEST_CROWD)
        return self._leaders(keys, _OFFERED[0])

    @cached_property
    def trends(self) -> _Leaders:
        return self._leaders(_trend_keys(self._weights, self._decayed), _SPARE)


def _trend_keys(weights: Floats, decayed: Floats) -> Floats:
    """By decayed likes without each item's latest, so that one person cannot make a trend."""
    return weighted_sum(weights, decayed[HALF_LIVES:]) - np.float32(_FAINTEST_TREND)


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

    reasons = HALF_LIVES + 1  # that an item is old or well known is no trend

    _last_active: _Active | None = None

    @cached_property
    def trend_weights(self) -> Floats:
        weights = np.full(HALF_LIVES, _OTHER_HALF_LIVES, np.float32)
        weights[self.model.ranking.best_half_life[0]] = 1
        return weights

    @cached_property
    def none_hidden(self) -> Mask:
        return np.zeros(len(self.catalog.unserved), np.bool_)

    def decayed(self, rows: Rows) -> Floats:
        timeline = self.timeline
        return _decayed(timeline.entries, timeline.items, timeline.half_lives, timeline.now, rows)

    @property
    def _active(self) -> _Active:
        active = self._last_active
        if active is None or active.version != self.timeline.version:
            active = self._last_active = _Active(self)
        return active

    def find(self, moment: Moment) -> Finding:
        active, filters, marks = self._active, moment.filters, self.scratch.marks
        if not moment.is_cautious:
            each = zip(active.by_half_life, _OFFERED, strict=True)
            offered = np.concatenate([one.passing(n, filters, marks)[0] for one, n in each])
        elif active.crowds.is_empty or not len(
            offered := active.crowds.passing(_OFFERED[0], filters, marks)[0]
        ):
            return NOTHING_FOUND

        def fill(rows: Rows, out: Floats) -> None:
            timeline = self.timeline
            trained = self.model.tables.item_likes, self.model.recent.first_clocks
            state = timeline.entries, timeline.items, timeline.half_lives, timeline.now
            _fill(*state, trained, rows, moment.latest, out)

        return Finding(offered, fill)

    def trends(self, filters: Filters, k: int) -> Ranked:
        """Up to k of what many people are liking now. The score is in decayed likes."""
        count, marks = min(k, _MOST_TRENDS), self.scratch.marks
        if filters.allowed is None:
            rows, keys = self._active.trends.passing(count, filters, marks)
        else:  # few of a category's items are among the last liked
            allowed = filters.allowed.rows
            others = allowed[self.timeline.items[allowed, COUNT] > 1]
            rows = distinct(np.concatenate([self._active.rows, others]), marks)
            keys = _trend_keys(self.trend_weights, self.decayed(rows))
            rows, keys = best(rows, keys, count, filters.rules, marks)
        return Ranked(rows, keys + np.float32(_FAINTEST_TREND))


@kernel
def _decayed(
    entries: Entries, items: Items, half_lives: NDArray[np.float64], now: int, rows: Rows
) -> Floats:
    """(6, rows): their likes decayed by each half-life, and then the same without the latest."""
    found = np.zeros((2 * HALF_LIVES, len(rows)), np.float32)
    rates = np.empty(HALF_LIVES, np.float32)
    for n in range(HALF_LIVES):
        rates[n] = 1 / half_lives[n]
    for place, row in enumerate(rows):
        prefetch(items, rows[min(place + 2 * _AHEAD, len(rows) - 1)])
        prefetch(entries, int(items[rows[min(place + _AHEAD, len(rows) - 1)], LATEST]))
        latest = int(items[row, LATEST])
        if latest:
            strength = VIEW_STRENGTH if entries[latest, IS_VIEW] else 1.0
            as_of, clock = items[row, AS_OF], entries[latest, CLOCK]
            for n in range(HALF_LIVES):
                halvings = np.float32(min(as_of - now, 0)) * rates[n]
                if halvings > _GONE:
                    own = strength
                    if clock != as_of:
                        own *= 2.0 ** ((clock - as_of) / half_lives[n])
                    decay = np.exp2(halvings)
                    found[n, place] = items[row, n] * decay
                    found[HALF_LIVES + n, place] = max(items[row, n] - own, 0) * decay
    return found


@leaf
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
    return np.log(np.float32(max(likes, 0) + 1)), np.log(np.float32(max(now - first, 0) + 1))


@kernel
def _fill(
    entries: Entries,
    items: Items,
    half_lives: NDArray[np.float64],
    now: int,
    trained: tuple[Floats, Rows],
    rows: Rows,
    latest: Rows,
    out: Floats,
) -> None:
    """A gap is how far an item is from the user's last ones: some go for hits, and some do not."""
    decayed = _decayed(entries, items, half_lives, now, rows)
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
        out[3, place] = np.log(decayed[HALF_LIVES + 1, place] + np.float32(1))
        out[4, place], out[5, place], out[6, place] = likes, age, np.log(np.float32(quiet + 1))
        if len(latest):
            out[7, place], out[8, place] = abs(likes - usual_likes), abs(age - usual_age)
