"""Who a user is now: `(trained ∪ added) − removed`."""  # noqa: RUF002

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest

import numpy as np

from socialjgcf.arrays import NO_ROWS, Rows
from socialjgcf.live_state.changes import EXISTS, FRIEND, LIKE, ON, SEEN, Record
from socialjgcf.live_state.store import Store
from socialjgcf.model_store.model import Model
from socialjgcf.ranking.overlay import Overlay
from socialjgcf.ranking.scorer import Profile, Scorer

_MOST_GUESTS = 200
_MOST_GUEST_FIELDS = 1_000


@dataclass(slots=True)
class Person:
    """A profile, and the ids in it that the model has no row for."""

    profile: Profile
    other_friends: Sequence[str] = ()
    other_likes: Sequence[str] = ()
    guest_ids: Sequence[str] = ()  # one for each of `profile.guests`


class People:
    """Reads users' live records and resolves them against one model."""

    def __init__(self, model: Model, scorer: Scorer, store: Store | None) -> None:
        self._model, self._scorer, self._store = model, scorer, store
        self.overlay = Overlay(model)

    async def records(self, users: Sequence[str]) -> list[Record]:
        """Also brings the overlay up to the moment of the reading."""
        if self._store is None:
            return [{} for _ in users]
        known = self.overlay.revision
        revision, records = await self._store.read(users)
        if revision < known:  # the store was emptied, or restored from a backup
            overlay = Overlay(self._model)
            overlay.apply(await self._store.shared_since(0))
            self.overlay = overlay
        elif revision > self.overlay.revision:
            overlay = self.overlay
            overlay.apply(await self._store.shared_since(overlay.revision))
        return records

    async def refresh(self) -> Overlay:
        """The catalog edits and erasures, as of now."""
        await self.records(())
        return self.overlay

    def resolve(self, user: str, record: Record) -> Person | None:
        """None for someone who is in neither the model nor the live state."""
        overlay, row = self.overlay, self.overlay.user_row(user)
        if row is not None:
            profile = self._scorer.trained_profile(row)
            if len(self._model.seen.rows):
                profile.seen = self._model.seen[row]
            if overlay.erased and (gone := overlay.erased_rows[profile.friends]).any():
                profile.friends, profile.as_trained = profile.friends[~gone], False
        elif EXISTS in record:
            profile = Profile(NO_ROWS, NO_ROWS)
        else:
            return None
        if not record:
            return Person(profile)
        on: dict[str, list[str]] = {LIKE: [], FRIEND: [], SEEN: []}
        off: dict[str, list[str]] = {LIKE: [], FRIEND: [], SEEN: []}
        for field, value in record.items():
            if (ids := (on if value == ON else off).get(field[0])) is not None:
                ids.append(field[1:])
        item_row = self._model.items.row
        likes, other_likes = _edited(profile.likes, on[LIKE], off[LIKE], item_row)
        friends, other_friends = _edited(profile.friends, on[FRIEND], off[FRIEND], overlay.user_row)
        profile.seen, _ = _edited(profile.seen, on[SEEN], off[SEEN], item_row)
        profile.as_trained &= likes is profile.likes and friends is profile.friends
        profile.likes, profile.friends = likes, friends
        return Person(profile, other_friends, other_likes)

    async def add_guests(self, person: Person) -> None:
        """Look up the friends who joined after training, so that their tastes count too."""
        if not person.other_friends:
            return
        ids = sorted(person.other_friends)[:_MOST_GUESTS]
        guests = {}
        for friend, record in zip(ids, await self.records(ids), strict=True):
            # A guest's friends matter only if they have no likes, and are slow to look up.
            if len(record) > _MOST_GUEST_FIELDS:
                record = dict(nlargest(_MOST_GUEST_FIELDS, record.items()))  # EXISTS sorts last
            guest = self.resolve(friend, {f: v for f, v in record.items() if f[0] != FRIEND})
            if guest and not len(guest.profile.likes):
                guest = self.resolve(friend, record)
            if guest and self._scorer.source(guest.profile) != "popular":
                guests[friend] = guest.profile
        if guests:
            person.guest_ids, person.profile.guests = list(guests), tuple(guests.values())
            person.profile.as_trained = False


def _edited(
    trained: Rows, added: list[str], removed: list[str], row_of: Callable[[str], int | None]
) -> tuple[Rows, list[str]]:
    """The rows after the edits (`trained` itself if they are the same), and the unknown ids."""
    if not (added or removed):
        return trained, []
    found = [*map(row_of, added)]
    before = set(trained.tolist())
    after = before.union([row for row in found if row is not None]).difference(map(row_of, removed))
    unknown = [text for text, row in zip(added, found, strict=True) if row is None]
    return (trained if after == before else np.array(sorted(after), np.int32)), unknown
