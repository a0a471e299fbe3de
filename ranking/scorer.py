"""Turns a profile into a query, and the query into ranked item rows."""

from typing import Literal, NamedTuple

import numpy as np

from common.arrays import NO_ROWS, Floats, Mask, Rows
from model_store.model import Tables
from ranking.filters import Filters
from ranking.profile import Profile
from ranking.search import Index, Query, Ranked, Searcher
from ranking.terms.query import model_arrays, profile_arrays, query_of, terms_of
from ranking.weights import Counts, term_weights, weighed

Source = Literal["model", "social", "history", "popular"]

_BY_FIRST_COLUMN = Query(np.ones(1, np.float32))


class Terms(NamedTuple):
    """The parts of a user's score, before they are weighted."""

    vectors: Floats  # (vector terms, width)
    boosted: Rows  # the n items with any vote
    boosts: Floats  # (other terms, n)
    counts: Counts

    def query(self, curves: Floats) -> Query:
        vector, boosts = weighed(term_weights(curves, self.counts), self.vectors, self.boosts)
        return Query(vector, self.boosted, boosts)


class Indexes(NamedTuple):
    for_users: Index | None = None
    for_items: Index | None = None


NO_INDEXES = Indexes()


def _any_at(values: Floats | Mask, rows: Rows) -> bool:
    """`values[rows].any()`. The first row nearly always settles it, without a call into numpy."""
    return bool(len(rows) and (values[rows[0]] or values[rows].any()))


class Scorer:
    """Ranks a model's items. Without indexes it is exact, and needs no FAISS."""

    def __init__(self, tables: Tables, indexes: Indexes = NO_INDEXES) -> None:
        self.tables, self._arrays = tables, model_arrays(tables)
        sketch = tables.item_codes, tables.item_steps
        self.for_users, self.for_items = (
            Searcher(tables.item_vectors, tables.item_norms, sketch, index) for index in indexes
        )
        self.unfiltered = Filters(np.zeros(len(tables.item_norms), np.bool_))
        # Popularity is a search too, over vectors of width 1.
        most_from_here = np.empty_like(tables.item_likes)
        np.maximum.accumulate(tables.item_likes[::-1], out=most_from_here[::-1])
        self._by_likes = Searcher(tables.item_likes.reshape(-1, 1), most_from_here)
        self.most_likes = most_from_here[0]
        self.has_taste = np.asarray(tables.user_vectors.any(1))

    def source(self, profile: Profile) -> Source:
        """What the list is made from, as replies name it."""
        likes, follows = profile.likes, profile.follows
        if profile.as_trained and len(likes):
            return "model"
        if profile.new_follows or _any_at(self.has_taste, follows):
            return "model" if profile.as_trained else "social"
        return "history" if _any_at(self.tables.item_likes, likes) else "popular"

    def trained_profile(self, row: int) -> Profile:
        tables = self.tables
        likes, follows, strengths = tables.likes[row], tables.follows[row], tables.strengths(row)
        return Profile(likes, follows, NO_ROWS, strengths, row, as_trained=True)

    def terms(self, profile: Profile) -> Terms:
        return Terms(*terms_of(self._arrays, profile_arrays(profile), self.for_users.scratch.marks))

    def query(self, profile: Profile, personal: bool = False) -> Query:
        """`personal` leaves out the pull towards what everyone likes."""
        curves, marks = self.tables.weight_curves, self.for_users.scratch.marks
        return Query(*query_of(self._arrays, profile_arrays(profile), curves, personal, marks))

    def rank(self, profile: Profile, k: int, filters: Filters) -> Ranked:
        """The user's best trained items by taste, without their own."""
        return self.search(profile, k, profile.without_own(filters))

    def search(
        self, profile: Profile, k: int, filters: Filters, query: Query | None = None
    ) -> Ranked:
        """The same under these filters alone. Pass the user's `query` if it is at hand."""
        if query is None and self.source(profile) == "popular":
            return self.popular(k, filters)
        return self.for_users.top(query or self.query(profile), k, filters)

    def popular(self, k: int, filters: Filters) -> Ranked:
        return self._by_likes.top(_BY_FIRST_COLUMN, k, filters)
