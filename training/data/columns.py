"""The three inputs, and the role that each column has, going by its header."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from common.errors import InputError

_USER = (
    "user u customer member account person profile visitor reader listener player client "
    "viewer reviewer shopper buyer username"
)
_ITEM = (
    "item i product movie artist track song book isbn sku asin article post video game "
    "business venue place content film album recipe course"
)
_TIME = (
    "timestamp datetime date time createdat created ts eventtime unixtime ratedat "
    "unixreviewtime insertedat since"
)
_DELETED = "deleted removed discarded destroyed revoked cancelled canceled archived"
_ACTIVE = "active enabled valid"
_STATUS = "status state"
RATINGS, FLAGS = "rating stars score overall grade", "liked like isliked islike favorite"
COUNTS = "weight count playcount plays quantity value eventvalue"
FOLLOWERS = "follower truster trustor subscriber fan followeruser"
FOLLOWED = "followee followed following follows trustee followeduser followinguser subscribedto"
FROM, TO = "source src from fromuser fromnode sourceuser", "target dst to touser tonode targetuser"

# Roles that mark a row by being true, or by holding a date, as `is_deleted` and `deleted_at` do.
MARKS = ("deleted", "active", "disliked", "clicked", "blocked", "pending", "accepted")
# Every column that claims one of these roles is used, since each can change what a row means.
MANY = ("event", "status", *MARKS)
_AROUND_A_MARK = {"is", "was", "has", "at", "on", "date", "time", "flag", "soft", "ts"}
_NOT_THE_USERS_OWN = {"avg", "average", "mean", "min", "max", "num", "total", "age", "content"}
_ENDS_OF_TIMES = {"at", "on", "time", "date", "timestamp", "ts", "ms", "utc"}
_NOT_THE_ROWS_TIME = {"release", "birth", "signup", "expires", "published", "watch", "dwell"}


@dataclass(frozen=True)
class Layout:
    """One of the inputs. `names` maps each role to its usual headers."""

    name: str
    option: str
    ids: tuple[str, ...]
    names: Mapping[str, str]


INTERACTIONS = Layout(
    "interactions",
    "--interaction-columns",
    ("user", "item"),
    {
        "user": _USER,
        "item": f"{_ITEM} items",
        "weight": f"{RATINGS} {FLAGS} {COUNTS}",
        "event": "event eventtype eventname action actiontype interaction interactiontype type "
        "kind behavior behaviour behaviortype activity activitytype verb reaction reactiontype "
        "feedback feedbacktype vote votetype swipe direction sentiment",
        "status": _STATUS,
        "deleted": f"{_DELETED} unliked undone refunded",
        "active": _ACTIVE,
        "disliked": "disliked dislike",
        "clicked": "clicked click",
        "time": _TIME,
    },
)
FRIENDS = Layout(
    "friends",
    "--friend-columns",
    ("user", "friend"),
    {
        "user": f"{_USER} {FOLLOWERS} {FROM} user1 userid1 usera node1 requester sender inviter",
        "friend": f"friend friends {FOLLOWED} {TO} user2 userid2 userb node2 frienduser otheruser "
        "contact addressee receiver recipient invitee",
        "weight": "weight trust value",
        "event": "type kind action event eventtype relation relationship relationtype "
        "relationshiptype linktype",
        "status": _STATUS,
        "deleted": f"{_DELETED} unfollowed unfriended ended rejected declined",
        "active": _ACTIVE,
        "blocked": "blocked",
        "pending": "pending",
        "accepted": "accepted confirmed approved",
        "time": _TIME,
    },
)
ITEMS = Layout(
    "items",
    "--item-columns",
    ("item",),
    {
        "item": f"{_ITEM} id",
        "title": "title name itemname productname label",
        "categories": "categories category genres genre tags",
        "author": "authorid author creatorid creator ownerid postedby createdby userid",
        "published": "published publishedat publishdate postedat createdat created",
        "deleted": f"{_DELETED} hidden",
        "active": f"{_ACTIVE} visible",
    },
)


def words(header: str) -> list[str]:
    """`Book-Rating`, `bookRating` and RecBole's `book_rating:float` give `book` and `rating`."""
    untyped = re.sub(r":(token|float)(_seq)?$", "", header)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped).lower())


def plain(header: str) -> str:
    return "".join(words(header))


def is_one_of(header: str, names: str) -> bool:
    return plain(header).removesuffix("id") in names.split()


def is_rating(header: str) -> bool:
    found = words(header) or [""]
    ends_so = found[-1] in ("rating", "stars") and not _NOT_THE_USERS_OWN & {*found}
    return ends_so or plain(header) in RATINGS.split()


def _best_columns(layout: Layout, role: str, headers: Sequence[str]) -> list[int]:
    """The columns with the best claim to a role."""
    usual, plains = layout.names[role].split(), [*map(plain, headers)]

    def named(*names: str) -> list[bool]:
        return [header in names for header in plains]

    if role in layout.ids:
        # `song_id` is preferred to `song`, but `song` and `artist_id` are rivals.
        nouns = (f"{name}id" if f"{name}id" in plains else name for name in usual)
        tiers = [named(f"{role}id"), named(role), named(*{"id"} & {*usual}), named(*nouns)]
        tiers.append(named(f"{role}ids"))
    elif role in MARKS:
        tiers = [
            [
                [w for w in words(h) if w not in _AROUND_A_MARK] in [[u] for u in usual]
                for h in headers
            ]
        ]
    elif role == "status":
        ends = [(words(header) or [""])[-1] == role for header in headers]
        tiers = [[end or name in usual for end, name in zip(ends, plains, strict=True)]]
    elif role == "event":
        tiers = [named(*usual)]
    elif role == "weight" and layout is INTERACTIONS:
        # A rating and a yes or no are rivals, since either may say that a row is no like.
        best = next((name for name in RATINGS.split() if name in plains), None)
        rated = named(best) if best else [*map(is_rating, headers)]
        tiers = [[*map(max, rated, named(*FLAGS.split()))], *map(named, COUNTS.split())]
    else:
        tiers = [*map(named, usual)]
    if role == "time":
        timely = [_is_timely(header) for header in headers]
        tiers.append([is_time and n == timely.index(True) for n, is_time in enumerate(timely)])
    return next(([n for n, claims in enumerate(tier) if claims] for tier in tiers if any(tier)), [])


def _is_timely(header: str) -> bool:
    """Such as `liked_at`, but not `deleted_at` or `release_date`."""
    found = words(header)
    is_mark = any(
        _best_columns(layout, role, [header])
        for layout in (INTERACTIONS, FRIENDS)
        for role in layout.names.keys() & MARKS
    )
    ends_so = len(found) > 1 and found[-1] in _ENDS_OF_TIMES
    return ends_so and not is_mark and not _NOT_THE_ROWS_TIME & {*found}


def is_known(layout: Layout, header: str) -> bool:
    return any(_best_columns(layout, role, [header]) for role in layout.names)


def _claims(
    layout: Layout, role: str, headers: Sequence[str], chosen: Mapping[str, str]
) -> list[int]:
    """The columns that could fill a role. `chosen` overrides the usual names."""
    if (wanted := chosen.get(role)) is not None:
        if wanted.removesuffix("-").isdecimal():
            number = int(wanted.removesuffix("-"))
            return [number - 1] if 0 < number <= len(headers) else []
        return [n for n, name in enumerate(headers) if wanted and name.lower() == wanted.lower()]
    taken = {place for other in chosen for place in _claims(layout, other, headers, chosen)}
    free = ["" if place in taken else header for place, header in enumerate(headers)]
    followers = [place for place, header in enumerate(free) if is_one_of(header, FOLLOWERS)]
    if layout is FRIENDS and followers and not _best_columns(layout, "friend", free):
        # In `user,follower`, it is the second who follows the first.
        others = ["" if place in followers else header for place, header in enumerate(free)]
        if role in layout.ids and "friend" not in chosen:
            return followers if role == "user" else _best_columns(layout, "user", others)
    found = _best_columns(layout, role, free)
    if layout is INTERACTIONS and role == "item" and not found:
        # Such as `restaurant_id`, when nothing else is left for it to be.
        rest = [n for n, name in enumerate(free) if name and not is_known(layout, name)]
        rest = [n for n in rest if plain(free[n]) not in ("id", "eventid")]
        if len(rest) == 1 and re.fullmatch(".+id", plain(free[rest[0]])):
            return [] if is_known(FRIENDS, free[rest[0]]) else rest
    return found


def has_ids(layout: Layout, headers: Sequence[str], chosen: Mapping[str, str]) -> bool:
    return all(_claims(layout, role, headers, chosen) for role in layout.ids)


def match(
    layout: Layout, headers: Sequence[str], chosen: Mapping[str, str]
) -> dict[str, list[int]]:
    """The columns of each role that has any, or an error that says which option settles it."""
    columns = {}
    for role in layout.names:
        places = _claims(layout, role, headers, chosen)
        hint = f"name it with {layout.option} {role}=NAME"
        if len(places) > 1 and role not in MANY:
            options = " or ".join(repr(headers[place]) for place in places)
            raise InputError(f"the {role} column could be {options}: {hint}")
        if places:
            columns[role] = places
        elif role in layout.ids or chosen.get(role):
            other = FRIENDS if layout is INTERACTIONS else INTERACTIONS
            if layout is not ITEMS and not chosen and has_ids(other, headers, {}):
                hint = f"it looks like the {other.name} file, so are the two the wrong way round?"
            shown = [header[:40] for header in headers[:20]]
            raise InputError(f"no {role} column among {shown}: {hint}")
    return columns


def by_number(layout: Layout, chosen: Mapping[str, str]) -> bool:
    return any(chosen.get(role, "").removesuffix("-").isdecimal() for role in layout.ids)
