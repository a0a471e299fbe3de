"""Names a user's own friends and items that support each recommendation."""

import asyncio

import numpy as np

from common.arrays import Rows
from model_store.model import Model
from ranking.people import People, Person
from ranking.search import member_mask

_FRIENDS_NAMED = 5
_ITEMS_NAMED = 3
_MOST_CONSIDERED = 1_000


async def reasons(
    model: Model, people: People, person: Person, rows: Rows
) -> list[dict[str, list[str]]]:
    """For each row, the friends who like it now, and the likes that pull hardest towards it."""
    profile, tables = person.profile, model.tables
    ids = [
        *person.new_follow_ids,
        *model.users.ids.take(profile.follows[:_MOST_CONSIDERED].tolist()),
    ]
    because: list[dict[str, list[str]]] = [{"friends": [], "items": []} for _ in rows]
    for count, (name, record) in enumerate(zip(ids, await people.records(ids), strict=True), 1):
        if count % 50 == 0:
            await asyncio.sleep(0)  # other requests get their turn
        if other := people.resolve(name, record):
            for place in np.flatnonzero(member_mask(rows, other.profile.full_likes)):
                if len(because[place]["friends"]) < _FRIENDS_NAMED:
                    because[place]["friends"].append(name)

    likes = profile.full_likes[:_MOST_CONSIDERED]
    steps = tables.item_vectors[likes] * tables.history_weights[likes, None]
    pulls = tables.item_vectors[rows] * tables.history_gain @ steps.T
    for reason, pull in zip(because, pulls, strict=True):
        strongest = np.argsort(-pull)[:_ITEMS_NAMED]
        reason["items"] = model.items.ids.take(likes[strongest[pull[strongest] > 0]].tolist())
    return because
