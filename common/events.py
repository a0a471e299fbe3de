"""What can be said about a user and an item, or about two users, and which word stands.

Input rows and API writes both come down to statements: a kind, a user, a target, a value and a
time. Of two statements with the same kind, user and target, one replaces the other.
"""

from enum import StrEnum
from typing import Any, Literal

Feedback = Literal["like", "view", "seen", "dislike", "undo"]
Link = Literal["friend", "follow", "block", "unfriend", "unfollow", "unblock"]

NO_TIME = -(2**50)  # times are Unix milliseconds; a row without one is older than any other
VIEW_STRENGTH = 0.3  # how much a view counts, where a like counts 1


class Kind(StrEnum):
    LIKE = "l"  # ON or OFF
    CONTACT = "c"  # any other meeting with the item. It counts where there is no like
    FOLLOW = "f"  # ON or OFF. A friendship is a follow in each direction
    BLOCK = "b"  # ON or OFF

    # Only in the live state: a link as its target's record holds it,
    FOLLOWED_BY = "F"
    BLOCKED_BY = "B"
    # who exists,
    MEMBER = "u"
    ERASED = "e"  # ON, or OFF once they have signed up again. Its time stays that of the erasure
    # and the catalog.
    LISTED = "i"  # an item that the model lacked was put for the first time
    TITLE = "t"
    CATEGORIES = "g"  # a JSON list
    AUTHOR = "a"
    PUBLISHED = "p"  # Unix milliseconds
    HIDDEN = "h"  # ON or OFF


PAIR_KINDS = Kind.LIKE, Kind.CONTACT, Kind.FOLLOW, Kind.BLOCK  # those that inputs can state


class Value(StrEnum):
    """Among input rows of the same time, a value that is listed later stands."""

    OFF = "0"
    ON = "1"
    SEEN = "s"
    VIEW = "v"
    DISLIKE = "d"


# A view or a sighting says nothing about the like, so it never cancels one.
FEEDBACK_SAYS: dict[Feedback, dict[Kind, Value]] = {
    "like": {Kind.LIKE: Value.ON},
    "view": {Kind.CONTACT: Value.VIEW},
    "seen": {Kind.CONTACT: Value.SEEN},
    "dislike": {Kind.LIKE: Value.OFF, Kind.CONTACT: Value.DISLIKE},
    "undo": {Kind.LIKE: Value.OFF, Kind.CONTACT: Value.OFF},
}

# Each is (kind, value, whether it is said of the other person's side of the link).
_FOLLOW, _UNFOLLOW = (Kind.FOLLOW, Value.ON), (Kind.FOLLOW, Value.OFF)
LINK_SAYS: dict[Link, list[tuple[Kind, Value, bool]]] = {
    "follow": [(*_FOLLOW, False)],
    "friend": [(*_FOLLOW, False), (*_FOLLOW, True)],
    "unfollow": [(*_UNFOLLOW, False)],
    "unfriend": [(*_UNFOLLOW, False), (*_UNFOLLOW, True)],
    "block": [(*_UNFOLLOW, False), (*_UNFOLLOW, True), (Kind.BLOCK, Value.ON, False)],
    "unblock": [(Kind.BLOCK, Value.OFF, False)],
}


def write_stands(write_time: Any, other_time: Any) -> Any:
    """Whether an API write replaces what was known before it: the latest word wins.

    Serving calls this with numbers, and training with columns of them.
    """
    return write_time >= other_time
