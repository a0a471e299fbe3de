"""Items that are liked by the people whom the user follows."""

import numpy as np

from common.arrays import Floats, Offsets, Rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.profile import Profile
from ranking.terms.voting import Voter, Votes

_ITEMS_PER_PERSON = 200  # bounds a request's work; rows are in order of prominence


def _votes(tables: Tables, profile: Profile) -> Votes:
    voters = profile.follow_count
    trained = tables.like_offsets, tables.like_rows, tables.like_strengths
    items, sizes = _likes_of(*trained, profile.follows, voters)
    if not profile.new_follows:
        return items, sizes
    likes = [other.likes for other in profile.new_follows]
    offsets, everyone = np.cumsum([0, *map(len, likes)]), np.arange(len(likes), dtype=np.int32)
    strengths = np.concatenate([other.all_strengths for other in profile.new_follows])
    more_items, more_sizes = _likes_of(offsets, np.concatenate(likes), strengths, everyone, voters)
    return np.concatenate((items, more_items)), np.concatenate((sizes, more_sizes))


@kernel
def _likes_of(
    offsets: Offsets, likes: Rows, strengths: Floats, follows: Rows, voters: int
) -> Votes:
    """Each person votes for their likes. One who likes everything says less about each thing."""
    count = 0
    for other in follows:
        count += min(offsets[other + 1] - offsets[other], _ITEMS_PER_PERSON)
    items, sizes, done = np.empty(count, np.int32), np.empty(count, np.float32), 0
    for other in follows:
        theirs = likes[offsets[other] : offsets[other + 1]]
        size = np.float32(1 / (np.sqrt(len(theirs) + 1) * voters))
        theirs, to_items, to_sizes = theirs[:_ITEMS_PER_PERSON], items[done:], sizes[done:]
        for place in range(len(theirs)):
            to_items[place], to_sizes[place] = theirs[place], size
        for place in range(len(theirs) if len(strengths) else 0):
            to_sizes[place] *= strengths[offsets[other] + place]
        done += len(theirs)
    return items, sizes


VOTER = Voter("followed", _votes, newcomer_weights=(1, 6), needs_follows=True)
