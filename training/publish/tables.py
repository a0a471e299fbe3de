"""From fitted vectors to the tables that ranking reads."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from common.arrays import NO_FLOATS, Floats, unit_rows
from model_store.model import Tables
from ranking.compiled import kernel
from ranking.scan import sketch
from ranking.terms.voting import Lists
from training.data.dataset import (
    Indices,
    Matrix,
    column_sums,
    ragged,
    row_sums,
    scaled,
    with_mean_one,
)
from training.publish.social import social_vectors

_RELATED_ITEMS = 64  # the most that an item keeps
_RELATED_PER_LIKE = 16  # so that an item with one like keeps only a few
_RELATED_DAMPING = 0.25  # or the most liked items would be related to everything
_RARE_LIKES = 10  # an item with fewer likes than about this counts less in a history
_SAMPLED_LIKES = 20_000  # to measure the typical score of a like
_ITEMS_PER_USER = 300  # keeps co-occurrence linear in the number of likes
_CHUNK_ROWS = 50_000


class Assembly(NamedTuple):
    tables: Tables
    order: Indices  # the dataset's item for each of the tables' rows


def assemble(
    likes: Matrix, follows: Matrix, core: Indices, users: Floats, items: Floats, curves: Floats
) -> Assembly:
    """`items` are the vectors of the `core` items. The other items get theirs from their users."""
    strengths, likes = likes, with_mean_one(likes)
    item_likes, user_likes = column_sums(likes), row_sums(likes)
    users = unit_rows(users) * (user_likes > 0)[:, None]
    # The fit has no loss for someone without likes, so they take after those whom they follow.
    users[user_likes == 0] = unit_rows(follows[user_likes == 0] @ users)
    # A sum over the likers, so that an item with one like gets half the scores of one with two.
    likers = scaled(likes, user_likes.clip(1) ** -0.5, np.ones_like(item_likes)).T.tocsr()
    rarest = slice(len(core) // 2, None)
    item_gain = _column_gain(likers[core[rarest]] @ users, items[rarest])
    core_place = np.full(likes.shape[1], -1)
    core_place[core] = np.arange(len(core))
    # Scores of about 1 for a like, whatever the data, so that one prior for the weights suits all.
    sample = likes[:, core].tocoo()
    stride = slice(None, None, max(sample.nnz // _SAMPLED_LIKES, 1))
    typical = np.abs((users[sample.row[stride]] * items[sample.col[stride]]).sum(1)).sum()
    scale = np.float32(len(sample.row[stride]) / typical if typical else 1)

    def vectors(wanted: Indices) -> Floats:
        place = core_place[wanted]
        found = items[place]
        found[place < 0] = likers[wanted[place < 0]] @ users * item_gain
        return found * scale

    # In chunks and twice over, so that the largest array exists only once.
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(core_place), _CHUNK_ROWS)]
    every = np.arange(len(core_place))
    norms = np.concatenate([np.linalg.norm(vectors(every[chunk]), axis=1) for chunk in chunks])
    order = np.argsort(-norms, kind="stable")
    likes, item_likes = likes[:, order], item_likes[order]
    by_user, linked, has_views = ragged(likes), ragged(follows), (strengths.data != 1).any()
    with ThreadPoolExecutor(1) as pool:
        rarity = item_likes.clip(1) ** -_RELATED_DAMPING
        related = pool.submit(lambda: _related(_lists(likes), _lists(likes.T), rarity))
        item_vectors = np.empty((len(order), users.shape[1]), np.float32)
        codes, code_steps = np.empty(item_vectors.shape, np.int8), np.empty(len(order), np.float32)
        for chunk in chunks:
            item_vectors[chunk] = vectors(order[chunk])
            codes[chunk], code_steps[chunk] = sketch(item_vectors[chunk])
        # The graph's own normalization, but with less trust in the vectors of rare items.
        history_weights = (item_likes + _RARE_LIKES) ** -0.5
        histories = scaled(likes, np.ones_like(user_likes), history_weights) @ item_vectors
        social = social_vectors(users, np.sign(user_likes), follows)
    related_offsets, related_rows, related_weights = related.result()
    tables = Tables(
        user_vectors=users,
        social_vectors=social,
        item_vectors=item_vectors,
        item_norms=norms[order],
        item_codes=codes,
        item_steps=code_steps,
        item_likes=item_likes,
        history_weights=history_weights,
        like_offsets=by_user.offsets,
        like_rows=by_user.rows,
        like_strengths=strengths[:, order].sorted_indices().data if has_views else NO_FLOATS,
        follow_offsets=linked.offsets,
        follow_rows=linked.rows,
        related_offsets=related_offsets,
        related_rows=related_rows,
        related_weights=related_weights,
        history_gain=_column_gain(unit_rows(histories), users),
        average_user=_popular_taste(item_vectors[:_CHUNK_ROWS], item_likes[:_CHUNK_ROWS]),
        weight_curves=curves,
    )
    return Assembly(tables, order)


def _lists(matrix: Matrix) -> Lists:
    matrix = matrix.tocsr().sorted_indices()
    lists = ragged(matrix)
    return lists.offsets, lists.rows, matrix.data


def _popular_taste(item_vectors: Floats, item_likes: Floats) -> Floats:
    """The user whose scores come closest to the items' numbers of likes."""
    gram = (item_vectors.T @ item_vectors).astype(np.float64)
    ridge = (1e-3 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
    return unit_rows(np.linalg.solve(gram + ridge, item_vectors.T @ item_likes).astype(np.float32))


def _column_gain(inputs: Floats, outputs: Floats) -> Floats:
    """The factor for each column that takes `inputs` closest to `outputs`."""
    return np.asarray((inputs * outputs).sum(0) / ((inputs * inputs).sum(0) + 1e-12), np.float32)


@kernel
def _related(by_user: Lists, by_item: Lists, rarity: Floats) -> Lists:
    """For each item, the items most often liked with it, damped by how common all three are."""
    user_offsets, user_items, user_strengths = by_user
    item_offsets, item_users, item_strengths = by_item
    items = len(rarity)
    offsets = np.zeros(items + 1, np.int64)
    rows = np.empty(items * _RELATED_ITEMS, np.int32)
    weights = np.empty(items * _RELATED_ITEMS, np.float32)
    sums, touched = np.zeros(items, np.float32), np.empty(items + 1, np.uint32)
    for item in range(items):
        count = 0
        for like in range(item_offsets[item], item_offsets[item + 1]):
            first, last = user_offsets[item_users[like]], user_offsets[item_users[like] + 1]
            others, strengths = user_items[first:last], user_strengths[first:last]
            vote = np.float32(item_strengths[like] / np.sqrt(len(others)))
            for place in range(min(len(others), _ITEMS_PER_USER)):
                touched[np.uint32(count)] = other = np.uint32(others[place])
                count += sums[other] == 0
                sums[other] += vote * strengths[place]
        # Insertion into a short sorted list.
        start = offsets[item]
        room = min(
            _RELATED_ITEMS, _RELATED_PER_LIKE * (item_offsets[item + 1] - item_offsets[item])
        )
        stop = start
        for other in touched[:count]:
            weight = sums[other] * rarity[item] ** 2
            sums[other] = 0
            weight *= rarity[other]
            if other == item or (stop - start == room and weight <= weights[stop - 1]):
                continue
            stop = min(stop + 1, start + room)
            place = stop - 1
            while place > start and weight > weights[place - 1]:
                weights[place], rows[place] = weights[place - 1], rows[place - 1]
                place -= 1
            weights[place], rows[place] = weight, other
        offsets[item + 1] = stop
    return offsets, rows[: offsets[-1]], weights[: offsets[-1]]
