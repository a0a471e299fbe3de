"""SocialJGCF's vectors: the four terms of a user's query."""

from collections.abc import Sequence

import numpy as np

from common.arrays import Floats, Offsets, Rows, unit_rows
from model_store.model import Tables
from ranking.compiled import kernel, leaf
from ranking.primitives import add_row, length, prefetch
from ranking.profile import NewFollows
from ranking.terms.voting import Lists

TERMS = ("own", "history", "social", "average")
_OWN, _HISTORY, _SOCIAL, AVERAGE = range(len(TERMS))

# A person's share of the social term is (the number whom they follow + 1) to this power, since a
# link with someone who links with everyone says little.
FOLLOW_SHARE_POWER = -0.25

_AHEAD = 8  # vectors that are being read while one is added

Items = tuple[Floats, Floats, Floats]  # their vectors, their history weights, and the history gain
Users = tuple[Floats, Floats, Offsets, Floats]  # vectors, social vectors, follow offsets, average


def item_arrays(tables: Tables) -> Items:
    return tables.item_vectors, tables.history_weights, tables.history_gain


def new_follows(tables: Tables, likes: Lists, follows: Sequence[Rows]) -> NewFollows:
    """People who stand for their `likes`, and others who stand for those whom they follow."""
    vectors = _histories(item_arrays(tables), *likes)
    if follows:
        others = unit_rows(np.array([tables.user_vectors[rows].sum(0) for rows in follows]))
        vectors = np.concatenate([vectors, others])
    return NewFollows(vectors, likes)


@kernel
def vector_terms(
    items: Items,
    users: Users,
    row: int,
    likes: tuple[Rows, Floats],
    trained_likes: tuple[Rows, Floats],
    follows: Rows,
    new_follows: Floats,
) -> Floats:
    """(4, width), in the order of `TERMS`. A term that nothing is known for is all zeros.

    `row` is -1 without a trained vector. `trained_likes` are empty if the likes are still those.
    """
    user_vectors, social_vectors, follow_offsets, average_user = users
    terms = np.zeros((4, len(average_user)), np.float32)
    for other in follows[:_AHEAD]:
        prefetch(social_vectors, other)
    _history(items, likes[0], likes[1], terms[_HISTORY])
    if len(trained_likes[0]):
        # The trained vector moves by as much as the history has moved since training.
        _history(items, trained_likes[0], trained_likes[1], terms[_OWN])
        for column in range(len(average_user)):
            terms[_OWN, column] = terms[_HISTORY, column] - terms[_OWN, column]
    if row >= 0:
        add_row(terms[_OWN], np.float32(1), user_vectors, row)

    # The weighted mean of the vectors of those followed.
    social, shares = terms[_SOCIAL], np.float32(1e-12)  # no follows then give zeros
    for n, other in enumerate(follows):
        prefetch(social_vectors, follows[min(n + _AHEAD, len(follows) - 1)])
        share = _share(follow_offsets[other + 1] - follow_offsets[other])
        add_row(social, share, social_vectors, other)
        shares += share
    for other in range(len(new_follows)):
        # The model cannot count a newcomer's follows, so they are taken to be like the user.
        add_row(social, _share(len(follows)), new_follows, other)
        shares += _share(len(follows))
    for column in range(len(social)):
        social[column] /= shares
        terms[AVERAGE, column] = average_user[column]
    return terms


@leaf
def _share(their_follows: int) -> np.float32:
    return np.float32(np.float32(their_follows + 1) ** np.float32(FOLLOW_SHARE_POWER))


@leaf
def _history(items: Items, likes: Rows, strengths: Floats, out: Floats) -> None:
    """One propagation step from a user's items, scaled to length 1. `out` starts as zeros."""
    vectors, weights, gain = items
    for item in likes[:_AHEAD]:
        prefetch(vectors, item)
    for place, item in enumerate(likes):
        later = likes[min(place + _AHEAD, len(likes) - 1)]
        prefetch(vectors, later)
        prefetch(weights, later)
        strength = strengths[place] if len(strengths) else np.float32(1)
        add_row(out, weights[item] * strength, vectors, item)
    for column in range(len(out)):
        out[column] *= gain[column]
    scale = np.float32(1) / length(out)
    for column in range(len(out)):
        out[column] *= scale


@kernel
def _histories(items: Items, offsets: Offsets, likes: Rows, strengths: Floats) -> Floats:
    vectors = np.zeros((len(offsets) - 1, items[0].shape[1]), np.float32)
    for n in range(len(vectors)):
        start, stop = offsets[n], offsets[n + 1]
        _history(items, likes[start:stop], strengths[start:stop], vectors[n])
    return vectors
