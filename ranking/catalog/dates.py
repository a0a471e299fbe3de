"""Items' dates: when each was published or, failing that, first listed, or first liked."""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import cached_property
from threading import Lock

import numpy as np

from common.arrays import NO_ROWS, Mask, Rows, Times
from common.events import NO_TIME
from live_state.store import now
from model_store.model import Model
from ranking.catalog.ids import ItemIds
from ranking.filters import Filters
from ranking.haste import before_reading
from ranking.timeline import EARLIEST, TIME, Timeline


class Dates:
    def __init__(self, model: Model, ids: ItemIds, timeline: Timeline) -> None:
        self._model, self._ids, self._timeline = model, ids, timeline
        self.now = now  # a replay has a clock of its own
        self._edits: Times = np.zeros(ids.room, np.int64)  # less NO_TIME, so that 0 means none
        self._is_published: Mask = np.zeros(ids.room, np.bool_)
        self._any_edits, self._sorting = False, Lock()
        self._unsorted: list[Rows] = []  # edited since `_sorted` was made
        self._sorted: tuple[Rows, Times] = NO_ROWS, np.empty(0, np.int64)  # and minus their dates

    def __bool__(self) -> bool:
        """Whether the catalog dates any item."""
        return self._any_edits or len(self._model.newest_listed) > 0

    def publish(self, rows: Rows, times: Times) -> None:
        self._is_published[rows] = True
        self._edit(rows, times)

    def first_listed(self, rows: Rows, times: Times) -> None:
        is_undated = (rows >= self._ids.trained) & ~self._is_published[rows]
        self._edit(rows[is_undated], times[is_undated])

    def _edit(self, rows: Rows, times: Times) -> None:
        self._edits[rows], self._any_edits = times - NO_TIME, True
        self._unsorted.append(rows)

    def published(self, row: int) -> str | None:
        """In RFC 3339."""
        time = int(self._model.published[row]) if row < self._ids.trained else NO_TIME
        time = int(self._edits[row]) + NO_TIME if self._is_published[row] else time
        if time == NO_TIME:
            return None
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=time)
        return moment.isoformat(timespec="milliseconds" if time % 1_000 else "seconds") + "Z"

    def stored(self, rows: Rows) -> Times:
        """By the model and the edits, without live likes. NO_TIME where they give none."""
        edits = self._edits[rows]
        return np.where(
            edits, edits + NO_TIME, self._ids.trained_or(NO_TIME, self._model.dates, rows)
        )

    def of(self, rows: Rows) -> Times:
        dates, first = self.stored(rows), self._timeline.items[rows, EARLIEST].astype(np.int64)
        # An old item's first like with a time is not its first.
        is_new = self._ids.trained_or(0, self._model.tables.item_likes, rows) == 0
        return np.where(
            is_new & (dates == NO_TIME) & (first > 0), self._timeline.stamps[first, TIME], dates
        )

    def newest_first(self, rows: Rows) -> Rows:
        rows = self._ids.in_fixed_order(np.sort(rows))
        return rows[np.argsort(-self.of(rows), kind="stable")]

    def _edited_by_date(self) -> tuple[Rows, Times]:
        """Only the edits that are as new as those since the last call need sorting again."""
        if count := len(self._unsorted):
            changed, (rows, ages) = np.unique(np.concatenate(self._unsorted[:count])), self._sorted
            stays = ~np.isin(rows, changed, kind="table")
            rows, ages = rows[stays], ages[stays]
            older = ages.searchsorted(-self.stored(changed).min(initial=-NO_TIME), "right")
            newer = self.newest_first(np.concatenate([changed, rows[:older]]))
            self._sorted = (
                np.concatenate([newer, rows[older:]]),
                np.concatenate([-self.stored(newer), ages[older:]]),
            )
            del self._unsorted[:count]
        return self._sorted

    def _trained_between(self, newest: Rows, since: int, until: int, count: int) -> Rows:
        dates = self._model.dates.data
        start, stop = (
            bisect_left(newest.data, -t, key=lambda row: -dates[row]) for t in (until, since)
        )
        return newest[start : min(stop, start + count)]

    def newest_listed(self, count: int, since: int = NO_TIME) -> Rows:
        """The newest items by the catalog's dates, from after a time until now."""
        if not self:
            return NO_ROWS
        with self._sorting:  # long lists are ranked on another thread
            until, (edited, ages) = self.now(), self._edited_by_date()
        trained = self._trained_between(self._model.newest_listed, since, until, count)
        start, stop = ages.searchsorted([-until, -since])
        edited = edited[start : min(stop, start + count)]
        if not (len(trained) and self._any_edits):
            return trained if len(trained) else edited
        rows = np.concatenate([edited, trained[self._edits[trained] == 0]])
        return rows[np.argsort(-self.stored(rows), kind="stable")[:count]]

    @cached_property
    def _undated(self) -> Rows:
        """The model's items that a first like would date."""
        is_undated = (self._model.tables.item_likes == 0) & (self._model.dates == NO_TIME)
        return np.flatnonzero(is_undated).astype(np.int32)

    def _may_be_latest(self, k: int, filters: Filters, until: int) -> Rows:
        """Enough of the newest by the model and by the edits, and all that likes may have dated."""
        trained, size = self._ids.trained, self._ids.size
        before_reading(len(self._undated) + size - trained)
        if self._unsorted:
            before_reading(len(self._sorted[0]) + sum(map(len, self._unsorted)))
        with self._sorting:
            edited, ages = self._edited_by_date()

        def first_few(rows: Rows, are_edited: bool) -> Rows:
            count = k + len(filters.excluded)
            while count < len(rows):
                before_reading(count)
                some = rows[:count]
                is_in_place = (self._edits[some] != 0) == are_edited
                if np.count_nonzero(is_in_place & filters.admit(some)) >= k:
                    break
                count *= 4
            return rows[:count]

        sources = (
            first_few(self._trained_between(self._model.newest, NO_TIME, until, trained), False),
            first_few(edited[ages.searchsorted(-until) :], True),
            self._undated,
            np.arange(trained, size, dtype=np.int32),
        )
        rows = np.sort(np.concatenate(sources))
        return rows[np.diff(rows, prepend=-1) > 0]

    def latest(self, k: int, filters: Filters) -> Rows:
        """The newest items that pass the filters, of those with a date that has come."""
        until = self.now()
        allowed = filters.allowed
        rows = self._may_be_latest(k, filters, until) if allowed is None else allowed.rows
        before_reading(len(rows))
        rows = rows[filters.admit(rows)]
        dates = self.of(rows)
        dates[dates > until] = NO_TIME
        lowest = np.partition(dates, -k)[-k] if len(rows) > k else NO_TIME
        return self.newest_first(rows[dates >= max(lowest, NO_TIME + 1)])[:k]
