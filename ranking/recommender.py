"""One model version and the live state, ready to answer. Every caller ranks through this."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from common.arrays import NO_ROWS, unit_rows
from live_state.store import Store
from model_store.storage import Version
from ranking.people import People
from ranking.profile import Profile
from ranking.retrievers import best_retriever
from ranking.scorer import Scorer
from ranking.search import Filters, Query, Ranked, Searcher, member_mask


class Recommender:
    def __init__(self, version: Version, store: Store | None) -> None:
        self.manifest, self.model, self._stored = version.manifest, version.model, version.shortcuts
        tables = version.model.tables
        self.scorer = Scorer(tables, best_retriever(tables, version.shortcuts.quantized))
        self.people = People(version.model, self.scorer, store)

    def catalog_filters(self, categories: Sequence[str] = ()) -> Filters:
        """Filters that leave out hidden items and, if categories are given, items in none of them.

        Call this on the event loop: it reads the overlay, which requests update there.
        """
        overlay = self.people.overlay
        allowed = overlay.category_rows(frozenset(categories)) if categories else None
        return Filters(overlay.hidden_rows, NO_ROWS, allowed)

    def narrowed(
        self,
        filters: Filters,
        exclude: Sequence[str],
        allow: Sequence[str] | None = None,
        already_shown: bytes = b"",
    ) -> Filters:
        """Adds a request's own ids to the filters. `already_shown` is the cursor's fingerprints."""
        items, (hidden, excluded, allowed) = self.model.items, filters
        if exclude or already_shown:
            excluded = np.union1d(items.known_rows(exclude), items.fingerprint_rows(already_shown))
        if allow is not None:
            rows = items.known_rows(allow)
            allowed = rows if allowed is None else rows[member_mask(rows, allowed)]
        return Filters(hidden, excluded, allowed)

    def recommend(self, profile: Profile, k: int, filters: Filters) -> Ranked:
        """The user's best k items that pass the filters.

        The start of each trained user's list is stored with the model. That is used if the user
        has not changed, and enough of it passes.
        """
        depth, allowed = self._stored.top_rows.shape[1], filters.allowed
        # How many stored items might pass: twice the allowed share, as tastes cluster.
        likely = depth if allowed is None else 2 * depth * len(allowed) / len(filters.hidden)
        if profile.as_trained and k <= likely:
            rows, scores = self._stored.top_rows[profile.row], self._stored.top_scores[profile.row]
            if len(filters.excluded) or allowed is not None or self.people.overlay.any_hidden:
                keep = filters.admit(rows)
                rows, scores = rows[keep], scores[keep]
            if len(profile.seen):
                keep = ~member_mask(rows, profile.seen)
                rows, scores = rows[keep], scores[keep]
            if len(rows) >= k and rows[k - 1] >= 0:
                return Ranked(rows[:k], scores[:k])
        return self.scorer.rank(profile, k, filters)

    def described(self, ranked: Ranked) -> list[dict[str, Any]]:
        """Each item's id, score and, where it has one, title."""
        rows, scores = ranked.rows.tolist(), ranked.scores.tolist()
        ids = self.model.items.ids.take(rows)
        titles = self.people.overlay.titles(rows, ids)
        return [
            {"id": item, "score": score, "title": title} if title else {"id": item, "score": score}
            for item, score, title in zip(ids, scores, titles, strict=True)
        ]

    @cached_property
    def _users(self) -> Searcher:
        vectors = self.model.tables.user_vectors
        return Searcher(vectors, np.ones(len(vectors), np.float32))

    def similar_users(self, profile: Profile, k: int) -> Ranked:
        """Trained users by cosine, without the user's friends. Empty with nothing to go on."""
        vector = unit_rows(self.scorer.query(profile, personal=True).vector)
        known = (
            np.append(profile.follows, np.int32(profile.row))
            if profile.row >= 0
            else profile.follows
        )
        hidden = self.people.overlay.erased_rows | ~(self.scorer.has_taste & vector.any())
        return self._users.top(Query(vector), k, Filters(hidden, known))
