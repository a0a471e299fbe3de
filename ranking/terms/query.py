"""A user's terms, and the query that they add up to. One kernel each, as calls take time too."""

import numpy as np

from common.arrays import NO_FLOATS, NO_ROWS, Floats, Rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.profile import NewFollows, Profile
from ranking.scan import Scoring
from ranking.terms.followed import followed_votes
from ranking.terms.related import related_votes
from ranking.terms.vectors import AVERAGE, Items, Users, item_arrays, vector_terms
from ranking.terms.voting import Lists, tally
from ranking.weights import Counts, term_weights, weighed

# Plain tuples, because numba takes several times as long to unpack a NamedTuple.
ModelArrays = tuple[Items, Users, Lists, Lists, Floats]
ProfileArrays = tuple[int, bool, Rows, Floats, Rows, Floats, Lists]

_NO_NEW_FOLLOWS = NewFollows(
    np.empty((0, 0), np.float32), (np.zeros(1, np.int64), NO_ROWS, NO_FLOATS)
)


def model_arrays(tables: Tables) -> ModelArrays:
    return (
        item_arrays(tables),
        (tables.user_vectors, tables.social_vectors, tables.follow_offsets, tables.average_user),
        (tables.like_offsets, tables.like_rows, tables.like_strengths),
        (tables.related_offsets, tables.related_rows, tables.related_weights),
        tables.item_likes,
    )


def profile_arrays(profile: Profile) -> ProfileArrays:
    new_vectors, new_likes = profile.new_follows or _NO_NEW_FOLLOWS
    likes, strengths, follows = profile.likes, profile.strengths, profile.follows
    return profile.row, profile.as_trained, likes, strengths, follows, new_vectors, new_likes


@kernel
def terms_of(
    model: ModelArrays, profile: ProfileArrays, marks: Rows
) -> tuple[Floats, Rows, Floats, Counts]:
    """The fields of `scorer.Terms`."""
    items, users, everyones_likes, related, item_likes = model
    row, as_trained, likes, strengths, follows, new_vectors, new_likes = profile
    offsets, like_rows, like_strengths = everyones_likes
    start, stop = (offsets[row], offsets[row + 1]) if row >= 0 else (0, 0)
    counts = len(likes), len(follows) + len(new_vectors), stop - start
    row = row if stop > start else -1
    stop = start if as_trained else stop
    trained_likes = like_rows[start:stop], like_strengths[start:stop]
    votes = (
        related_votes(related, likes, strengths),
        followed_votes(everyones_likes, follows, new_likes, counts[1]),
    )
    boosted, boosts = tally(votes, item_likes, marks)
    own = likes, strengths
    vectors = vector_terms(items, users, row, own, trained_likes, follows, new_vectors)
    return vectors, boosted, boosts, counts


@kernel
def query_of(
    model: ModelArrays, profile: ProfileArrays, curves: Floats, personal: bool, marks: Rows
) -> Scoring:
    vectors, boosted, boosts, counts = terms_of(model, profile, marks)
    weights = term_weights(curves, counts)
    if personal:
        weights[AVERAGE] = 0
    vector, total_boosts = weighed(weights, vectors, boosts)
    return vector, boosted, total_boosts
