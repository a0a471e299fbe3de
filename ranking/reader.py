"""Reads people from the live state, with the overlay brought up to the same moment."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from heapq import nsmallest

from common.events import Kind
from live_state.events import Event, Key, Range
from live_state.store import PIECE, Store
from ranking.people import OWN_KINDS, People, Person

_MOST_NEW_FOLLOWS = 200
_USERS_AT_ONCE = 200
_FEWEST_EVENTS_EACH, _MOST_EVENTS_EACH = 5, 200


class Reader:
    """No read here is unbounded but that of a user's own record, and that comes in pieces."""

    def __init__(self, people: People, store: Store | None) -> None:
        self._people, self._overlay, self._store = people, people.overlay, store

    async def refresh(self) -> None:
        await self._read([])

    async def _read(self, ranges: Sequence[Range]) -> list[list[Event]]:
        if self._store is None:
            return [[] for _ in ranges]
        head, found = await self._store.read(ranges)
        if self._overlay.is_behind(head):
            await self._overlay.catch_up(self._store, head)
        return found

    async def record(self, user: str) -> list[Event]:
        """The user's own events that the model has not learned."""
        asked = Range(user, OWN_KINDS, self._people.events_after(user), PIECE)
        (events,) = await self._read([asked])
        return await self._store.whole(asked, events) if self._store and events else events

    async def each_record(self, users: Sequence[str]) -> AsyncIterator[tuple[str, list[Event]]]:
        """`record` for any number of users."""
        for start in range(0, len(users), _USERS_AT_ONCE):
            some, after = users[start : start + _USERS_AT_ONCE], self._people.events_after
            ranges = [Range(user, OWN_KINDS, after(user), PIECE // 20) for user in some]
            for asked, events in zip(ranges, await self._read(ranges), strict=True):
                yield asked.user, await self._store.whole(asked, events) if self._store else events

    async def latest(self, users: Sequence[str], kind: Kind) -> list[list[Event]]:
        """Each user's latest few events of one kind: fewer each, the more users there are."""
        limit = min(max(PIECE // max(len(users), 1), _FEWEST_EVENTS_EACH), _MOST_EVENTS_EACH)
        after = self._people.events_after
        return await self._read([Range(user, kind, after(user), limit, True) for user in users])

    async def look_up(self, keys: Sequence[Key]) -> list[Event | None]:
        if self._store is None:
            return [None] * len(keys)
        found: list[Event | None] = []
        for start in range(0, len(keys), PIECE):
            found += await self._store.look_up(keys[start : start + PIECE])
            await asyncio.sleep(0)  # other requests get their turn
        return found

    async def add_new_follows(self, person: Person) -> None:
        """Those followed who joined after training count by their likes, views or own follows."""
        profile, found = person.profile, []
        members = self._overlay.members.intersection(profile.other_follows)
        waiting = profile.new_follow_ids = nsmallest(_MOST_NEW_FOLLOWS, members)
        for kind in (Kind.LIKE, Kind.CONTACT, Kind.FOLLOW):
            asked, waiting = waiting, []
            for user, events in zip(
                asked, await self.latest(asked, kind) if asked else (), strict=True
            ):
                other = self._people.resolve(user, events) if events else None
                if other and self._people.has_taste(other.profile):
                    found.append(other.profile)
                else:
                    waiting.append(user)
        if found:
            profile.new_follows, profile.as_trained = tuple(found), False
