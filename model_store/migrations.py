"""What models of older formats lack, made up from what they have. Their files never change."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common.arrays import NO_FLOATS, NO_ROWS
from common.events import NO_TIME
from model_store.model import LONG_AGO, UNFITTED, UNTIMED_HALF_LIVES, UNTIMED_PACE

Arrays = dict[str, NDArray[Any]]  # by the name of the file that today's format would have


def migrated_arrays(stored: int, mapped: Callable[[str], NDArray[Any]]) -> Arrays:
    arrays: Arrays = {}
    if stored < 2:
        arrays["model.tables.social_vectors"] = mapped("model.tables.user_vectors")
    if stored < 3:
        users, items = len(mapped("model.users.hashes")), len(mapped("model.items.hashes"))
        none_for_any_user = np.zeros(users + 1, np.int64)
        for name in ("dislikes", "unfollowed", "blocks", "blocked_by"):
            arrays |= {f"model.{name}.offsets": none_for_any_user, f"model.{name}.rows": NO_ROWS}
        arrays |= {
            "model.tables.weight_curves": mapped("model.tables.fusion"),
            "model.tables.follow_offsets": mapped("model.tables.friend_offsets"),
            "model.tables.follow_rows": mapped("model.tables.friend_rows"),
            "model.tables.like_strengths": NO_FLOATS,
            "model.hidden": np.zeros(items, np.bool_),
            "model.authors.utf8": np.empty(0, np.uint8),
            "model.authors.offsets": np.zeros(items + 1, np.int64),
            "model.retired": np.zeros(items, np.bool_),
            "model.author_keys": np.zeros(items, np.uint64),
            "model.authored.authors": np.empty(0, np.uint64),
            "model.authored.rows": NO_ROWS,
            "model.published": np.full(items, NO_TIME),
            "model.dates": np.full(items, NO_TIME),
            "model.newest": NO_ROWS,
            "model.newest_listed": NO_ROWS,
            "model.user_keys": mapped("model.users.hashes")[
                mapped("model.users.hash_rows").argsort()
            ],
            "model.recent.users": NO_ROWS,
            "model.recent.items": NO_ROWS,
            "model.recent.are_views": np.empty(0, np.bool_),
            "model.recent.times": np.empty(0, np.int64),
            "model.recent.first_clocks": np.full(items, LONG_AGO, np.int32),
            "model.recent.half_lives": UNTIMED_HALF_LIVES,
            "model.recent.pace": UNTIMED_PACE,
            "model.recent.end": np.array([NO_TIME]),
            **{f"model.ranking.{name}": array for name, array in vars(UNFITTED).items()},
            "model.pair_times.offsets": none_for_any_user,
            "model.pair_times.keys": np.empty(0, np.uint64),
            "model.pair_times.times": np.empty(0, np.int64),
            "model.waiting_offsets": none_for_any_user,
            "model.waiting_links.utf8": np.empty(0, np.uint8),
            "model.waiting_links.offsets": np.zeros(1, np.int64),
        }
    if stored < 4:
        for name in ("for_users", "for_items"):
            arrays[f"index.{name}.serialized"] = mapped("index.quantized")
            arrays[f"index.{name}.shortlist"] = np.array([300])
    return arrays
