"""A model's catalog and users, with the live edits and erasures laid over them."""

from collections.abc import Sequence

import numpy as np
import orjson

from common.arrays import NO_ROWS, Rows
from live_state import changes
from live_state.changes import Shared
from model_store.model import Model

_CACHED_FILTERS = 64


class Overlay:
    """One worker's copy of the shared record, as of `revision`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.revision = 0
        self.erased: set[str] = set()
        self.erased_rows = np.zeros(len(model.users), np.bool_)
        self.hidden_rows = model.hidden.copy()
        self.any_hidden = bool(model.hidden.any())
        self._hidden: dict[str, bool] = {}
        self._titles: dict[str, str] = {}
        self._categories: dict[str, list[str]] = {}
        self._recategorized = np.zeros(len(model.items), np.bool_)
        self._added_rows: dict[str, set[int]] = {}  # by category
        # Not lru_cache on a method, whose reference cycle would keep a replaced model mapped.
        self._cached_rows: dict[frozenset[str], Rows] = {}

    def apply(self, shared: Shared) -> None:
        if shared.revision <= self.revision:
            return  # another request has fetched these already
        for field, value in shared.fields.items():
            kind, name = field[0], field[1:]
            if kind == changes.ERASED:
                self.erased.add(name)
                self.erased_rows[self._model.users.known_rows([name])] = True
            elif kind == changes.HIDDEN:
                self._hidden[name] = value == changes.ON
                self.hidden_rows[self._model.items.known_rows([name])] = self._hidden[name]
                self.any_hidden |= self._hidden[name]
            elif kind == changes.TITLE:
                self._titles[name] = value
            else:
                self._recategorize(name, orjson.loads(value))
        self.revision = shared.revision

    def _recategorize(self, item: str, categories: list[str]) -> None:
        if (row := self._model.items.row(item)) is not None:
            for category in self._categories.get(item, ()):
                self._added_rows[category].discard(row)
            for category in categories:
                self._added_rows.setdefault(category, set()).add(row)
            self._recategorized[row] = True
            self._cached_rows.clear()
        self._categories[item] = categories

    def category_rows(self, categories: frozenset[str]) -> Rows:
        """The items in any of these categories."""
        if categories not in self._cached_rows:
            if len(self._cached_rows) == _CACHED_FILTERS:
                del self._cached_rows[next(iter(self._cached_rows))]
            self._cached_rows[categories] = self._find_category_rows(categories)
        return self._cached_rows[categories]

    def _find_category_rows(self, categories: frozenset[str]) -> Rows:
        model = self._model
        trained = [model.category_items[n] for n in model.categories.known_rows(categories)]
        rows = np.concatenate([NO_ROWS, *trained])
        added = [row for category in categories for row in self._added_rows.get(category, ())]
        rows = np.sort(
            np.concatenate([rows[~self._recategorized[rows]], np.array(added, np.int32)])
        )
        return rows[np.diff(rows, prepend=-1) > 0]  # np.unique takes twenty times as long

    def user_row(self, user: str) -> int | None:
        """An erased id may sign up again, but nothing that a model holds on it counts."""
        return None if user in self.erased else self._model.users.row(user)

    def titles(self, rows: Sequence[int], ids: Sequence[str]) -> list[str]:
        trained = self._model.titles.take(rows)
        return list(map(self._titles.get, ids, trained)) if self._titles else trained

    def item(self, item: str) -> dict[str, object] | None:
        """The catalog's entry, or None for an item in neither the model nor the live catalog."""
        model, row = self._model, self._model.items.row(item)
        if row is not None:
            title = model.titles[row]
            categories = model.categories.ids.take(model.item_categories[row].tolist())
        elif item in self._hidden or item in self._titles or item in self._categories:
            title, categories = "", []
        else:
            return None
        return {
            "id": item,
            "title": self._titles.get(item, title) or None,
            "categories": self._categories.get(item, categories),
            "hidden": self._hidden.get(item, row is not None and bool(model.hidden[row])),
        }
