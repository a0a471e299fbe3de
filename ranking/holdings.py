"""All that is held on one person, by id, for `GET /users/{id}`."""

from collections.abc import Sequence

import numpy as np

from common.events import Kind, Value
from live_state.events import Event
from model_store.model import Model
from ranking.filters import member_mask
from ranking.people import People, Person, targets_with


def followed_ids(model: Model, person: Person) -> list[str]:
    return [*model.users.ids.take(person.profile.follows.tolist()), *person.profile.other_follows]


def holdings(
    model: Model, people: People, person: Person, returned: Sequence[Event | None]
) -> dict[str, object]:
    """`returned` has, for each of `followed_ids`, any event on whether they follow the person."""
    row, edits, ids = person.profile.row, person.edits, model.items.ids
    likes: dict[str, str] = {}
    contacts: dict[str, str] = {}
    if row >= 0:
        trained = people.trained_profile(row)
        contacts = dict.fromkeys(
            ids.take(trained.likes[trained.all_strengths < 1].tolist()), Value.VIEW
        )
        contacts |= dict.fromkeys(ids.take(model.seen[row].tolist()), Value.SEEN)
        contacts |= dict.fromkeys(ids.take(model.dislikes[row].tolist()), Value.DISLIKE)
        likes = dict.fromkeys(ids.take(trained.full_likes.tolist()), Value.ON)
    likes |= edits.get(Kind.LIKE, {})
    contacts |= edits.get(Kind.CONTACT, {})
    unliked = {Kind.CONTACT.value: {i: v for i, v in contacts.items() if likes.get(i) != Value.ON}}

    followed = followed_ids(model, person)
    pairs = zip(followed, returned, strict=True)
    friends = {other for other, event in pairs if _follows(model, people, other, person, event)}
    return {
        "id": person.profile.id,
        "friends": sorted(friends),
        "follows": sorted(set(followed) - friends),
        "blocks": sorted(people.linked(person, Kind.BLOCK)),
        "items": sorted(item for item, value in likes.items() if value == Value.ON),
        "views": sorted(targets_with(unliked, Kind.CONTACT, Value.VIEW)),
        "seen": sorted(targets_with(unliked, Kind.CONTACT, Value.SEEN)),
        "dislikes": sorted(targets_with(unliked, Kind.CONTACT, Value.DISLIKE)),
    }


def _follows(model: Model, people: People, user: str, person: Person, event: Event | None) -> bool:
    row = people.overlay.user_row(user)
    edits = people.edits(row, [event] if event else []).get(Kind.FOLLOW, {})
    if person.profile.id in edits:
        return edits[person.profile.id] == Value.ON
    theirs = np.array([person.profile.row], np.int32)
    return row is not None and bool(member_mask(theirs, model.tables.follows[row])[0])
