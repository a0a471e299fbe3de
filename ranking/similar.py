"""Items like an item, where either may be newer than the model."""

import numpy as np

from common.arrays import NO_ROWS, Floats, Rows, unit_rows
from model_store.model import Model
from ranking.catalog import Catalog
from ranking.filters import Filters
from ranking.profile import Profile
from ranking.ranker import Ranker, introduced
from ranking.scorer import Scorer
from ranking.search import Query, Ranked
from ranking.timeline import ITEMS_EARLIER, LATEST, USER, Timeline

_LIKERS, _THEIR_ITEMS, _CATEGORY_ITEMS = 20, 10, 30  # that stand for an item without a vector
_HEAD = 50  # places among which new items are introduced
_NEWEST, _MOST_COMPARED = 200, 12
_LEAST_LIKENESS = 0.3  # a cosine


class Similar:
    def __init__(
        self, model: Model, scorer: Scorer, catalog: Catalog, timeline: Timeline, ranker: Ranker
    ) -> None:
        self._model, self._scorer, self._ranker = model, scorer, ranker
        self._catalog, self._timeline = catalog, timeline

    def _likers(self, row: int) -> list[int]:
        slots: list[int] = []
        entries = self._timeline.entries
        entry = int(self._timeline.items[row, LATEST])
        while entry and len(slots) < _LIKERS:
            slots.append(int(entries[entry, USER]) - 1)
            entry = entries[entry, ITEMS_EARLIER]
        return slots

    def _taste_for(self, rows: Rows) -> Floats:
        tables = self._model.tables
        vectors = unit_rows(tables.item_vectors[rows[rows < len(tables.item_vectors)]])
        return unit_rows(vectors.sum(0) * tables.history_gain)

    def taste_of(self, row: int) -> Floats:
        """For an item with no trained likes: the taste of its likers and of its categories.

        All zeros where it has neither.
        """
        tables, model = self._model.tables, self._model
        total = np.zeros(len(tables.average_user), np.float32)
        for slot in self._likers(row):
            is_trained = slot < len(tables.user_vectors) and not self._timeline.erased_rows[slot]
            if is_trained and self._scorer.has_taste[slot]:
                total += tables.user_vectors[slot]
            else:
                total += self._taste_for(self._timeline.latest_of(slot, _THEIR_ITEMS)[0])
        # What these people share with everyone would point to the best-known items.
        total -= (total @ tables.average_user) * tables.average_user
        groups = [
            model.category_items[n]
            for n in model.categories.known_rows(self._catalog.categories.of(row))
        ]
        # A narrow category says more than a broad one.
        by_category = sum(
            (self._taste_for(rows[:_CATEGORY_ITEMS]) / np.sqrt(len(rows) + 1) for rows in groups),
            0 * total,
        )
        return unit_rows(unit_rows(total) + unit_rows(by_category))

    def rank(self, row: int, k: int, filters: Filters) -> tuple[Ranked, bool]:
        """The list, and whether anything is known of the item. If not, the list is what trends."""
        catalog, scorer, own = self._catalog, self._scorer, np.array([row], np.int32)
        filters = filters.without(own)
        if row < catalog.trained and self._model.tables.item_likes[row]:
            query = scorer.query(Profile(own, NO_ROWS), personal=True)
        elif not (query := Query(self.taste_of(row))).vector.any():
            return self._ranker.trending(k, filters), False

        def search(count: int, filters: Filters) -> Ranked:
            return scorer.for_items.top(query, count, filters)

        alike = self._new_and_alike(row, query.vector, filters)
        rows, scores = search(_HEAD if len(alike) else k, filters)
        return self._ranker.continued(
            Ranked(introduced(rows, alike), scores), k, filters, search
        ), True

    def _new_and_alike(self, row: int, query: Floats, filters: Filters) -> Rows:
        """New items that share a liker or a category with this one, the most alike first."""
        catalog, timeline = self._catalog, self._timeline
        if not (catalog.dates or catalog.size > catalog.trained):
            return NO_ROWS
        theirs = [timeline.latest_of(slot, _THEIR_ITEMS)[0] for slot in self._likers(row)]
        newest = catalog.dates.newest_listed(_NEWEST)
        newest = newest[catalog.categories.share_one(row, newest)]
        rows = np.array([*dict.fromkeys(np.concatenate([*theirs, newest]).tolist())], np.int32)
        rows = rows[catalog.are_new(rows) & filters.admit(rows)][:_MOST_COMPARED]
        taste = unit_rows(query)
        likeness = np.array([self.taste_of(other) @ taste for other in rows.tolist()])
        order = np.argsort(-likeness, kind="stable")
        return np.asarray(rows[order[likeness[order] >= _LEAST_LIKENESS]])
