"""Items that are liked by the people whom the user follows."""

import numpy as np

from common.arrays import Floats, Rows
from ranking.compiled import kernel, leaf
from ranking.primitives import prefetch_span
from ranking.terms.voting import Lists, Voter, Votes

# A person votes for their first few likes, which are the most prominent. The more people there
# are, the fewer each, to bound a request's work.
_VOTES, _FEWEST_EACH, _MOST_EACH = 1_200, 32, 200


@kernel
def followed_votes(trained: Lists, follows: Rows, new: Lists, voters: int) -> Votes:
    """Each person votes for their likes. One who likes everything says less about each thing.

    The lists' strengths are empty where all count in full.
    """
    each, room = min(max(_VOTES // max(voters, 1), _FEWEST_EACH), _MOST_EACH), len(new[1])
    for other in follows:
        start, stop = trained[0][other], min(trained[0][other + 1], trained[0][other] + each)
        prefetch_span(trained[1], start, stop)
        room += stop - start
    items, sizes = np.empty(room, np.int32), np.empty(room, np.float32)
    done = _vote(trained, follows, voters, each, items, sizes)
    everyone = np.arange(len(new[0]) - 1, dtype=np.int32)
    done += _vote(new, everyone, voters, each, items[done:], sizes[done:])
    return items[:done], sizes[:done]


@leaf
def _vote(lists: Lists, people: Rows, voters: int, each: int, items: Rows, sizes: Floats) -> int:
    """Writes these people's votes, and returns how many there are."""
    (offsets, likes, strengths), done = lists, 0
    for person in people:
        start, count = offsets[person], offsets[person + 1] - offsets[person]
        size = np.float32(1 / (np.sqrt(count + 1) * voters))
        for n in range(min(count, each)):
            like, vote = np.uint64(start + n), np.uint64(done + n)
            items[vote] = likes[like]
            sizes[vote] = size * strengths[like] if len(strengths) else size
        done += min(count, each)
    return done


VOTER = Voter("followed", newcomer_weights=(1, 6), needs_follows=True)
