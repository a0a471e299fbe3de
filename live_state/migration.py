"""Live state of format 1, as today's events.

Format 1 had fields without times, each named by a letter and an id. They overrode the inputs, so
they get the time of the migration: they go on beating every older row.
"""

from typing import NamedTuple

from common.events import Kind, Value
from live_state.events import FROM_EVENTS, SHARED, Event

_SHARED_KINDS = {"h": Kind.HIDDEN, "t": Kind.TITLE, "c": Kind.CATEGORIES}


class OldField(NamedTuple):
    user: str  # SHARED for the shared record
    name: str
    value: str
    # For a user's `u` field, or the erasure of one who is back: their sign-up's digest, or "".
    digest: str | None


def migrated_events(fields: list[OldField], time: int) -> list[Event]:
    events = []
    for user, name, value, digest in fields:
        letter, target, at = name[0], name[1:], time
        if user == SHARED and letter == "e":
            # Just before the other fields, which all came after the erasure.
            kind, value, at = Kind.ERASED, Value.ON if digest is None else Value.OFF, time - 1
        elif user == SHARED:
            kind = _SHARED_KINDS[letter]
        elif letter == "u":
            kind, user, target, value = Kind.MEMBER, SHARED, user, digest or FROM_EVENTS
        elif letter == "s":
            kind, value = Kind.CONTACT, Value.SEEN if value == Value.ON else Value.OFF
        elif letter in "lf":  # a friendship was in both records, as it is now
            kind = Kind.LIKE if letter == "l" else Kind.FOLLOW
        else:
            continue
        events.append(Event(kind, 0, user, target, value, at))
    return events
