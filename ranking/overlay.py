"""One worker's copy of what everyone has written since a model was trained."""

import asyncio
from collections.abc import Sequence

import numpy as np

from common.events import Kind, Value
from live_state.events import Cursor, Event, Head, News
from live_state.store import PIECE, Store
from model_store.manifest import Learned
from model_store.storage import Version
from ranking.catalog import Catalog

_NO_ACTIVITY = 2**52  # a position after any


class Overlay:
    def __init__(self, version: Version, head: Head | None) -> None:
        """`head` is that of the store to be followed, if there is one."""
        self._model, learned = version.model, version.manifest.learned
        # A model that learned from some other state has learned nothing of this one.
        self.learned = (
            learned
            if head and learned.state == head.name
            else Learned(latest_time=learned.latest_time)
        )
        self.identity = head.identity if head else None
        self.catalog = Catalog(version.model)
        self.members: set[str] = set()  # users whom the model lacks
        self.erased: dict[
            str, int
        ] = {}  # since training: the event's sequence, or 0 if they are back
        self.is_stale = False  # the store has lost events that this holds, so it must be replaced
        self.erased_rows = np.zeros(len(version.model.users), np.bool_)
        self._cursor = Cursor(0, self.learned.sequence, _NO_ACTIVITY)
        self._shared_sequence = -1  # the head's, when all was read
        self._reading = asyncio.Lock()

    def user_row(self, user: str) -> int | None:
        """An erased id may sign up again, but nothing that an older model holds on it counts."""
        return None if user in self.erased else self._model.users.row(user)

    def exists(self, user: str) -> bool:
        return user in self.members or self.user_row(user) is not None

    def is_behind(self, head: Head) -> bool:
        return head.shared_sequence != self._shared_sequence

    async def catch_up(self, store: Store, head: Head | None = None, piece: int = PIECE) -> None:
        """Read on, a piece at a time, as far as `head` or else to the end."""
        async with self._reading:
            if head and head.sequence <= self._cursor.sequence and not self.is_behind(head):
                return  # another request has just read these
            while True:
                news = await store.news(self._cursor, piece)
                self.is_stale |= news.rewound or news.head.identity != self.identity
                self._apply(news)
                if len(news.shared) < piece:
                    self._shared_sequence = news.head.shared_sequence
                    return
                await asyncio.sleep(0)  # other requests get their turn

    def _apply(self, news: News) -> None:
        by_kind: dict[str, list[Event]] = {}
        for event in news.shared:
            by_kind.setdefault(event[0], []).append(event)
        # Erasures first: an erasure deletes its MEMBER event, so any here came after it.
        for kind in sorted(by_kind, key=lambda kind: kind != Kind.ERASED):
            _, sequences, _, targets, values, times, *_ = zip(*by_kind[kind], strict=True)
            if kind == Kind.ERASED:
                self._erase(targets, values, sequences)
            elif kind == Kind.MEMBER:
                rows = self._model.users.rows_of(targets).tolist()
                new = (
                    user
                    for user, row in zip(targets, rows, strict=True)
                    if row < 0 or user in self.erased
                )
                self.members.update(new)
            else:
                self.catalog.edit(kind, targets, values, times)
        shared = news.shared[-1][1] if news.shared else self._cursor.shared_sequence
        self._cursor = Cursor(news.head.sequence, shared, self._cursor.position)

    def _erase(self, users: Sequence[str], values: Sequence[str], sequences: Sequence[int]) -> None:
        for user, value, sequence in zip(users, values, sequences, strict=True):
            self.erased[user] = sequence if value == Value.ON else 0
        self.members.difference_update(users)
        rows = self._model.users.rows_of(users)
        self.erased_rows[rows[rows >= 0]] = True
