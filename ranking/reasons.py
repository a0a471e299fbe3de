"""Names the people and the user's own items that support each recommendation."""

from itertools import islice

import numpy as np

from common.arrays import Mask, Rows
from common.events import Kind, Value
from model_store.model import Model
from ranking.compiled import kernel
from ranking.people import People, Person
from ranking.reader import Reader
from ranking.terms.voting import Lists

_PEOPLE_NAMED = 5
_ITEMS_NAMED = 3
_MOST_CONSIDERED = 1_000  # of the user's follows, and of their likes
_MOST_READ = 200  # of those follows, for their live likes


async def who_likes(
    model: Model, people: People, reader: Reader, person: Person, rows: Rows
) -> list[list[str]]:
    """For each row, some of those whom the person follows who like it now."""
    follows = person.profile.follows[:_MOST_CONSIDERED]
    items = people.overlay.catalog.ids.take(rows.tolist())
    trained = model.users.ids.take(follows.tolist())
    likers: dict[str, dict[str, None]] = {item: {} for item in items}
    members = person.profile.new_follow_ids
    recent = [*members, *trained][:_MOST_READ]
    for user, events in zip(recent, await reader.latest(recent, Kind.LIKE), strict=True):
        for event in events:
            if event.value == Value.ON and event.target in likers:
                likers[event.target][user] = None
    for other, place in np.argwhere(trained_likers(model, follows, rows)).tolist():
        likers[items[place]][trained[other]] = None

    # Any of these may have been taken back, however long ago. A few spare ones allow for that.
    keys = [
        (Kind.LIKE.value, user, item)
        for item in items
        for user in [*likers[item]][: 2 * _PEOPLE_NAMED]
    ]
    named: dict[str, list[str]] = {item: [] for item in items}
    for (kind, user, item), latest in zip(keys, await reader.look_up(keys), strict=True):
        edits = people.edits(people.overlay.user_row(user), [latest]) if latest else {}
        if edits.get(kind, {}).get(item) != Value.OFF:
            named[item].append(user)
    return [named[item][:_PEOPLE_NAMED] for item in items]


def trained_likers(model: Model, users: Rows, rows: Rows) -> Mask:
    """(users, rows): which pairs are likes in the model, and not mere views."""
    tables = model.tables
    return _liked((tables.like_offsets, tables.like_rows, tables.like_strengths), users, rows)


@kernel
def _liked(lists: Lists, users: Rows, rows: Rows) -> Mask:
    offsets, likes, strengths = lists
    found = np.zeros((len(users), len(rows)), np.bool_)
    for n, user in enumerate(users):
        start, stop = offsets[user], offsets[user + 1]
        for place, row in enumerate(rows):
            like = start + np.searchsorted(likes[start:stop], row)
            if like < stop and likes[like] == row:
                found[n, place] = len(strengths) == 0 or strengths[like] == 1
    return found


def pointing_items(model: Model, people: People, person: Person, rows: Rows) -> list[list[str]]:
    """For each row, the person's likes that pull hardest towards it. None is a hidden item."""
    tables, catalog, likes = model.tables, people.overlay.catalog, person.profile.full_likes
    likes = likes[~catalog.unserved[likes]][:_MOST_CONSIDERED]
    steps = tables.item_vectors[likes] * tables.history_weights[likes, None]
    vectors = tables.item_vectors.take(rows, 0, mode="clip") * (rows < catalog.trained)[:, None]
    pulls = vectors * tables.history_gain @ steps.T
    strongest = np.argsort(-pulls)[:, :_ITEMS_NAMED]
    does_pull = np.take_along_axis(pulls, strongest, 1) > 0
    named = iter(catalog.ids.take(likes[strongest[does_pull]].tolist()))
    return [list(islice(named, count)) for count in does_pull.sum(1).tolist()]
