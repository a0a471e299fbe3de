"""Reads people from the live state, with the overlay brought up to the same moment."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from heapq import nsmallest
from operator import attrgetter
from typing import Any

from common.events import Kind
from live_state.events import Event, Key, Range
from live_state.store import PIECE, Store
from ranking.people import OWN_KINDS, Edits, People, Person
from ranking.profile import Profile
from ranking.recent_people import Known, RecentPeople

_MOST_NEW_FOLLOWS = 200
_USERS_AT_ONCE = 200
_FEWEST_EVENTS_EACH, _MOST_EVENTS_EACH = 5, 200
_sequence_of = attrgetter("sequence")

# Calls a function with these arguments, off the event loop if it has many ids to go through.
Runner = Callable[..., Awaitable[Any]]


def _events_each(users: int) -> int:
    return min(max(PIECE // max(users, 1), _FEWEST_EVENTS_EACH), _MOST_EVENTS_EACH)


class Reader:
    """No read here is unbounded but that of a user's own record, and that comes in pieces."""

    def __init__(self, people: People, store: Store | None) -> None:
        self._people, self._overlay, self._store = people, people.overlay, store
        self._recent = RecentPeople()
        self._last_existing: tuple[Sequence[str], tuple[int, int], list[str]] = (), (0, 0), []

    async def refresh(self) -> None:
        await self._read([])

    async def _read(self, ranges: Sequence[Range]) -> tuple[int, list[list[Event]]]:
        """The store's sequence, and the events in each range up to that."""
        if self._store is None:
            return 0, [[] for _ in ranges]
        head, found = await self._store.read(ranges)
        if self._overlay.is_behind(head):
            await self._overlay.catch_up(self._store, head)
        return head.sequence, found

    async def person(self, user: str, run: Runner) -> Person | None:
        """`People.resolve` for the user's record as it is now."""
        overlay, people, erasures = self._overlay, self._people, self._overlay.erasures
        self._recent.forget_before(erasures)
        known = self._recent.get(user)
        asked = Range(
            user, OWN_KINDS, known.sequence if known else people.events_after(user), PIECE
        )
        sequence, (events,) = await self._read([asked])
        size = overlay.catalog.size
        if known and overlay.erasures != erasures:
            return await self.person(user, run)
        if not (events or known):
            return people.resolve(user, ())
        is_same = known and (size == known.catalog_size or not known.person.names_unknown_items)
        if known and is_same and not events:
            known.sequence = sequence
            return people.without_own_items(known.person)
        edits, latest = await self._edits(asked, events, known)
        ids = sum(map(len, edits.values()))
        person: Person | None = await run(ids, people.recorded, user, edits)
        # The overlay would not notice if the store lost events from after those that it has read.
        if person and latest <= overlay.read_to:
            self._recent.put(user, Known(person, sequence, erasures, size))
        return person and people.without_own_items(person)

    async def _edits(
        self, asked: Range, events: list[Event], known: Known | None
    ) -> tuple[Edits, int]:
        """The known edits with those of a range over them, and the last sequence in that."""
        people, row = self._people, self._overlay.user_row(asked.user)
        earlier = known.person.edits if known else people.edits(row, ())
        edits = {kind: values.copy() for kind, values in earlier.items()}
        people.add_events(edits, row, events)
        latest = max(map(_sequence_of, events), default=0)
        if self._store and len(events) == asked.limit:
            async for piece in self._store.rest(asked, events):
                people.add_events(edits, row, piece)
                latest = max(latest, piece[-1].sequence if piece else 0)
        return edits, latest

    async def each_record(self, users: Sequence[str]) -> AsyncIterator[tuple[str, list[Event]]]:
        """Each user's own events that the model has not learned."""
        for start in range(0, len(users), _USERS_AT_ONCE):
            some, after = users[start : start + _USERS_AT_ONCE], self._people.events_after
            ranges = [Range(user, OWN_KINDS, after(user), PIECE // 20) for user in some]
            for asked, events in zip(ranges, (await self._read(ranges))[1], strict=True):
                yield asked.user, await self._store.whole(asked, events) if self._store else events

    async def latest(self, users: Sequence[str], kind: Kind) -> list[list[Event]]:
        """Each user's latest few events of one kind: fewer each, the more users there are."""
        limit, after = _events_each(len(users)), self._people.events_after
        ranges = [Range(user, kind, after(user), limit, True) for user in users]
        return (await self._read(ranges))[1]

    async def look_up(self, keys: Sequence[Key]) -> list[Event | None]:
        if self._store is None:
            return [None] * len(keys)
        found: list[Event | None] = []
        for start in range(0, len(keys), PIECE):
            found += await self._store.look_up(keys[start : start + PIECE])
            await asyncio.sleep(0)  # other requests get their turn
        return found

    async def with_new_follows(self, profile: Profile) -> Profile:
        """Those followed who joined after training count by their likes, views or own follows."""
        if not (users := self._existing(profile.other_follows)):
            return profile
        timeline, others = self._overlay.timeline, []
        slots = timeline.slots(users)
        lacking, likes = timeline.likes_of(slots, _events_each(len(users)))
        # The timeline has only everyone's latest likes, and no follows.
        waiting = [users[place] for place in lacking.tolist()]
        for kind in (Kind.LIKE, Kind.CONTACT, Kind.FOLLOW) if waiting else ():
            asked, waiting = waiting, []
            found = await self.latest(asked, kind) if asked else []
            for user, events in zip(asked, found, strict=True):
                other = self._people.resolve(user, events) if events else None
                if other and self._people.has_taste(other.profile):
                    others.append(other.profile)
                else:
                    waiting.append(user)
        return profile.following(users, slots, self._people.new_follows(likes, others))

    def _existing(self, users: Sequence[str]) -> list[str]:
        """The first few that have signed up. The answer for a huge address book is kept."""
        members = self._overlay.members
        if len(users) <= _MOST_NEW_FOLLOWS:
            return sorted(filter(members.__contains__, users))
        as_of = len(members), self._overlay.erasures
        last_users, last_as_of, found = self._last_existing
        if last_users is not users or last_as_of != as_of:
            found = nsmallest(_MOST_NEW_FOLLOWS, filter(members.__contains__, users))
            self._last_existing = users, as_of, found
        return found
