"""The terms of a user's score, and how much each one counts.

score(item) = query · item_vector + evidence(item)

The query is a weighted sum of four vectors, and the evidence a weighted sum of four sparse
terms, which are never negative. The weights depend on how much is known of the user.
"""

import numpy as np

from socialjgcf.arrays import Floats, Offsets, Rows
from socialjgcf.model_store.model import Tables
from socialjgcf.ranking.compiled import kernel

VECTOR_TERMS = ("own", "history", "social", "average")
EVIDENCE_TERMS = ("related", "related_rare", "friends", "friends_rare")
TERMS = VECTOR_TERMS + EVIDENCE_TERMS
ITEMS_PER_FRIEND = 200
FRIEND_SHARE_POWER = -0.25  # of a friend's own number of friends: everyone's friend says less


@kernel
def term_weights(fusion: Floats, likes: int, friends: int, trained_likes: int) -> Floats:
    """One weight for each of `TERMS`: the product of a factor for each of the three counts."""
    last = fusion.shape[1] - 1
    weights = np.empty(fusion.shape[2], np.float32)
    for term in range(len(weights)):
        weights[term] = (
            fusion[0, min(likes, last), term]
            * fusion[1, min(friends, last), term]
            * fusion[2, min(trained_likes, last), term]
        )
    return weights


@kernel
def history_vector(
    item_vectors: Floats, item_weights: Floats, gain: Floats, likes: Rows, out: Floats
) -> None:
    """One propagation step from a user's items, into `out`, scaled to length 1."""
    for column in range(len(out)):
        out[column] = 0
    for item in likes:
        weight, vector = item_weights[item], item_vectors[item]
        for column in range(len(out)):
            out[column] += weight * vector[column]
    squares = np.float32(1e-24)
    for column in range(len(out)):
        out[column] *= gain[column]
        squares += out[column] * out[column]
    scale = np.float32(1 / np.sqrt(squares))
    for column in range(len(out)):
        out[column] *= scale


@kernel
def vector_terms(
    tables: Tables, user: int, likes: Rows, friends: Rows, guest_vectors: Floats
) -> Floats:
    """The (4, width) vectors of `VECTOR_TERMS`.

    `user` is a row, or -1 for someone the model has not seen. `guest_vectors` stand for the
    friends that it has not seen.
    """
    width = len(tables.average_user)
    terms = np.zeros((4, width), np.float32)
    own, history, social, average = terms[0], terms[1], terms[2], terms[3]
    items, weights, gain = tables.item_vectors, tables.history_weights, tables.history_gain
    history_vector(items, weights, gain, likes, history)
    if user >= 0 and tables.like_offsets[user + 1] > tables.like_offsets[user]:
        # The trained vector moves by as much as the history has moved since training.
        trained = tables.like_rows[tables.like_offsets[user] : tables.like_offsets[user + 1]]
        history_vector(items, weights, gain, trained, own)
        for column in range(width):
            own[column] = tables.user_vectors[user, column] + history[column] - own[column]
    shares = np.float32(1e-12)
    for n in range(len(friends) + len(guest_vectors)):
        if n < len(friends):
            vector = tables.social_vectors[friends[n]]
            known_by = tables.friend_offsets[friends[n] + 1] - tables.friend_offsets[friends[n]]
        else:
            vector, known_by = guest_vectors[n - len(friends)], len(friends)
        share = np.float32((known_by + 1) ** FRIEND_SHARE_POWER)
        shares += share
        for column in range(width):
            social[column] += share * vector[column]
    for column in range(width):
        social[column] /= shares
        average[column] = tables.average_user[column]
    return terms


@kernel
def evidence_terms(
    tables: Tables,
    likes: Rows,
    friends: Rows,
    guest_offsets: Offsets,
    guest_likes: Rows,
    slots: Rows,
) -> tuple[Rows, Floats]:
    """The n items with any evidence, and their (4, n) values for `EVIDENCE_TERMS`.

    `slots` is scratch space, one zero for each item, and is left as it was found.
    """
    guests = len(guest_offsets) - 1
    room = len(guest_likes)
    for item in likes:
        room += tables.related_offsets[item + 1] - tables.related_offsets[item]
    for friend in friends:
        room += min(tables.like_offsets[friend + 1] - tables.like_offsets[friend], ITEMS_PER_FRIEND)
    room = min(room, len(slots)) + 1
    rows = np.empty(room, np.int32)
    sums = np.zeros((2, room), np.float32)
    found = 0
    for source in range(len(likes) + len(friends) + guests):
        n = source - len(likes)
        if n < 0:
            start, stop = tables.related_offsets[likes[source] : likes[source] + 2]
            items, vote = tables.related_rows[start:stop], np.float32(1 / len(likes))
        else:
            if n < len(friends):
                start, stop = tables.like_offsets[friends[n] : friends[n] + 2]
                items = tables.like_rows[start:stop]
            else:
                start, stop = guest_offsets[n - len(friends) : n - len(friends) + 2]
                items = guest_likes[start:stop]
            # A friend who likes everything says less about each thing.
            vote = np.float32(1 / (np.sqrt(len(items) + 1) * (len(friends) + guests)))
            items = items[:ITEMS_PER_FRIEND]
        total = sums[0 if n < 0 else 1]
        for place in range(len(items)):
            item = items[place]
            # Free of branches, since whether an item is new is a coin toss.
            fresh = slots[item] == 0
            rows[found] = item
            found += fresh
            slot = found if fresh else slots[item]
            slots[item] = slot
            total[slot - 1] += vote * tables.related_weights[start + place] if n < 0 else vote
    terms = np.empty((4, found), np.float32)
    rarity = terms[3]
    for slot in range(found):
        slots[rows[slot]] = 0
        rarity[slot] = tables.item_likes[rows[slot]]
    for slot in range(found):
        rarity[slot] = np.float32(1) / np.sqrt(rarity[slot] + np.float32(1))
    for kind in range(2):
        total, plain, rare = sums[kind], terms[2 * kind], terms[2 * kind + 1]
        for slot in range(found):
            plain[slot] = np.sqrt(total[slot])
        for slot in range(found):
            rare[slot] = plain[slot] * rarity[slot]
    return rows[:found], terms


@kernel
def weighted_sum(weights: Floats, terms: Floats) -> Floats:
    """`weights @ terms`, without waking a BLAS thread pool for four rows."""
    total = np.zeros(terms.shape[1], np.float32)
    for term in range(len(terms)):
        weight, values = weights[term], terms[term]
        for column in range(len(total)):
            total[column] += weight * values[column]
    return total
