"""Turns a profile into a query, and the query into ranked item rows."""

from typing import Literal, NamedTuple

import numpy as np

from common.arrays import NO_ROWS, Floats, Mask, Rows
from model_store.model import Tables
from ranking.profile import Profile
from ranking.search import Filters, Query, Ranked, Retriever, Searcher
from ranking.terms import TERMS, VECTOR_TERMS, VOTERS
from ranking.terms.vectors import vector_terms
from ranking.terms.voting import tally
from ranking.weights import term_weights, weighted_sum

Source = Literal["model", "social", "history", "popular"]

_BY_FIRST_COLUMN = Query(np.ones(1, np.float32))
_AVERAGE = TERMS.index("average")


class Terms(NamedTuple):
    """The parts of a user's score, before they are weighted."""

    vectors: Floats  # (vector terms, width)
    boosted: Rows  # the n items with any vote
    boosts: Floats  # (other terms, n)
    counts: tuple[int, int, int]  # likes, follows, and likes at training time

    def query(self, weights: Floats) -> Query:
        return Query(
            weighted_sum(weights[: len(VECTOR_TERMS)], self.vectors),
            self.boosted,
            weighted_sum(weights[len(VECTOR_TERMS) :], self.boosts),
        )


def _any_at(values: Floats | Mask, rows: Rows) -> bool:
    """`values[rows].any()`. The first row nearly always settles it, without a call into numpy."""
    return bool(len(rows) and (values[rows[0]] or values[rows].any()))


class Scorer:
    """Ranks a model's items. Without a retriever it gives the same lists, and needs no FAISS."""

    def __init__(self, tables: Tables, retriever: Retriever | None = None) -> None:
        self.tables = tables
        sketch = tables.item_codes, tables.item_steps
        self.items = Searcher(tables.item_vectors, tables.item_norms, sketch, retriever)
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
        tables = self.tables
        votes = tuple([voter.votes(tables, profile) for voter in VOTERS])
        boosted, boosts = tally(votes, tables.item_likes, self.items.scratch.rows)
        trained_likes = len(tables.likes[profile.row]) if profile.row >= 0 else 0
        counts = len(profile.likes), profile.follow_count, trained_likes
        return Terms(vector_terms(tables, profile), boosted, boosts, counts)

    def query(self, profile: Profile, personal: bool = False) -> Query:
        """`personal` leaves out the pull towards what everyone likes."""
        terms = self.terms(profile)
        weights = term_weights(self.tables.weight_curves, *terms.counts)
        if personal:
            weights[_AVERAGE] = 0
        return terms.query(weights)

    def rank(
        self, profile: Profile, k: int, filters: Filters, query: Query | None = None
    ) -> Ranked:
        """The user's best trained items by taste. Pass their `query` if it is at hand."""
        filters = profile.without_own(filters)
        if self.source(profile) == "popular":
            return self.popular(k, filters)
        return self.items.top(
            query or self.query(profile), k, filters.below(len(self.tables.item_likes))
        )

    def popular(self, k: int, filters: Filters) -> Ranked:
        return self._by_likes.top(_BY_FIRST_COLUMN, k, filters.below(len(self.tables.item_likes)))
