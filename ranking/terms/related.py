"""Items that are often liked together with the user's own."""

import numpy as np

from common.arrays import Floats, Rows
from ranking.compiled import kernel
from ranking.primitives import prefetch_span
from ranking.terms.voting import Lists, Voter, Votes

# A like votes for its most related items. The more likes there are, the fewer each, to bound a
# request's work.
_VOTES, _FEWEST_EACH = 1_000, 8


@kernel
def related_votes(lists: Lists, likes: Rows, strengths: Floats) -> Votes:
    """Each like votes for its related items, by their weights times its share of all the likes."""
    offsets, related, weights = lists
    each, count, total = max(_VOTES // max(len(likes), 1), _FEWEST_EACH), 0, np.float32(0)
    for like, item in enumerate(likes):
        start, stop = offsets[item], min(offsets[item + 1], offsets[item] + each)
        prefetch_span(related, start, stop)
        prefetch_span(weights, start, stop)
        count += stop - start
        total += strengths[like] if len(strengths) else np.float32(1)
    items, sizes, done = np.empty(count, np.int32), np.empty(count, np.float32), 0
    for like, item in enumerate(likes):
        share = (strengths[like] if len(strengths) else np.float32(1)) / total
        start, count = offsets[item], min(offsets[item + 1] - offsets[item], each)
        for n in range(count):
            place, vote = np.uint64(start + n), np.uint64(done + n)
            items[vote], sizes[vote] = related[place], share * weights[place]
        done += count
    return items, sizes


VOTER = Voter("related", newcomer_weights=(0.5, 2))
