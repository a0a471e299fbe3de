"""One worker's copy of what everyone has written since a model was trained."""

import asyncio
from collections.abc import Sequence
from itertools import compress
from operator import add

import numpy as np

from common.arrays import Rows
from common.events import Kind, Value, write_stands
from live_state.events import ACTIVITY_WINDOW, Cursor, Event, Head, News
from live_state.store import PIECE, Store
from model_store.manifest import Learned
from model_store.model import Model
from ranking.catalog import Catalog
from ranking.timeline import LIKE, NOTHING, UNDO_LIKE, UNDO_VIEW, VIEW, Timeline

_NO_ACTIVITY = 2**52  # a position after any
_ACTIONS = {
    Kind.LIKE + Value.ON: LIKE,
    Kind.LIKE + Value.OFF: UNDO_LIKE,
    Kind.CONTACT + Value.VIEW: VIEW,
}


class Overlay:
    def __init__(self, model: Model, learned: Learned, head: Head | None) -> None:
        """`head` is that of the store to be followed, if there is one."""
        self._model = model
        # A model that learned from some other state has learned nothing of this one.
        self.learned = (
            learned
            if head and learned.state == head.name
            else Learned(latest_time=learned.latest_time)
        )
        self.identity = head.identity if head else None
        self.timeline = Timeline(model)
        self.catalog = Catalog(model, self.timeline)
        # A store that has gone back may be behind the model.
        self._first_tick = min(self.learned.tick, head.tick) if head else 0
        self.members: dict[str, None] = {}  # users whom the model lacks, in the order of joining
        self.erased: dict[str, int] = {}  # since training, and when; they may have signed up again
        self.erasures = 0  # rises with each, since one also deletes links from others' records
        self.is_stale = False  # the store has lost events that this holds, so it must be replaced
        self.erased_rows = self.timeline.erased_rows
        self._cursor = Cursor(0, self.learned.sequence, _NO_ACTIVITY)
        self._shared_sequence = -1  # the head's, when all was read
        self.read_to = -1  # and its sequence
        self._reading = asyncio.Lock()

    def user_row(self, user: str) -> int | None:
        """An erased id may sign up again, but nothing that an older model holds on it counts."""
        return None if user in self.erased else self._model.users.row(user)

    def user_rows(self, users: Sequence[str]) -> Rows:
        """`user_row` for each, with -1 for None."""
        rows = self._model.users.rows_of(users)
        if self.erased:
            rows[self.erased_rows[rows]] = -1
        return rows

    def exists(self, user: str) -> bool:
        return user in self.members or self.user_row(user) is not None

    def is_behind(self, head: Head) -> bool:
        return (
            head.shared_sequence != self._shared_sequence or head.position != self.timeline.position
        )

    async def catch_up(self, store: Store, head: Head | None = None, piece: int = PIECE) -> None:
        """Read on, a piece at a time, as far as `head` or else to the end."""
        async with self._reading:
            if head and head.sequence <= self.read_to:
                return  # another request has just read these
            if self._cursor.position == _NO_ACTIVITY:
                self._cursor = self._cursor._replace(position=await self._last_learned(store))
            news = await store.news(self._cursor, piece)
            while max(len(news.shared), len(news.activity)) == piece:
                # The store finds the next piece while this one is applied.
                cursor = self._cursor_after(news, piece)
                following = asyncio.create_task(store.news(cursor, piece))
                await asyncio.sleep(0)  # it starts, and other requests get their turn
                self._apply(news, cursor)
                news = await following
            self._apply(news, self._cursor_after(news, piece))
            self._shared_sequence, self.read_to = news.head.shared_sequence, news.head.sequence

    def _cursor_after(self, news: News, piece: int) -> Cursor:
        shared = news.shared[-1][1] if news.shared else self._cursor.shared_sequence
        position = news.head.position if len(news.activity) < piece else news.activity[-1][6]
        return Cursor(news.head.sequence, shared, position)

    async def _last_learned(self, store: Store) -> int:
        """The position that the model has learned up to, or where the window begins if later."""
        high = (await store.read([]))[0].position
        low = max(high - ACTIVITY_WINDOW, 0)
        while low < high:
            middle = (low + high) // 2
            after = (await store.news(Cursor(0, 2**52, middle), 1)).activity
            is_learned = after and after[0][1] <= self.learned.sequence
            low, high = (middle + 1, high) if is_learned else (low, middle)
        return low

    def _apply(self, news: News, cursor: Cursor) -> None:
        self.is_stale |= news.rewound or news.head.identity != self.identity
        by_kind: dict[str, list[Event]] = {}
        for event in news.shared:
            by_kind.setdefault(event[0], []).append(event)
        # Erasures first: an erasure deletes its MEMBER event, so any here came after it.
        for kind in sorted(by_kind, key=lambda kind: kind != Kind.ERASED):
            _, sequences, _, targets, values, times, *_ = zip(*by_kind[kind], strict=True)
            if kind == Kind.ERASED:
                self._erase(targets, times, sequences)
            elif kind == Kind.MEMBER:
                new = compress(targets, (self.user_rows(targets) < 0).tolist())
                self.members.update(dict.fromkeys(new))
            else:
                self.catalog.edit(kind, self.catalog.rows_or_new(targets), values, times)
        self.apply_activity(news.activity, cursor.position, news.head.tick)
        self._cursor = cursor

    def apply_activity(self, events: Sequence[Event], position: int, tick: int) -> None:
        """`position` and `tick` are how far the activity goes with these events."""
        timeline, first_tick, latest_time = (
            self.timeline,
            self._first_tick,
            self.learned.latest_time,
        )
        if events:
            kinds, sequences, users, items, values, times, places, ticks = zip(*events, strict=True)
            actions = [_ACTIONS.get(what, UNDO_VIEW) for what in map(add, kinds, values)]
            numbers = np.array([actions, places, ticks, times, sequences]).T.copy()
            numbers[:, 2] -= first_tick
            for n in np.flatnonzero(numbers[:, 3] <= latest_time).tolist():
                if not self._stands(kinds[n], users[n], items[n], times[n]):
                    numbers[n, 0] = NOTHING
            timeline.add(users, self.catalog.rows_or_new(items), numbers)
        timeline.advance(position, max(tick - first_tick, 0))
        self.catalog.follow_likes()

    def _stands(self, kind: str, user: str, item: str, time: int) -> bool:
        row = self.user_row(user)
        known = None if row is None else self._model.pair_times.find(row, kind, item)
        return known is None or bool(write_stands(time, known[1]))

    def _erase(self, users: Sequence[str], times: Sequence[int], sequences: Sequence[int]) -> None:
        self.erased.update(zip(users, times, strict=True))
        self.erasures += len(users)
        for user, sequence in zip(users, sequences, strict=True):
            self.timeline.erase(user, sequence)
            self.members.pop(user, None)
        rows = self._model.users.rows_of(users)
        self.erased_rows[rows[rows >= 0]] = True
