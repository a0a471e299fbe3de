"""What a model version holds. Every array here is one `.npy` file in its folder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from common.arrays import NO_FLOATS, Codes, Floats, Keys, Mask, Offsets, Rows, Times
from model_store.authored import Authored
from model_store.pair_times import PairTimes
from model_store.ragged import Ragged
from model_store.vocabulary import Strings, Vocabulary


@dataclass(frozen=True, kw_only=True)
class Tables:
    """The numbers that ranking reads. Items are ordered by falling vector length."""

    user_vectors: Floats  # (users, width), of length 1 or 0
    social_vectors: Floats  # (users, width): what each one's followers tend to like
    item_vectors: Floats  # (items, width)
    item_norms: Floats  # (items,)
    item_codes: Codes  # (items, width): each vector over its step, rounded
    item_steps: Floats  # (items,)
    item_likes: Floats  # (items,) how many users like each
    history_weights: Floats  # (items,) how much each counts in a user's history
    like_offsets: Offsets  # each user's liked items. A view is a weak like
    like_rows: Rows
    like_strengths: Floats  # one for each of `like_rows`; empty where there are no views
    follow_offsets: Offsets  # whom each user follows
    follow_rows: Rows
    related_offsets: Offsets  # each item's strongest co-occurring items
    related_rows: Rows
    related_weights: Floats
    history_gain: Floats  # (width,) turns a sum of item vectors into a user vector
    average_user: Floats  # (width,)
    weight_curves: Floats  # (3, counts, terms): how much each term of the score counts

    @cached_property
    def likes(self) -> Ragged:
        return Ragged(self.like_offsets, self.like_rows)

    def strengths(self, user: int) -> Floats:
        """How much each of `likes[user]` counts. Empty where all count in full."""
        if not len(self.like_strengths):
            return self.like_strengths
        return self.like_strengths[self.like_offsets[user] : self.like_offsets[user + 1]]

    @cached_property
    def follows(self) -> Ragged:
        return Ragged(self.follow_offsets, self.follow_rows)


@dataclass(frozen=True, kw_only=True)
class Recent:
    """The end of the log of likes and views, earliest first. `ranking.timeline` starts from it."""

    users: Rows
    items: Rows
    are_views: Mask
    times: Times
    first_clocks: Rows  # (items,) minus how many likes have come since each one's first
    half_lives: NDArray[np.float64]  # (3,) in likes
    pace: NDArray[np.float64]  # (1,) likes in a millisecond, lately
    end: Times  # (1,) the last like's time or, without times, that of the newest item


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """How much each of the signals' values counts. Empty where the data had no times to fit on."""

    linear: Floats  # (values,)
    hidden: Floats  # (units, values): one layer of rectified units, beside the linear part
    biases: Floats  # (units,)
    outputs: Floats  # (units,)
    suits_blanks: Mask  # (1,) whether the fit saw enough people of whom nothing was known
    best_half_life: NDArray[np.int64]  # (1,) which of the three predicted best by itself


UNFITTED = Ranking(
    linear=NO_FLOATS,
    hidden=np.empty((0, 0), np.float32),
    biases=NO_FLOATS,
    outputs=NO_FLOATS,
    suits_blanks=np.array([False]),
    best_half_life=np.array([2]),
)
UNTIMED_HALF_LIVES = np.array([30.0, 300.0, 3_000.0])
UNTIMED_PACE = np.array([1_000 / 86_400_000])
LONG_AGO = -(10**7)  # the clock of a like without a time


@dataclass(frozen=True, kw_only=True)
class Model:
    """A trained model with its ids and catalog."""

    tables: Tables
    recent: Recent
    ranking: Ranking
    users: Vocabulary
    user_keys: Keys  # their fingerprints
    items: Vocabulary
    seen: Ragged  # each user's sightings and dislikes
    dislikes: Ragged
    unfollowed: Ragged  # whom each user has stopped following
    blocks: Ragged  # whom each user blocks
    blocked_by: Ragged
    hidden: Mask  # (items,)
    retired: Mask  # (items,): a complete catalog lacked them
    authors: Strings  # each item's; "" where the catalog has none
    author_keys: Keys  # their fingerprints, or 0
    authored: Authored
    published: Times  # each item's, or NO_TIME
    dates: Times  # when each was published or, failing that, first heard of; or NO_TIME
    newest: Rows  # the items with a date, newest first
    newest_listed: Rows  # those of them whose date is the catalog's, and not their first like's
    pair_times: PairTimes
    # Each user's links that are not in force: to ids that are nobody yet, or under a block.
    waiting_offsets: Offsets
    waiting_links: Strings  # a kind's letter, a value's, and the target
    titles: Strings  # "" where the catalog has none
    categories: Vocabulary
    item_categories: Ragged
    category_items: Ragged

    def waiting_of(self, user: int) -> list[str]:
        offsets = self.waiting_offsets.data
        return [self.waiting_links[n] for n in range(offsets[user], offsets[user + 1])]


@dataclass(frozen=True)
class StoredIndex:
    """A FAISS index of the longest item vectors. Without one, a search scans and is exact."""

    serialized: NDArray[np.uint8]
    shortlist: NDArray[np.int64]  # (1,) how many rows it offers for a query


NO_INDEX = StoredIndex(np.empty(0, np.uint8), np.array([0]))


@dataclass(frozen=True, kw_only=True)
class Shortcuts:
    """What is worked out from a model when it is published, to answer faster."""

    top_rows: Rows  # (users, depth): the start of each trained user's list, padded with -1
    top_scores: Floats
    for_users: StoredIndex
    for_items: StoredIndex  # often larger, since a rare item is most like other rare ones


NO_SHORTCUTS = Shortcuts(
    top_rows=np.empty((0, 0), np.int32),
    top_scores=np.empty((0, 0), np.float32),
    for_users=NO_INDEX,
    for_items=NO_INDEX,
)
