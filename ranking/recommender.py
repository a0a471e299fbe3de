"""One model version and the live state, ready to answer. Every caller ranks through this."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from common.arrays import NO_ROWS, unit_rows
from live_state.events import Head
from live_state.store import Store
from model_store.storage import Version
from model_store.vocabulary import unpacked
from ranking.overlay import Overlay
from ranking.people import People, Person
from ranking.profile import Profile
from ranking.reader import Reader
from ranking.scorer import Scorer
from ranking.search import Filters, Query, Ranked, Retriever, Searcher, member_mask


class Recommender:
    def __init__(
        self,
        version: Version,
        retriever: Retriever | None = None,
        store: Store | None = None,
        head: Head | None = None,
    ) -> None:
        self.manifest, self.model, self._stored = version.manifest, version.model, version.shortcuts
        self.scorer = Scorer(version.model.tables, retriever)
        self.overlay = Overlay(version, head)
        self.catalog = self.overlay.catalog
        self.people = People(version.model, self.scorer, self.overlay)
        self.reader = Reader(self.people, store)

    def try_a_list(self) -> None:
        """Checks the model end to end, and loads the kernels before any request."""
        scorer = self.scorer
        self.described(
            scorer.items.top(scorer.query(scorer.trained_profile(0)), 1, scorer.unfiltered)
        )

    def catalog_filters(self, categories: Sequence[str] = ()) -> Filters:
        """Filters that leave out hidden items and, if categories are given, items in none of them.

        Call this on the event loop: it reads the overlay, which requests update there.
        """
        allowed = self.catalog.category_rows(frozenset(categories)) if categories else None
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
            shown = catalog.fingerprint_rows(unpacked(already_shown))
            excluded = np.union1d(catalog.known_rows(exclude), shown)
        if allow is not None:
            rows = catalog.known_rows(allow)
            allowed = rows if allowed is None else rows[member_mask(rows, allowed)]
        return Filters(hidden, excluded, allowed)

    def recommend(self, profile: Profile, k: int, filters: Filters) -> Ranked:
        """The user's best k items that pass the filters.

        The start of each trained user's list is stored with the model. That is used if the user
        has not changed, and enough of it passes.
        """
        depth, allowed = self._stored.top_rows.shape[1], filters.allowed
        # How many stored items might pass: twice the allowed share, as tastes cluster.
        likely = depth if allowed is None else 2 * depth * len(allowed) / self.catalog.trained
        if profile.as_trained and k <= likely:
            rows, scores = self._stored.top_rows[profile.row], self._stored.top_scores[profile.row]
            if len(filters.excluded) or allowed is not None or self.catalog.any_unserved:
                keep = filters.admit(rows)
                rows, scores = rows[keep], scores[keep]
            if len(profile.seen):
                keep = ~member_mask(rows, profile.seen)
                rows, scores = rows[keep], scores[keep]
            if len(rows) >= k and rows[k - 1] >= 0:
                return Ranked(rows[:k], scores[:k])
        return self.scorer.rank(profile, k, filters)

    def unknown_items(self, items: Sequence[str]) -> list[str]:
        """Those that the model was not trained on."""
        return [item for item in dict.fromkeys(items) if self.model.items.row(item) is None]

    def described(self, ranked: Ranked) -> list[dict[str, Any]]:
        """Each item's id, score and, where it has one, title."""
        rows, scores = ranked.rows.tolist(), ranked.scores.tolist()
        ids, titles = self.catalog.ids(rows), self.catalog.titles(rows)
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
