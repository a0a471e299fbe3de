"""Items that are often liked together with the user's own."""

import numpy as np

from common.arrays import Floats, Offsets, Rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.primitives import prefetch
from ranking.profile import Profile
from ranking.terms.voting import Voter, Votes

# A like votes for its most related items. The more likes there are, the fewer each, to bound a
# request's work.
_VOTES, _FEWEST_EACH = 1_000, 8


def _votes(tables: Tables, profile: Profile) -> Votes:
    related = tables.related_offsets, tables.related_rows, tables.related_weights
    each = max(_VOTES // (len(profile.likes) or 1), _FEWEST_EACH)
    return _mean_of_related(*related, profile.likes, profile.strengths, each)


@kernel
def _mean_of_related(
    offsets: Offsets, related: Rows, weights: Floats, likes: Rows, strengths: Floats, each: int
) -> Votes:
    """Each like votes for its related items, by their weights times its share of all the likes."""
    count, total = 0, np.float32(0)
    for like, item in enumerate(likes):
        prefetch(related, offsets[item])
        prefetch(weights, offsets[item])
        count += min(offsets[item + 1] - offsets[item], each)
        total += strengths[like] if len(strengths) else np.float32(1)
    items, sizes, done = np.empty(count, np.int32), np.empty(count, np.float32), 0
    for like, item in enumerate(likes):
        share = (strengths[like] if len(strengths) else np.float32(1)) / total
        for place in range(offsets[item], min(offsets[item + 1], offsets[item] + each)):
            items[done], sizes[done] = related[place], share * weights[place]
            done += 1
    return items, sizes


VOTER = Voter("related", _votes, newcomer_weights=(0.5, 2))
