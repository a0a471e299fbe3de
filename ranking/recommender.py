"""One model version and the live state, ready to answer. Every caller ranks through this."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from common.arrays import NO_ROWS, unit_rows
from common.events import Kind, Value
from live_state.events import Event, Head
from live_state.store import Store, now
from model_store.manifest import Learned
from model_store.model import Model, Shortcuts
from model_store.vocabulary import unpacked
from ranking.filters import Allowed, Filters, member_mask
from ranking.overlay import Overlay
from ranking.people import People, Person
from ranking.profile import Profile
from ranking.ranker import Ranker, fitted_scores
from ranking.reader import Reader
from ranking.reasons import trained_likers
from ranking.scorer import NO_INDEXES, Indexes, Scorer
from ranking.search import Query, Ranked, Searcher
from ranking.similar import Similar


class Recommender:
    def __init__(
        self,
        model: Model,
        shortcuts: Shortcuts,
        learned: Learned,
        indexes: Indexes = NO_INDEXES,
        state: tuple[Store, Head] | None = None,
        version: str = "",
    ) -> None:
        self.model, self.version, (store, head) = model, version, state or (None, None)
        self.scorer = Scorer(model.tables, indexes)
        self.overlay = Overlay(model, learned, head)
        self.catalog, timeline = self.overlay.catalog, self.overlay.timeline
        self.people = People(model, self.scorer, self.overlay)
        self.reader = Reader(self.people, store)
        self.ranker = Ranker(model, shortcuts, self.scorer, self.catalog, timeline)
        self.similar = Similar(model, self.scorer, self.catalog, timeline, self.ranker)

    def try_a_list(self) -> None:
        """Checks the model end to end, and loads the kernels before any request.

        It adds a like and an erasure, so this recommender must not be used afterwards.
        """
        user, item = self.model.users.ids[0], self.model.items.ids[0]
        self.overlay.apply_activity([Event(Kind.LIKE, 1, user, item, Value.ON, now(), 1, 1)], 1, 1)
        self.catalog.edit(Kind.CATEGORIES, row := np.zeros(1, np.int32), ['["any"]'], [0])
        # Someone who likes the item and follows its liker, so that every signal has work to do.
        profile = Profile(NO_ROWS, row, just_liked=row)
        profile.new_follows = self.people.new_follows(self.overlay.timeline.likes_of(row, 1)[1], [])
        filters = Filters(np.zeros_like(self.catalog.unserved), allowed=Allowed.of(row))
        found = self.ranker.candidates(profile, filters)
        fitted_scores(self.model.ranking, found.values)
        self.described(self.ranker.rank(profile, 1, filters))
        self.ranker.trending(1, filters)
        trained_likers(self.model, row, row)
        self.overlay.timeline.erase(user, 2)

    def catalog_filters(
        self, categories: Sequence[str] = (), excluded: Sequence[str] = ()
    ) -> Filters:
        """Filters for served items in any of `categories`, if given, and in none of `excluded`.

        Call this on the event loop: it reads the overlay, which requests update there.
        """
        allowed = None
        if categories or excluded:
            allowed = self.catalog.categories.allowed(frozenset(categories), frozenset(excluded))
        return Filters(self.catalog.unserved, NO_ROWS, allowed)

    def narrowed(
        self,
        filters: Filters,
        exclude: Sequence[str],
        allow: Sequence[str] | None = None,
        already_shown: bytes = b"",
    ) -> Filters:
        """Adds a request's own ids to the filters. `already_shown` is the cursor's fingerprints."""
        catalog, (hidden, excluded, allowed) = self.catalog, filters
        if exclude or already_shown:
            shown = (
                catalog.ids.fingerprint_rows(unpacked(already_shown)) if already_shown else NO_ROWS
            )
            excluded = (
                np.concatenate((catalog.ids.known_rows(exclude), shown)) if exclude else shown
            )
        if allow is not None:
            rows = catalog.ids.known_rows(allow)
            allowed = Allowed.of(rows if allowed is None else rows[member_mask(rows, allowed.rows)])
        return Filters(hidden, excluded, allowed)

    def unknown_items(self, items: Sequence[str]) -> list[str]:
        """Those that the model was not trained on."""
        return [item for item in dict.fromkeys(items) if self.model.items.row(item) is None]

    def described(self, ranked: Ranked) -> list[dict[str, Any]]:
        """Each item's id, score and, where it has one, title."""
        rows, scores = ranked.rows.tolist(), ranked.scores.tolist()
        ids, titles = self.catalog.ids.take(rows), self.catalog.titles(rows)
        return [
            {"id": item, "score": score, "title": title} if title else {"id": item, "score": score}
            for item, score, title in zip(ids, scores, titles, strict=True)
        ]

    @cached_property
    def _users(self) -> Searcher:
        vectors = self.model.tables.user_vectors
        return Searcher(vectors, np.ones(len(vectors), np.float32))

    def similar_users(self, person: Person, k: int, exclude: Sequence[str]) -> Ranked:
        """Trained users by cosine. Empty with nothing to go on."""
        vector = unit_rows(self.scorer.query(person.profile, personal=True).vector)
        excluded = np.append(
            self.people.not_to_suggest(person), self.model.users.known_rows(exclude)
        )
        hidden = self.overlay.erased_rows | ~(self.scorer.has_taste & vector.any())
        return self._users.top(Query(vector), k, Filters(hidden, excluded))
