"""Names the people and the user's own items that support each recommendation."""

import numpy as np

from common.arrays import Rows
from common.events import Kind, Value
from model_store.model import Model
from ranking.filters import member_mask
from ranking.people import People, Person
from ranking.reader import Reader

_PEOPLE_NAMED = 5
_ITEMS_NAMED = 3
_MOST_CONSIDERED = 1_000  # of the user's follows, and of their likes
_MOST_READ = 200  # of those follows, for their live likes


async def who_likes(
    model: Model, people: People, reader: Reader, person: Person, rows: Rows
) -> list[list[str]]:
    """For each row, some of those whom the person follows who like it now."""
    tables, follows = model.tables, person.profile.follows[:_MOST_CONSIDERED].tolist()
    items, trained = people.overlay.catalog.ids.take(rows.tolist()), model.users.ids.take(follows)
    likers: dict[str, dict[str, None]] = {item: {} for item in items}
    members = person.profile.new_follow_ids
    recent = [*members, *trained][:_MOST_READ]
    for user, events in zip(recent, await reader.latest(recent, Kind.LIKE), strict=True):
        for event in events:
            if event.value == Value.ON and event.target in likers:
                likers[event.target][user] = None
    for user, row in zip(trained, follows, strict=True):
        likes = tables.likes[row]
        if len(strengths := tables.strengths(row)):
            likes = likes[strengths == 1]
        for place in np.flatnonzero(member_mask(rows, likes)).tolist():
            likers[items[place]][user] = None

    # Any of these may have been taken back, however long ago. A few spare ones allow for that.
    keys = [
        (Kind.LIKE.value, user, item)
        for item in items
        for user in [*likers[item]][: 2 * _PEOPLE_NAMED]
    ]
    named: dict[str, list[str]] = {item: [] for item in items}
    for (kind, user, item), latest in zip(keys, await reader.look_up(keys), strict=True):
        edits = people.edits(people.overlay.user_row(user), [latest] if latest else [])
        if edits.get(kind, {}).get(item) != Value.OFF:
            named[item].append(user)
    return [named[item][:_PEOPLE_NAMED] for item in items]


def pointing_items(model: Model, people: People, person: Person, rows: Rows) -> list[list[str]]:
    """For each row, the person's likes that pull hardest towards it. None is a hidden item."""
    tables, catalog, likes = model.tables, people.overlay.catalog, person.profile.full_likes
    likes = likes[~catalog.unserved[likes]][:_MOST_CONSIDERED]
    steps = tables.item_vectors[likes] * tables.history_weights[likes, None]
    vectors = tables.item_vectors.take(rows, 0, mode="clip") * (rows < catalog.trained)[:, None]
    pulls = vectors * tables.history_gain @ steps.T
    strongest = np.argsort(-pulls)[:, :_ITEMS_NAMED]
    return [
        catalog.ids.take(likes[best[pull[best] > 0]].tolist())
        for pull, best in zip(pulls, strongest, strict=True)
    ]
