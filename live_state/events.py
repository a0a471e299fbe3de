"""What the live state holds, and what goes into a store and comes out of it.

A store keeps one event for each kind, user and target: the one with the latest time. Each user has
a *record* of their events. Events about the catalog, and about who exists, have no user: they are
*shared*, and every worker keeps a copy.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from common.events import FEEDBACK_SAYS, LINK_SAYS, Feedback, Kind, Link, Value

FORMAT_VERSION = 2

SHARED = ""  # the user of a shared event; no id is empty
ACTIVITY_WINDOW = 500_000  # how many of the latest likes, views and undoings workers follow
REMEMBERED_COMMITS = 10_000  # a store can tell a worker whether it still has one of these

# A MEMBER event's value is a digest of the sign-up or, without one, how the user came to be.
FROM_EVENTS, FROM_INPUTS = "", "t"

LINK_KINDS = Kind.FOLLOW, Kind.BLOCK, Kind.FOLLOWED_BY, Kind.BLOCKED_BY
SET_ONCE = Kind.MEMBER, Kind.LISTED  # a later statement does not replace these
_MIRRORS = {Kind.FOLLOW: Kind.FOLLOWED_BY, Kind.BLOCK: Kind.BLOCKED_BY}


class Statement(NamedTuple):
    """An event before it is stored."""

    kind: str
    user: str
    target: str
    value: str
    time: int | None = None  # None, or a time that has not come yet, is now by the store's clock


class Event(NamedTuple):
    kind: str
    # Rises with every event. It starts from the clock's microseconds, so that a store that was
    # restored from a backup never gives a number twice.
    sequence: int
    user: str
    target: str
    value: str
    time: int
    position: int = 0  # its place in the activity: likes, views, and all that may undo them
    tick: int = 0  # how many pairs had been liked or viewed when this one first was


class Identity(NamedTuple):
    """Which state a store holds. A state keeps its `name` when it is exported and imported."""

    name: str
    since: int  # when it was created, imported or accepted
    replaces: str = ""  # the name of the state that an operator accepted it for; "*" for any

    def stands_for(self, expected: "Identity") -> bool:
        is_heir = self.name == expected.name or self.replaces in (expected.name, "*")
        return is_heir and self.since >= expected.since


class Head(NamedTuple):
    """Where a store has got to."""

    name: str
    since: int
    replaces: str
    loading: str  # "migration" or "import" until one has finished; otherwise empty
    sequence: int = 0
    shared_sequence: int = 0  # that of the last shared event
    position: int = 0
    tick: int = 0

    @property
    def identity(self) -> Identity:
        return Identity(self.name, self.since, self.replaces)


class SignUp(NamedTuple):
    user: str
    digest: str  # of the request, to tell a retry from a conflict
    in_model: bool


@dataclass(slots=True)
class Change:
    """One write, applied whole or not at all. With nothing in it, it only tests the store."""

    statements: list[Statement] = field(default_factory=list)
    sign_up: SignUp | None = None  # the statements apply only if this creates the user
    erase: str | None = None

    def add_feedback(self, user: str, item: str, what: Feedback, time: int | None = None) -> None:
        for kind, value in FEEDBACK_SAYS[what].items():
            self.statements.append(Statement(kind, user, item, value, time))

    def add_link(self, user: str, other: str, link: Link) -> None:
        """Both records get an event, so that erasing either person can find the other's."""
        says = LINK_SAYS[link]
        for kind, value, reverse in says:
            sides = (other, user) if reverse else (user, other)
            self.statements.append(Statement(kind, *sides, value))
            if (kind, value, not reverse) not in says:
                self.statements.append(Statement(_MIRRORS[kind], *sides[::-1], value))

    def add_shared(self, kind: Kind, target: str, value: str = Value.ON) -> None:
        self.statements.append(Statement(kind, SHARED, target, value))


class Receipt(NamedTuple):
    skipped: list[int]  # the places of the statements that were left out
    ignored: list[str]  # the erased people whom those named
    sign_up: Literal["", "created", "repeated", "conflict"] = ""


class Range(NamedTuple):
    """Part of a record: up to `limit` events, by kind and then by sequence."""

    user: str
    kinds: str  # their letters, in sorted order
    after: int
    limit: int
    newest_first: bool = False  # for one kind only


class Cursor(NamedTuple):
    """What a worker has read."""

    sequence: int  # the head's when it last looked, or 0
    shared_sequence: int
    position: int


class News(NamedTuple):
    """What came after a cursor. The events are plain lists, as there can be millions."""

    head: Head
    rewound: bool  # the store no longer has a commit that the cursor had seen
    shared: list[Event]
    activity: list[Event]


Key = tuple[str, str, str]  # kind, user, target
