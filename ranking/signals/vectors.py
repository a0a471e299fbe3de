"""SocialJGCF's vectors: the four terms of a user's query."""

import numpy as np

from common.arrays import Floats, Offsets, Rows, unit_rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.profile import Profile

TERMS = ("own", "history", "social", "average")
_OWN, _HISTORY, _SOCIAL, _AVERAGE = range(len(TERMS))

# A friend's share of the social term is (their own number of friends + 1) to this power, since
# being the friend of someone who is everyone's friend says little.
FRIEND_SHARE_POWER = -0.25


def vector_terms(tables: Tables, profile: Profile) -> Floats:
    """(4, width), in the order of `TERMS`. A term that nothing is known for is all zeros."""
    terms = np.zeros((len(TERMS), len(tables.average_user)), np.float32)
    _history(tables, profile.likes, terms[_HISTORY])
    if profile.row >= 0 and len(trained_likes := tables.likes[profile.row]):
        own = terms[_OWN]
        if not profile.as_trained:
            # The trained vector moves by as much as the history has moved since training.
            _history(tables, trained_likes, own)
            np.subtract(terms[_HISTORY], own, out=own)
        own += tables.user_vectors[profile.row]
    new_friends = np.empty((len(profile.new_friends), terms.shape[1]), np.float32)
    for place, friend in enumerate(profile.new_friends):
        if len(friend.likes):
            _history(tables, friend.likes, new_friends[place])
        else:
            new_friends[place] = unit_rows(tables.user_vectors[friend.friends].sum(0))
    _social(
        tables.social_vectors, tables.friend_offsets, profile.friends, new_friends, terms[_SOCIAL]
    )
    terms[_AVERAGE] = tables.average_user
    return terms


def _history(tables: Tables, likes: Rows, out: Floats) -> None:
    _propagate(tables.item_vectors, tables.history_weights, tables.history_gain, likes, out)


@kernel
def _propagate(vectors: Floats, weights: Floats, gain: Floats, likes: Rows, out: Floats) -> None:
    """One propagation step from a user's items, into `out`, scaled to length 1."""
    for column in range(len(out)):
        out[column] = 0
    for item in likes:
        weight, vector = weights[item], vectors[item]
        for column in range(len(out)):
            out[column] += weight * vector[column]
    squares = np.float32(1e-24)  # no likes then give zeros, and not a division by zero
    for column in range(len(out)):
        out[column] *= gain[column]
        squares += out[column] * out[column]
    scale = np.float32(1 / np.sqrt(squares))
    for column in range(len(out)):
        out[column] *= scale


@kernel
def _social(
    vectors: Floats, friend_offsets: Offsets, friends: Rows, new_friends: Floats, out: Floats
) -> None:
    """The weighted mean of the friends' vectors, into `out`, which starts as zeros."""
    shares = np.float32(1e-12)  # no friends then give zeros
    for friend in friends:
        their_friends = friend_offsets[friend + 1] - friend_offsets[friend]
        shares += _add_share(vectors[friend], their_friends, out)
    for vector in new_friends:
        # The model cannot count a new friend's friends, so they are taken to be like the user.
        shares += _add_share(vector, len(friends), out)
    for column in range(len(out)):
        out[column] /= shares


@kernel
def _add_share(vector: Floats, their_friends: int, out: Floats) -> np.float32:
    share = np.float32((their_friends + 1) ** FRIEND_SHARE_POWER)
    for column in range(len(out)):
        out[column] += share * vector[column]
    return share
