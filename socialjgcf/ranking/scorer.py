"""Turns what is known of a user into a query, and the query into ranked item rows."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from socialjgcf.arrays import NO_ROWS, Floats, Mask, Rows, unit_rows
from socialjgcf.model_store.model import Tables
from socialjgcf.ranking import fusion
from socialjgcf.ranking.search import Filters, Query, Ranked, Retriever, Searcher

Source = Literal["model", "social", "history", "popular"]

_NO_GUESTS = np.zeros(1, np.int64)
_ONE = Query(np.ones(1, np.float32))
_AVERAGE = fusion.TERMS.index("average")
_VECTORS = len(fusion.VECTOR_TERMS)


@dataclass(slots=True)
class Profile:
    """A user as rows of one model. All row arrays rise."""

    likes: Rows
    friends: Rows
    seen: Rows = field(default_factory=lambda: NO_ROWS)
    row: int = -1  # -1 for someone the model has not seen
    guests: tuple["Profile", ...] = ()  # friends that the model has not seen
    as_trained: bool = False  # the likes and friends are those that the model was fitted on


class Terms(NamedTuple):
    """The parts of a user's score, before they are weighted."""

    vectors: Floats  # (4, width)
    evidence_rows: Rows  # (n,)
    evidence: Floats  # (4, n)
    counts: tuple[int, int, int]  # likes, friends, and likes at training time

    def query(self, weights: Floats) -> Query:
        return Query(
            fusion.weighted_sum(weights[:_VECTORS], self.vectors),
            self.evidence_rows,
            fusion.weighted_sum(weights[_VECTORS:], self.evidence),
        )


def _any_at(values: Floats | Mask, rows: Rows) -> bool:
    """The first row nearly always settles it, which saves a call into numpy."""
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
        self._likes, self._friends = tables.likes, tables.friends
        self._no_vectors = tables.user_vectors[:0]
        self.has_taste = np.asarray(tables.user_vectors.any(1))

    def source(self, profile: Profile) -> Source:
        likes, friends = profile.likes, profile.friends
        if profile.as_trained and len(likes):
            return "model"
        if profile.guests or _any_at(self.has_taste, friends):
            return "model" if profile.as_trained else "social"
        return "history" if _any_at(self.tables.item_likes, likes) else "popular"

    def trained_profile(self, row: int) -> Profile:
        return Profile(self._likes[row], self._friends[row], NO_ROWS, row, (), True)

    def _guest_vectors(self, guests: tuple[Profile, ...]) -> Floats:
        """From each one's likes or, if they have none, from their trained friends."""
        tables = self.tables
        vectors = np.empty((len(guests), len(tables.average_user)), np.float32)
        for guest, vector in zip(guests, vectors, strict=True):
            if len(guest.likes):
                inputs = tables.item_vectors, tables.history_weights, tables.history_gain
                fusion.history_vector(*inputs, guest.likes, vector)
            else:
                vector[:] = unit_rows(tables.user_vectors[guest.friends].sum(0))
        return vectors

    def terms(self, profile: Profile) -> Terms:
        tables, row, likes, friends = self.tables, profile.row, profile.likes, profile.friends
        guest_vectors, guest_offsets, guest_likes = self._no_vectors, _NO_GUESTS, NO_ROWS
        if guests := profile.guests:
            guest_vectors = self._guest_vectors(guests)
            guest_offsets = np.cumsum([0, *(len(guest.likes) for guest in guests)])
            guest_likes = np.concatenate([guest.likes for guest in guests])
        trained = len(self._likes[row]) if row >= 0 else 0
        return Terms(
            fusion.vector_terms(tables, row, likes, friends, guest_vectors),
            *fusion.evidence_terms(
                tables, likes, friends, guest_offsets, guest_likes, self.items.scratch.rows
            ),
            (len(likes), len(friends) + len(guests), trained),
        )

    def query(self, profile: Profile, personal: bool = False) -> Query:
        """`personal` leaves out the pull towards what everyone likes."""
        terms = self.terms(profile)
        weights = fusion.term_weights(self.tables.fusion, *terms.counts)
        if personal:
            weights[_AVERAGE] = 0
        return terms.query(weights)

    def rank(self, profile: Profile, k: int, filters: Filters, personal: bool = False) -> Ranked:
        """The user's best eligible items, never one that they have already."""
        blocked = np.concatenate((profile.likes, profile.seen, filters.blocked))
        filters = Filters(filters.hidden, blocked, filters.allowed)
        if self.source(profile) == "popular":
            return self.popular(k, filters)
        return self.items.top(self.query(profile, personal), k, filters)

    def popular(self, k: int, filters: Filters) -> Ranked:
        return self._by_likes.top(_ONE, k, filters)
