"""SocialJGCF's vectors: the four terms of a user's query."""

import numpy as np

from common.arrays import Floats, Offsets, Rows, unit_rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.profile import Profile

TERMS = ("own", "history", "social", "average")
_OWN, _HISTORY, _SOCIAL, _AVERAGE = range(len(TERMS))

# A person's share of the social term is (the number whom they follow + 1) to this power, since a
# link with someone who links with everyone says little.
FOLLOW_SHARE_POWER = -0.25


def vector_terms(tables: Tables, profile: Profile) -> Floats:
    """(4, width), in the order of `TERMS`. A term that nothing is known for is all zeros."""
    terms = np.zeros((len(TERMS), len(tables.average_user)), np.float32)
    _history(tables, profile.likes, profile.strengths, terms[_HISTORY])
    if profile.row >= 0 and len(trained_likes := tables.likes[profile.row]):
        own = terms[_OWN]
        if not profile.as_trained:
            # The trained vector moves by as much as the history has moved since training.
            _history(tables, trained_likes, tables.strengths(profile.row), own)
            np.subtract(terms[_HISTORY], own, out=own)
        own += tables.user_vectors[profile.row]
    new_follows = np.empty((len(profile.new_follows), terms.shape[1]), np.float32)
    for place, other in enumerate(profile.new_follows):
        if len(other.likes):
            _history(tables, other.likes, other.strengths, new_follows[place])
        else:
            new_follows[place] = unit_rows(tables.user_vectors[other.follows].sum(0))
    _social(
        tables.social_vectors, tables.follow_offsets, profile.follows, new_follows, terms[_SOCIAL]
    )
    terms[_AVERAGE] = tables.average_user
    return terms


def _history(tables: Tables, likes: Rows, strengths: Floats, out: Floats) -> None:
    _propagate(
        tables.item_vectors, tables.history_weights, tables.history_gain, likes, strengths, out
    )


@kernel
def _propagate(
    vectors: Floats, weights: Floats, gain: Floats, likes: Rows, strengths: Floats, out: Floats
) -> None:
    """One propagation step from a user's items, into `out`, scaled to length 1."""
    for column in range(len(out)):
        out[column] = 0
    for place, item in enumerate(likes):
        weight, vector = weights[item], vectors[item]
        if len(strengths):
            weight *= strengths[place]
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
    vectors: Floats, follow_offsets: Offsets, follows: Rows, new_follows: Floats, out: Floats
) -> None:
    """The weighted mean of the vectors of those followed, into `out`, which starts as zeros."""
    shares = np.float32(1e-12)  # no follows then give zeros
    for other in follows:
        their_follows = follow_offsets[other + 1] - follow_offsets[other]
        shares += _add_share(vectors[other], their_follows, out)
    for vector in new_follows:
        # The model cannot count a newcomer's follows, so they are taken to be like the user.
        shares += _add_share(vector, len(follows), out)
    for column in range(len(out)):
        out[column] /= shares


@kernel
def _add_share(vector: Floats, their_follows: int, out: Floats) -> np.float32:
    share = np.float32((their_follows + 1) ** FOLLOW_SHARE_POWER)
    for column in range(len(out)):
        out[column] += share * vector[column]
    return share
