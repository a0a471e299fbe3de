"""The three kinds of input file, and the names that their columns usually go by."""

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


@dataclass(frozen=True)
class Layout:
    """`names` maps each role to its usual headers. Roles are in the order of a headerless file."""

    kind: str
    option: str
    ids: tuple[str, ...]
    names: Mapping[str, str]


INTERACTIONS = Layout(
    "interactions",
    "--interaction-columns",
    ("user", "item"),
    {
        "user": _USER,
        "item": _ITEM,
        "weight": "rating weight stars score liked like count playcount plays quantity value",
        "time": "timestamp datetime date time createdat created ts eventtime unixtime ratedat",
    },
)
FRIENDS = Layout(
    "friends",
    "--friend-columns",
    ("user", "friend"),
    {
        "user": f"{_USER} user1 userid1 usera source src from fromuser fromnode truster trustor "
        "follower node1",
        "friend": "friend user2 userid2 userb target dst to touser tonode trustee followee "
        "followed following node2 frienduser otheruser contact",
        "weight": "weight trust value",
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
    },
)


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.lower())


def _best_columns(layout: Layout, role: str, headers: Sequence[str]) -> list[int]:
    """The columns with the best claim to a role. More than one means that it is ambiguous."""
    usual = layout.names[role].split()
    if role in layout.ids:
        # `song_id` is preferred to `song`, but `song` and `artist_id` are rivals.
        present = {_plain(header) for header in headers}
        nouns = {f"{name}id" if f"{name}id" in present else name for name in usual}
        tiers = [{f"{role}id"}, {role}, {"id"} & {*usual}, nouns]
    else:
        tiers = [{name} for name in usual]
    for tier in tiers:
        if found := [place for place, header in enumerate(headers) if _plain(header) in tier]:
            return found
    return []


def is_known(layout: Layout, header: str) -> bool:
    return any(_best_columns(layout, role, [header]) for role in layout.names)


def claims(
    layout: Layout, headers: Sequence[str], chosen: Mapping[str, str]
) -> dict[str, list[int]]:
    """For each role, the columns that could fill it. `chosen` overrides the usual names."""
    found = {}
    for role in layout.names:
        wanted = chosen.get(role)
        if wanted is None:
            found[role] = _best_columns(layout, role, headers)
        elif wanted.isdecimal():
            found[role] = [int(wanted) - 1] if 0 < int(wanted) <= len(headers) else []
        else:
            names = [header.strip().lower() for header in headers]
            found[role] = [n for n, name in enumerate(names) if wanted and name == wanted.lower()]
    taken = {place for role in chosen for place in found[role]}
    for role in found.keys() - chosen.keys():
        found[role] = [place for place in found[role] if place not in taken]
    if layout is INTERACTIONS and not found["item"] and "item" not in chosen:
        # Such as `restaurant_id`, when nothing else is left for it to be.
        unknown = [n for n, name in enumerate(headers) if name and not is_known(layout, name)]
        if len(unknown) == 1 and re.fullmatch(".+id", _plain(headers[unknown[0]])):
            found["item"] = [] if is_known(FRIENDS, headers[unknown[0]]) else unknown
    return found


def has_ids(layout: Layout, headers: Sequence[str], chosen: Mapping[str, str]) -> bool:
    found = claims(layout, headers, chosen)
    return all(found[role] for role in layout.ids)


def match(layout: Layout, headers: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    """Each role's column, or an error that says which option settles it."""
    columns = {}
    for role, places in claims(layout, headers, chosen).items():
        hint = f"name it with {layout.option} {role}=NAME"
        if len(places) > 1:
            options = " or ".join(repr(headers[place]) for place in places)
            raise InputError(f"the {role} column could be {options}: {hint}")
        if places:
            columns[role] = places[0]
        elif role in layout.ids or chosen.get(role):
            other = FRIENDS if layout is INTERACTIONS else INTERACTIONS
            if layout is not ITEMS and not chosen and has_ids(other, headers, {}):
                hint = f"it looks like the {other.kind} file, so are the two the wrong way round?"
            raise InputError(f"no {role} column among {list(headers[:20])}: {hint}")
    return columns
