"""Items that are liked by the people whom the user follows."""

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Offsets, Rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.primitives import prefetch
from ranking.profile import Profile
from ranking.terms.voting import Voter, Votes

# A person votes for their first few likes, which are the most prominent. The more people there
# are, the fewer each, to bound a request's work.
_VOTES, _FEWEST_EACH, _MOST_EACH = 1_200, 32, 200

Likes = tuple[Offsets, Rows, Floats]  # the strengths are empty where all count in full
_NOBODY: Likes = np.zeros(1, np.int64), NO_ROWS, NO_FLOATS


def _votes(tables: Tables, profile: Profile) -> Votes:
    voters = profile.follow_count
    trained = tables.like_offsets, tables.like_rows, tables.like_strengths
    new = profile.new_follows[1:] if profile.new_follows else _NOBODY
    each = min(max(_VOTES // (voters or 1), _FEWEST_EACH), _MOST_EACH)
    return _likes_of(trained, profile.follows, new, voters, each)


@kernel
def _likes_of(trained: Likes, follows: Rows, new: Likes, voters: int, each: int) -> Votes:
    """Each person votes for their likes. One who likes everything says less about each thing."""
    room = len(new[1])
    for other in follows:
        prefetch(trained[1], trained[0][other])
        room += min(trained[0][other + 1] - trained[0][other], each)
    items, sizes, done = np.empty(room, np.int32), np.empty(room, np.float32), 0
    for n in range(len(follows) + len(new[0]) - 1):
        offsets, likes, strengths = trained if n < len(follows) else new
        other = follows[n] if n < len(follows) else n - len(follows)
        start, count = offsets[other], offsets[other + 1] - offsets[other]
        size = np.float32(1 / (np.sqrt(count + 1) * voters))
        for place in range(start, start + min(count, each)):
            items[done] = likes[place]
            sizes[done] = size * strengths[place] if len(strengths) else size
            done += 1
    return items[:done], sizes[:done]


VOTER = Voter("followed", _votes, newcomer_weights=(1, 6), needs_follows=True)
