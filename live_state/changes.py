"""What the live state holds.

Each user has a record of fields, and there is one shared record. A field's name is a letter
for its kind and then an id. Every write sets fields to values, so doing it twice does no harm.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

FORMAT_VERSION = 1

# A user's fields. The first three are ON or OFF, and OFF takes back what a model was trained on.
LIKE, SEEN, FRIEND = "l", "s", "f"
EXISTS = "u"  # a record alone is not a user: someone may just have named this id as a friend
SIGN_UP = "b"  # a digest of the sign-up body, to tell a retry from a conflict

# Shared fields. CATEGORIES holds a JSON list.
ERASED, HIDDEN, TITLE, CATEGORIES = "e", "h", "t", "c"

ON, OFF = "1", "0"

Record = dict[str, str]


@dataclass(slots=True)
class Change:
    """One write, applied whole or not at all, in the order of these fields."""

    unless_exists: str | None = None  # do nothing if this user exists
    erase: str | None = None  # drop this user's record, and their place in their friends'
    records: dict[str, Record] = field(default_factory=dict)  # fields to set, by user
    shared: Record = field(default_factory=dict)

    def set_friendship(self, user: str, friend: str, value: str) -> None:
        self.records.setdefault(user, {})[FRIEND + friend] = value
        self.records.setdefault(friend, {})[FRIEND + user] = value


class Reading(NamedTuple):
    """Users' records, and the shared record's revision at the same instant."""

    revision: int
    records: list[Record]


class Shared(NamedTuple):
    revision: int
    fields: Record
