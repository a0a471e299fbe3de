"""Who a user is now: `(trained ∪ added) − removed`."""  # noqa: RUF002

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest

import numpy as np

from common.arrays import NO_ROWS, Rows
from live_state.changes import EXISTS, FRIEND, LIKE, ON, SEEN, Record
from live_state.store import Store
from model_store.model import Model
from ranking.overlay import Overlay
from ranking.profile import Profile
from ranking.scorer import Scorer

_RECORDS_AT_ONCE = 1_000  # in one round trip, so that no read holds the store for long
_MOST_NEW_FRIENDS = 200
_MOST_FIELDS_OF_A_FRIEND = 1_000


@dataclass(slots=True)
class Person:
    """A profile, and the ids in it that the model has no row for."""

    profile: Profile
    other_follows: Sequence[str] = ()
    other_likes: Sequence[str] = ()
    new_follow_ids: Sequence[str] = ()  # one for each of `profile.new_friends`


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

    async def each_record(self, users: Sequence[str]) -> AsyncIterator[tuple[str, Record]]:
        """`records` for any number of users."""
        for start in range(0, len(users), _RECORDS_AT_ONCE):
            some = users[start : start + _RECORDS_AT_ONCE]
            for pair in zip(some, await self.records(some), strict=True):
                yield pair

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
            if overlay.erased and (gone := overlay.erased_rows[profile.follows]).any():
                profile.follows, profile.as_trained = profile.follows[~gone], False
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
        follows, other_follows = _edited(profile.follows, on[FRIEND], off[FRIEND], overlay.user_row)
        profile.seen, _ = _edited(profile.seen, on[SEEN], off[SEEN], item_row)
        profile.as_trained &= likes is profile.likes and follows is profile.follows
        if len(profile.strengths):
            before = dict(zip(profile.likes.tolist(), profile.strengths.tolist(), strict=True))
            before |= dict.fromkeys(self._model.items.known_rows(on[LIKE]).tolist(), 1)
            profile.strengths = np.array([before[row] for row in likes.tolist()], np.float32)
        profile.likes, profile.follows = likes, follows
        return Person(profile, other_follows, other_likes)

    async def add_new_follows(self, person: Person) -> None:
        """Look up the friends who joined after training, so that their tastes count too."""
        if not person.other_follows:
            return
        ids = sorted(person.other_follows)[:_MOST_NEW_FRIENDS]
        found = {}
        for other, record in zip(ids, await self.records(ids), strict=True):
            # Their own friends matter only if they have no likes, and are slow to look up.
            if len(record) > _MOST_FIELDS_OF_A_FRIEND:
                record = dict(
                    nlargest(_MOST_FIELDS_OF_A_FRIEND, record.items())
                )  # EXISTS sorts last
            resolved = self.resolve(other, {f: v for f, v in record.items() if f[0] != FRIEND})
            if resolved and not len(resolved.profile.likes):
                resolved = self.resolve(other, record)
            if resolved and self._scorer.source(resolved.profile) != "popular":
                found[other] = resolved.profile
        if found:
            person.new_follow_ids, person.profile.new_follows = list(found), tuple(found.values())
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
