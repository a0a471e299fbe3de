"""The replay protocol: for each event in turn, ask for that user's list, and only then tell it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from common.arrays import NO_ROWS, Rows
from common.events import FEEDBACK_SAYS, Value
from live_state.events import Event
from ranking.profile import Profile
from ranking.recommender import Recommender
from training.evaluation.metrics import DEPTH, DISCOUNTS
from training.progress import bar


class Turn(NamedTuple):
    """An event that is about to happen."""

    profile: Profile  # its user until now
    row: int | None  # its item, or None if no list could hold that


def turns(recommender: Recommender, rows: pl.DataFrame) -> Iterator[Turn]:
    """`rows` are `user`, `item`, `meaning` and `time` in order, and whether each `is_scored`.

    They reach the recommender as the events that a store would make of them.
    """
    overlay, catalog = recommender.overlay, recommender.catalog
    records: dict[str, dict[tuple[str, str], Event]] = defaultdict(dict)
    untold: list[Event] = []
    position = tick = 0
    columns = rows.select("user", "item", "meaning", "time", "is_scored").iter_rows()
    for user, item, meaning, time, is_scored in bar(columns, "event", len(rows)):
        record = records[user]
        if is_scored:
            overlay.apply_activity(untold, position, tick)
            untold = []
            person, row = recommender.people.resolve(user, record.values()), catalog.ids.row(item)
            profile = person.profile if person else Profile(NO_ROWS, NO_ROWS)
            yield Turn(profile, None if row is None or catalog.unserved[row] else row)
        if not overlay.exists(user):
            overlay.members[user] = None
        for kind, value in FEEDBACK_SAYS[meaning].items():
            own_tick = old.tick if (old := record.get((kind, item))) else 0
            if not own_tick and value in (Value.ON, Value.VIEW):
                own_tick = tick = tick + 1
            position += 1
            record[kind, item] = event = Event(
                kind, position, user, item, value, time, position, own_tick
            )
            if own_tick or value != Value.SEEN:
                untold.append(event)


def gain(listed: Rows, row: int | None) -> float:
    """One event's NDCG@20."""
    places = np.flatnonzero(listed[:DEPTH] == row)
    return float(DISCOUNTS[places[0]]) if len(places) else 0.0
