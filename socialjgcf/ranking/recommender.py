"""One model version and the live state, ready to answer. Every caller ranks through this."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from socialjgcf.arrays import NO_ROWS, unit_rows
from socialjgcf.live_state.store import Store
from socialjgcf.model_store.files import Version
from socialjgcf.ranking.index import best_retriever
from socialjgcf.ranking.people import People
from socialjgcf.ranking.scorer import Profile, Scorer
from socialjgcf.ranking.search import Filters, Query, Ranked, Searcher, member_mask


class Recommender:
    def __init__(self, version: Version, store: Store | None) -> None:
        self.manifest, self.model, self._index = version.manifest, version.model, version.index
        tables = version.model.tables
        self.scorer = Scorer(tables, best_retriever(tables, version.index.quantized))
        self.people = People(version.model, self.scorer, store)

    def catalog_filters(self, categories: Sequence[str] = ()) -> Filters:
        """Without hidden items, and within any of the categories. Not for other threads."""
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
        """`already_shown` holds the fingerprints of the items on earlier pages."""
        items, (hidden, blocked, allowed) = self.model.items, filters
        if exclude or already_shown:
            blocked = np.union1d(items.known_rows(exclude), items.fingerprint_rows(already_shown))
        if allow is not None:
            rows = items.known_rows(allow)
            allowed = rows if allowed is None else rows[member_mask(rows, allowed)]
        return Filters(hidden, blocked, allowed)

    def recommend(self, profile: Profile, k: int, filters: Filters) -> Ranked:
        """The start of an unchanged user's list was ranked at publication, by the same code."""
        depth, allowed = self._index.top_rows.shape[1], filters.allowed
        likely = depth if allowed is None else 2 * depth * len(allowed) / len(filters.hidden)
        if profile.as_trained and k <= likely:
            rows, scores = self._index.top_rows[profile.row], self._index.top_scores[profile.row]
            if len(filters.blocked) or allowed is not None or self.people.overlay.any_hidden:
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
            np.append(profile.friends, np.int32(profile.row))
            if profile.row >= 0
            else profile.friends
        )
        hidden = self.people.overlay.erased_rows | ~(self.scorer.has_taste & vector.any())
        return self._users.top(Query(vector), k, Filters(hidden, known))
