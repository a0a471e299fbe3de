"""Who a user is now: what the model holds on them, and their later events over that."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Rows
from common.events import VIEW_STRENGTH, Kind, Value, write_stands
from live_state.events import Event
from model_store.model import Model
from model_store.vocabulary import fingerprint
from ranking.overlay import Overlay
from ranking.profile import Profile
from ranking.scorer import Scorer

# A user's followers can be millions, and do not matter to their list.
OWN_KINDS = "".join(sorted((Kind.LIKE, Kind.CONTACT, Kind.FOLLOW, Kind.BLOCK, Kind.BLOCKED_BY)))
_MOST_OWN_ITEMS = 100_000  # by one author

Edits = dict[str, dict[str, str]]  # by kind and then target, the value that stands


@dataclass(slots=True)
class Person:
    """A profile, and the edits that it was made with."""

    profile: Profile
    edits: Edits = field(default_factory=dict)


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

    def events_after(self, user: str) -> int:
        """The sequence up to which the model has the user's events."""
        learned = self.overlay.learned.sequence
        return learned if learned and self.overlay.user_row(user) is not None else 0

    def edits(self, row: int | None, events: Iterable[Event]) -> Edits:
        """What stands for each pair that the events, or the model's waiting links, name."""
        edits: Edits = {}
        model, learned = self._model, self.overlay.learned
        if row is not None and self._has_waiting_links:
            for text in model.waiting_of(row):
                if text[2:] not in self.overlay.erased:
                    edits.setdefault(text[0], {})[text[2:]] = text[1]
        for kind, sequence, _, target, value, time, _, _ in events:
            if sequence <= learned.sequence and (
                row is not None or learned.supersedes(kind, value, time)
            ):
                continue
            if row is not None and time <= learned.latest_time:
                known = model.pair_times.find(row, kind, target)
                value = value if known is None or write_stands(time, known[1]) else known[0]
            edits.setdefault(kind, {})[target] = value
        return edits

    def resolve(self, user: str, events: Iterable[Event]) -> Person | None:
        """None for someone who is in neither the model nor the live state."""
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
        if events or self._has_waiting_links or overlay.catalog.authors:
            return self.edited(Person(profile, self.edits(row, events)))
        return Person(profile, {})

    def edited(self, person: Person) -> Person:
        """Lays the person's edits over their profile."""
        edits = person.edits
        if Kind.LIKE in edits or Kind.CONTACT in edits:
            self._edit_items(person.profile, edits)
        if not edits.keys() <= {Kind.LIKE, Kind.CONTACT}:
            self._edit_follows(person)
        if self.overlay.catalog.authors:
            authors = np.array(
                [*map(fingerprint, [person.profile.id, *self.kept_apart(person)])], np.uint64
            )
            if len(theirs := self.overlay.catalog.authors.rows_by(authors, _MOST_OWN_ITEMS)):
                person.profile.seen = np.union1d(person.profile.seen, theirs)
        return person

    def _edit_items(self, profile: Profile, edits: Edits) -> None:
        catalog = self.overlay.catalog
        before = dict(zip(profile.likes.tolist(), profile.all_strengths.tolist(), strict=True))
        strengths, seen = before.copy(), set(profile.seen.tolist())
        for row, value in _by_row(edits.get(Kind.LIKE), catalog.ids.row):
            if value == Value.ON:
                strengths[row] = 1
            elif strengths.get(row) == 1:
                del strengths[row]
        for row, value in _by_row(edits.get(Kind.CONTACT), catalog.ids.row):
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
        profile, row_of, apart = person.profile, self.overlay.user_row, self.kept_apart(person)
        before = set(profile.follows.tolist())
        rows, others = before.copy(), []
        ended = dict.fromkeys(apart, Value.OFF)
        for other, value in (person.edits.get(Kind.FOLLOW, {}) | ended).items():
            if (row := row_of(other)) is not None:
                (rows.add if value == Value.ON else rows.discard)(row)
            elif value == Value.ON:
                others.append(other)
        profile.other_follows = others
        if rows != before:
            profile.follows, profile.as_trained = np.array(sorted(rows), np.int32), False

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


def _by_row(
    values: dict[str, str] | None, row_of: Callable[[str], int | None]
) -> list[tuple[int, str]]:
    found = ((row_of(target), value) for target, value in (values or {}).items())
    return [(row, value) for row, value in found if row is not None]
