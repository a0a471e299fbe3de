"""Items that are often liked together with the user's own."""

import numpy as np

from common.arrays import Floats, Offsets, Rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.profile import Profile
from ranking.terms.voting import Voter, Votes


def _votes(tables: Tables, profile: Profile) -> Votes:
    related = tables.related_offsets, tables.related_rows, tables.related_weights
    return _mean_of_related(*related, profile.likes, profile.all_strengths)


@kernel
def _mean_of_related(
    offsets: Offsets, related: Rows, weights: Floats, likes: Rows, strengths: Floats
) -> Votes:
    """Each like votes for its related items, by their weights times its share of all the likes."""
    count = 0
    for item in likes:
        count += offsets[item + 1] - offsets[item]
    items, sizes, done = np.empty(count, np.int32), np.empty(count, np.float32), 0
    total = strengths.sum()
    for like, item in enumerate(likes):
        share = strengths[like] / total
        start, stop = offsets[item], offsets[item + 1]
        theirs, their_weights = related[start:stop], weights[start:stop]
        to_items, to_sizes = items[done:], sizes[done:]
        for place in range(len(theirs)):
            to_items[place], to_sizes[place] = theirs[place], share * their_weights[place]
        done += len(theirs)
    return items, sizes


VOTER = Voter("related", _votes, newcomer_weights=(0.5, 2))
