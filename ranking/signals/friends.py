"""Items that the user's friends like."""

import numpy as np

from common.arrays import Offsets, Rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.profile import Profile
from ranking.signals.voting import Votes, VotingSignal

_ITEMS_PER_FRIEND = 200  # bounds a request's work; rows are in order of prominence


def _votes(tables: Tables, profile: Profile) -> Votes:
    voters = profile.friend_count
    items, sizes = _likes_of(tables.like_offsets, tables.like_rows, profile.friends, voters)
    if not profile.new_friends:
        return items, sizes
    likes = [friend.likes for friend in profile.new_friends]
    offsets, everyone = np.cumsum([0, *map(len, likes)]), np.arange(len(likes), dtype=np.int32)
    more_items, more_sizes = _likes_of(offsets, np.concatenate(likes), everyone, voters)
    return np.concatenate((items, more_items)), np.concatenate((sizes, more_sizes))


@kernel
def _likes_of(offsets: Offsets, likes: Rows, friends: Rows, voters: int) -> Votes:
    """Each friend votes for their likes. One who likes everything says less about each thing."""
    count = 0
    for friend in friends:
        count += min(offsets[friend + 1] - offsets[friend], _ITEMS_PER_FRIEND)
    items, sizes, done = np.empty(count, np.int32), np.empty(count, np.float32), 0
    for friend in friends:
        theirs = likes[offsets[friend] : offsets[friend + 1]]
        size = np.float32(1 / (np.sqrt(len(theirs) + 1) * voters))
        theirs, to_items, to_sizes = theirs[:_ITEMS_PER_FRIEND], items[done:], sizes[done:]
        for place in range(len(theirs)):
            to_items[place], to_sizes[place] = theirs[place], size
        done += len(theirs)
    return items, sizes


SIGNAL = VotingSignal("friends", _votes, newcomer_weights=(1, 6), needs_friends=True)
