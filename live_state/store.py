"""The interface that SQLite and Redis share."""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Sequence
from itertools import islice
from typing import Self

from common.errors import InputError, StateLostError, StateUnavailableError
from live_state.batching import Batcher
from live_state.events import (
    FORMAT_VERSION,
    Change,
    Cursor,
    Event,
    Head,
    Identity,
    Key,
    News,
    Range,
    Receipt,
)
from live_state.migration import OldField, migrated_events

PIECE = 1_000  # events in one read, so that none holds the store or the event loop for long
_LATER_PIECE = PIECE // 3  # of a long range, since other requests each wait for several of these


def now() -> int:
    return time.time_ns() // 1_000_000


class Store(ABC):
    """Use it with `async with`, or call `open`. Any call may raise `StateUnavailableError`."""

    def __init__(self, location: str) -> None:
        self.location = location  # safe to print: it holds no password
        # The state that this must be. If None, opening takes any, or starts one.
        self.expected: Identity | None = None
        self._highest_sequence = 0
        self._writes, self._reads = Batcher(self._commit_together), Batcher(self._read_together)

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def open(self, create: bool = True) -> Head | None:
        """Connect, and migrate an older format. Returns None if there is no state here."""
        try:
            found = await self._connect(create and self.expected is None)
            if found > FORMAT_VERSION:
                raise InputError(
                    f"the state in {self.location} has format version {found}, and this release "
                    f"reads up to {FORMAT_VERSION}: upgrade socialjgcf"
                )
            is_new = found == 0 and create and self.expected is None
            if found == 1 or is_new:
                await self._begin(new_head("migration" if found else ""))
            if (head := await self.head()) and head.loading.startswith("migration"):
                await self._migrate(head)
            head = await self.head()
        except BaseException:
            await self.aclose()
            raise
        if head and not head.loading:
            self.expected = self.expected or head.identity
        return head

    async def _migrate(self, head: Head) -> None:
        """Safe to kill, and to run beside another.

        Loading an event twice does no harm, and the old fields go only once all are loaded.
        """
        async for fields in self._old_fields():
            await self.load(migrated_events(fields, head.since))
        await self.finish_loading()

    async def check_durable(self) -> None:  # noqa: B027
        """Raise `InputError` if the store is set up in a way that can lose writes."""

    def verified(self, head: Head | None) -> Head:
        """The head, if it is that of the expected state."""
        if head and head.loading:
            raise StateUnavailableError(f"the {head.loading} into {self.location} has not finished")
        if head is None or (self.expected and head[:3] != self.expected):
            if head is None or not (self.expected and head.identity.stands_for(self.expected)):
                raise StateLostError(self.location, is_empty=head is None or not head.sequence)
            self.expected = head.identity
        self._highest_sequence = max(self._highest_sequence, head.sequence)
        return head

    async def write(self, change: Change) -> Receipt:
        """Returns once the change is durable."""
        return await self._writes.submit(change)

    async def _commit_together(self, changes: list[Change]) -> list[Receipt]:
        while True:
            receipts = await self._commit(changes, self.expected, self._highest_sequence)
            if receipts is not None:
                return receipts
            head = self.verified(await self.head())  # raises, unless the new state may be used
            self.expected = head.identity

    def read(self, ranges: Sequence[Range]) -> Awaitable[tuple[Head, list[list[Event]]]]:
        """The events in each range, as of one head. Calls made together share a round trip."""
        return self._reads.submit(ranges)

    async def _read_together(
        self, calls: list[Sequence[Range]]
    ) -> list[tuple[Head, list[list[Event]]]]:
        found_head, found = await self._read([one for ranges in calls for one in ranges])
        head = self.verified(found_head)
        remaining = iter([[*map(Event._make, rows)] if rows else [] for rows in found])
        return [(head, list(islice(remaining, len(ranges)))) for ranges in calls]

    async def whole(self, asked: Range, events: list[Event]) -> list[Event]:
        """All of a range whose first piece is `events`."""
        return events + [event async for piece in self.rest(asked, events) for event in piece]

    async def rest(self, asked: Range, events: list[Event]) -> AsyncIterator[list[Event]]:
        """The pieces of a range after its first, `events`. Other requests get a turn between."""
        if len(events) < asked.limit:
            return
        last = events[-1]
        for kind in asked.kinds[asked.kinds.index(last.kind) :]:
            while True:
                after = last.sequence if last.kind == kind else asked.after
                _, (piece,) = await self.read([Range(asked.user, kind, after, _LATER_PIECE)])
                yield piece
                if len(piece) < _LATER_PIECE:
                    break
                last = piece[-1]

    @abstractmethod
    async def head(self) -> Head | None:
        """Not verified. None if there is no state here."""

    @abstractmethod
    async def _read(self, ranges: Sequence[Range]) -> tuple[Head | None, list[list[Event]]]:
        """The events are plain lists."""

    @abstractmethod
    async def look_up(self, keys: Sequence[Key]) -> list[Event | None]: ...

    @abstractmethod
    async def news(self, cursor: Cursor, limit: int) -> News:
        """Up to `limit` shared events after the cursor, and as much activity, in their order."""

    @abstractmethod
    def all_events(self) -> AsyncIterator[list[Event]]:
        """Every event as a plain list, in pieces. One written meanwhile may be missed."""

    @abstractmethod
    async def delete(self, events: Sequence[Event]) -> None:
        """Delete these events, but none that has replaced them."""

    @abstractmethod
    async def load(self, events: Sequence[Event]) -> None:
        """While loading, add the events whose keys are new. One without a sequence gets one."""

    @abstractmethod
    async def finish_loading(self) -> None:
        """Open the state for use, and drop any fields of format 1."""

    @abstractmethod
    async def replace_head(self, head: Head, sequence: int) -> bool:
        """Set the head if the store has got to exactly `sequence`, which is 0 if it is empty."""

    @abstractmethod
    async def aclose(self) -> None: ...

    @abstractmethod
    async def _connect(self, create: bool) -> int:
        """Returns the format version, or 0 if there is no state here."""

    @abstractmethod
    async def _begin(self, head: Head) -> None:
        """Set up today's format, unless another process just has."""

    @abstractmethod
    def _old_fields(self) -> AsyncIterator[list[OldField]]: ...

    @abstractmethod
    async def _commit(
        self, changes: list[Change], expected: Identity | None, above: int
    ) -> list[Receipt] | None:
        """Apply the changes in one transaction, with sequences `above` a number.

        Does nothing and returns None if the store holds any other state, or is loading.
        """


def new_head(loading: str = "", replaces: str = "") -> Head:
    return Head(secrets.token_hex(8), now(), replaces, loading)
