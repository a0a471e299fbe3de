"""What a model version holds. Every array here is one `.npy` file in its folder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from common.arrays import Codes, Floats, Offsets, Rows
from model_store.ragged import Ragged
from model_store.vocabulary import Strings, Vocabulary


@dataclass(frozen=True, kw_only=True)
class Tables:
    """The numbers that ranking reads. Items are ordered by falling vector length."""

    user_vectors: Floats  # (users, width), of length 1 or 0
    social_vectors: Floats  # (users, width): what each one's friends tend to like
    item_vectors: Floats  # (items, width)
    item_norms: Floats  # (items,)
    item_codes: Codes  # (items, width): each vector over its step, rounded
    item_steps: Floats  # (items,)
    item_likes: Floats  # (items,) how many users like each
    history_weights: Floats  # (items,) how much each counts in a user's history
    like_offsets: Offsets  # each user's liked items
    like_rows: Rows
    friend_offsets: Offsets  # each user's friends
    friend_rows: Rows
    related_offsets: Offsets  # each item's strongest co-occurring items
    related_rows: Rows
    related_weights: Floats
    history_gain: Floats  # (width,) turns a sum of item vectors into a user vector
    average_user: Floats  # (width,)
    weight_curves: Floats  # (3, counts, terms): how much each term of the score counts

    @cached_property
    def likes(self) -> Ragged:
        return Ragged(self.like_offsets, self.like_rows)

    @cached_property
    def friends(self) -> Ragged:
        return Ragged(self.friend_offsets, self.friend_rows)


@dataclass(frozen=True, kw_only=True)
class Model:
    """A trained model with its ids and catalog."""

    tables: Tables
    users: Vocabulary
    items: Vocabulary
    seen: Ragged  # items that a user has met without liking them
    titles: Strings  # "" where the catalog has none
    categories: Vocabulary
    item_categories: Ragged
    category_items: Ragged


@dataclass(frozen=True, kw_only=True)
class Shortcuts:
    """What is worked out from a model when it is published, to answer faster."""

    top_rows: Rows  # (users, depth): the start of each trained user's list, padded with -1
    top_scores: Floats
    quantized: NDArray[np.uint8]  # a serialized FAISS index; empty where search is exact
