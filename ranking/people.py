"""Who a user is now: what the model holds on them, and their later events over that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Offsets, Rows
from common.events import VIEW_STRENGTH, Kind, Value, write_stands
from live_state.events import Event
from model_store.model import Model
from model_store.vocabulary import fingerprint
from ranking.overlay import Overlay
from ranking.profile import NewFollows, Profile
from ranking.scorer import Scorer
from ranking.terms.vectors import new_follows

# A user's followers can be millions, and do not matter to their list.
OWN_KINDS = "".join(sorted((Kind.LIKE, Kind.CONTACT, Kind.FOLLOW, Kind.BLOCK, Kind.BLOCKED_BY)))
_MOST_OWN_ITEMS = 100_000  # by one author
_JUST_LIKED = 10  # of a request's items, the last are taken as the user's latest likes
_ON = Value.ON.value

Edits = dict[str, dict[str, str]]  # by kind and then target, the value that stands


@dataclass(slots=True)
class Person:
    """A profile, and the edits that it was made with. Requests may share one, so copy to change."""

    profile: Profile
    edits: Edits = field(default_factory=dict)
    names_unknown_items: bool = False  # which the catalog may give a row later


def targets_with(edits: Edits, kind: Kind, *values: Value) -> list[str]:
    return [target for target, value in edits.get(kind, {}).items() if value in values]


class People:
    def __init__(self, model: Model, scorer: Scorer, overlay: Overlay) -> None:
        self._model, self._scorer, self.overlay = model, scorer, overlay
        self._has_waiting_links = len(model.waiting_links) > 0

    def trained_profile(self, row: int) -> Profile:
        return self._scorer.trained_profile(row)

    def has_taste(self, profile: Profile) -> bool:
        return self._scorer.source(profile) != "popular"

    def new_follows(
        self, likes: tuple[Offsets, Rows, Floats], others: Sequence[Profile]
    ) -> NewFollows | None:
        """From some people's likes, and others' likes or, lacking those, their follows."""
        if likers := [other for other in others if len(other.likes)]:
            offsets, rows, strengths = likes
            ends = offsets[-1] + np.cumsum([len(other.likes) for other in likers])
            likes = (
                np.concatenate([offsets, ends]),
                np.concatenate([rows, *(other.likes for other in likers)]),
                np.concatenate([strengths, *(other.all_strengths for other in likers)]),
            )
        follows = [other.follows for other in others if not len(other.likes)]
        return new_follows(self._model.tables, likes, follows) if others or len(likes[1]) else None

    def events_after(self, user: str) -> int:
        """The sequence up to which the model has the user's events."""
        learned = self.overlay.learned.sequence
        return learned if learned and self.overlay.user_row(user) is not None else 0

    def edits(self, row: int | None, events: Iterable[Event]) -> Edits:
        """What stands for each pair that the events, or the model's waiting links, name."""
        edits: Edits = {}
        if row is not None and self._has_waiting_links:
            for text in self._model.waiting_of(row):
                if text[2:] not in self.overlay.erased:
                    edits.setdefault(text[0], {})[text[2:]] = text[1]
        if events:
            self.add_events(edits, row, events)
        return edits

    def add_events(self, edits: Edits, row: int | None, events: Iterable[Event]) -> None:
        model, learned = self._model, self.overlay.learned
        learned_to, latest_time = learned.sequence, learned.latest_time
        for kind, sequence, _, target, value, time, _, _ in events:
            if sequence <= learned_to and (
                row is not None or learned.supersedes(kind, value, time)
            ):
                continue
            if row is not None and time <= latest_time:
                known = model.pair_times.find(row, kind, target)
                value = value if known is None or write_stands(time, known[1]) else known[0]
            edits.setdefault(kind, {})[target] = value

    def resolve(self, user: str, events: Iterable[Event]) -> Person | None:
        """None for someone who is in neither the model nor the live state."""
        has_edits = events or self._has_waiting_links
        edits = self.edits(self.overlay.user_row(user), events) if has_edits else {}
        person = self.recorded(user, edits)
        return person and self.without_own_items(person)

    def recorded(self, user: str, edits: Edits) -> Person | None:
        """The person by their record alone."""
        overlay, model = self.overlay, self._model
        if (row := overlay.user_row(user)) is not None:
            profile = self._scorer.trained_profile(row)
            if model.seen.rows.size:
                profile.seen = model.seen[row]
            if overlay.erased and (gone := overlay.erased_rows[profile.follows]).any():
                profile.follows, profile.as_trained = profile.follows[~gone], False
        elif user in overlay.members:
            profile = Profile(NO_ROWS, NO_ROWS)
        else:
            return None
        profile.id = user
        return self._edited(Person(profile, edits)) if edits else Person(profile, edits)

    def with_more(self, person: Person, likes: Sequence[str], follows: Iterable[str]) -> Person:
        """The person as if they had also liked and followed these, and last of all."""
        edits = person.edits.copy()
        for kind, targets in ((Kind.LIKE, likes), (Kind.FOLLOW, follows)):
            edits[kind] = edits.get(kind, {}) | dict.fromkeys(targets, Value.ON.value)
        rows = map(self.overlay.catalog.ids.row, likes[: -_JUST_LIKED - 1 : -1])
        just_liked = np.array([row for row in rows if row is not None], np.int32)
        person = self._edited(Person(replace(person.profile, just_liked=just_liked), edits))
        return self.without_own_items(person)

    def without_own_items(self, person: Person) -> Person:
        """Leaves out what they wrote, and what those whom they are kept apart from wrote."""
        if authors := self.overlay.catalog.authors:
            profile = person.profile
            keys = np.array([*map(fingerprint, [profile.id, *self.kept_apart(person)])], np.uint64)
            if len(theirs := authors.rows_by(keys, _MOST_OWN_ITEMS)):
                return Person(replace(profile, seen=np.union1d(profile.seen, theirs)), person.edits)
        return person

    def _edited(self, person: Person) -> Person:
        """Lays the person's edits over their profile, in place."""
        edits = person.edits
        if Kind.LIKE in edits or Kind.CONTACT in edits:
            self._edit_items(person)
        if not edits.keys() <= {Kind.LIKE, Kind.CONTACT}:
            self._edit_follows(person)
        return person

    def _by_row(self, person: Person, kind: Kind) -> list[tuple[int, str]]:
        values, row_of = person.edits.get(kind, {}), self.overlay.catalog.ids.row
        found = [(row, v) for item, v in values.items() if (row := row_of(item)) is not None]
        person.names_unknown_items |= len(found) < len(values)
        return found

    def _edit_items(self, person: Person) -> None:
        profile, catalog = person.profile, self.overlay.catalog
        before = dict(zip(profile.likes.tolist(), profile.all_strengths.tolist(), strict=True))
        strengths, seen = before.copy(), set(profile.seen.tolist())
        for row, value in self._by_row(person, Kind.LIKE):
            if value == Value.ON:
                strengths[row] = 1
            elif strengths.get(row) == 1:
                del strengths[row]
        for row, value in self._by_row(person, Kind.CONTACT):
            (seen.add if value in (Value.SEEN, Value.DISLIKE) else seen.discard)(row)
            if strengths.get(row) != 1:
                strengths.pop(row, None)
                if value == Value.VIEW:
                    strengths[row] = _VIEW
        if strengths != before:
            # The model has no vector for a new item, so here that is only excluded.
            seen.update(row for row in strengths if row >= catalog.trained)
            rows = sorted(row for row in strengths if row < catalog.trained)
            profile.likes_new_items = len(rows) < len(strengths)
            found = [*map(strengths.__getitem__, rows)]
            profile.as_trained &= dict(zip(rows, found, strict=True)) == before
            profile.likes = np.array(rows, np.int32)
            profile.strengths = np.array(found, np.float32) if _VIEW in found else NO_FLOATS
        profile.seen = np.array(sorted(seen), np.int32)

    def _edit_follows(self, person: Person) -> None:
        profile, edits = person.profile, person.edits.get(Kind.FOLLOW, {})
        if apart := self.kept_apart(person):
            edits = edits | dict.fromkeys(apart, Value.OFF.value)
        users, is_on = [*edits], np.array([*map(_ON.__eq__, edits.values())], np.bool_)
        rows = self.overlay.user_rows(users)
        profile.other_follows = [*compress(users, (is_on & (rows < 0)).tolist())]
        before = set(profile.follows.tolist())
        now = before.difference(rows[~is_on].tolist()).union(rows[is_on & (rows >= 0)].tolist())
        if now != before:
            profile.follows, profile.as_trained = np.array(sorted(now), np.int32), False

    def linked(self, person: Person, kind: Kind) -> set[str]:
        """Whom the person blocks, or is blocked by."""
        model, row = self._model, person.profile.row
        trained = model.blocks if kind == Kind.BLOCK else model.blocked_by
        found = set(targets_with(person.edits, kind, Value.ON))
        if row >= 0 and len(trained.rows):
            known = model.users.ids.take(trained[row].tolist())
            unedited = (other for other in known if other not in person.edits.get(kind, ()))
            found.update(other for other in unedited if other not in self.overlay.erased)
        return found

    def kept_apart(self, person: Person) -> set[str]:
        return self.linked(person, Kind.BLOCK) | self.linked(person, Kind.BLOCKED_BY)

    def not_to_suggest(self, person: Person) -> Rows:
        """The person, and those whom they follow, have unfollowed, or are kept apart from."""
        model, profile = self._model, person.profile
        named = [*person.edits.get(Kind.FOLLOW, ()), *self.kept_apart(person)]
        rows = [profile.follows, model.users.known_rows([person.profile.id, *named])]
        return np.concatenate(
            [*rows, model.unfollowed[profile.row] if profile.row >= 0 else NO_ROWS]
        )


_VIEW = float(np.float32(VIEW_STRENGTH))  # as it comes back from an array
