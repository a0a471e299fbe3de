"""Items' categories."""

from collections.abc import Sequence

import numpy as np
import orjson

from common.arrays import NO_ROWS, Mask, Rows
from model_store.model import Model
from ranking.catalog.ids import ItemIds
from ranking.filters import Allowed, member_mask

_SCORED = 4  # of an edited item's categories, for the signals; filters see them all
_CACHED_FILTERS, _CACHED_BYTES = 128, 64 * 2**20


class Categories:
    """Edited items with the same list of categories share a *label*: a number for it, from 1."""

    def __init__(self, model: Model, ids: ItemIds) -> None:
        self._model, self._ids = model, ids
        self._labels = np.zeros(ids.room, np.int32)
        self._labelled, self._labelled_count = np.zeros(ids.room, np.int32), 0  # rows, each once
        self._labels_by_text: dict[str, int] = {}
        self._texts = ["[]"]  # by label
        self._scored: list[list[int]] = [[]]  # by label, as in `edited`
        self._labels_with: dict[str, list[int]] = {}  # by category
        self._numbers: dict[str, int] = {}  # the model's rows for categories, and then new ones
        # Each edited item's category numbers plus one, then zeros; -1 first if it has none.
        self.edited = np.zeros((ids.room, _SCORED), np.int32)
        # Not lru_cache on a method, whose reference cycle would keep a replaced model mapped.
        self._cached_rows: dict[object, Allowed] = {}

    def __bool__(self) -> bool:
        return bool(self._labels_with or len(self._model.categories))

    def edit(self, rows: Rows, texts: Sequence[str]) -> None:
        """Each text is a JSON list."""
        for text in dict.fromkeys(texts):
            if text not in self._labels_by_text:
                self._add_label(text)
        if labels := [*map(self._labels_by_text.__getitem__, texts)]:
            used, places = np.unique(labels, return_inverse=True)
            new, count = np.unique(rows[self._labels[rows] == 0]), self._labelled_count
            self._labelled[count : count + len(new)] = new
            self._labels[rows], self._labelled_count = labels, count + len(new)
            self.edited[rows] = np.array([*map(self._scored.__getitem__, used.tolist())])[places]
        self._cached_rows = {}

    def _add_label(self, text: str) -> None:
        label = self._labels_by_text[text] = len(self._texts)
        self._texts.append(text)
        trained, numbers = self._model.categories, []
        for category in orjson.loads(text):
            self._labels_with.setdefault(category, []).append(label)
            if category not in self._numbers:
                row = trained.row(category)
                self._numbers[category] = len(trained) + len(self._numbers) if row is None else row
            numbers.append(self._numbers[category] + 1)
        self._scored.append([*(numbers or [-1]), *[0] * _SCORED][:_SCORED])

    def of(self, row: int) -> list[str]:
        if row >= self._ids.trained or self._labels[row]:
            return list(orjson.loads(self._texts[self._labels[row]]))
        return self._model.categories.ids.take(self._model.item_categories[row].tolist())

    def share_one(self, row: int, others: Rows) -> Mask:
        names = frozenset(self.of(row))
        return member_mask(others, self.allowed(names).rows if names else NO_ROWS)

    def allowed(self, wanted: frozenset[str], excluded: frozenset[str] = frozenset()) -> Allowed:
        """The items in any wanted category, or all if none is, but in no excluded one."""
        # An edit replaces the cache, so another thread can add nothing stale to the new one.
        cached, size = self._cached_rows, self._ids.size
        key = wanted, excluded, 0 if wanted else size
        if (found := cached.get(key)) is None:
            held = sum(rows.nbytes + bits.nbytes for rows, bits in list(cached.values()))
            if len(cached) >= _CACHED_FILTERS or held > _CACHED_BYTES:
                cached.clear()
            rows = self._rows_in(wanted) if wanted else np.arange(size, dtype=np.int32)
            if excluded:
                is_kept = np.ones(len(self._labels), np.bool_)
                is_kept[self._rows_in(excluded)] = False
                rows = rows[is_kept[rows]]
            found = cached[key] = Allowed.of(rows)
        return found

    def _rows_in(self, categories: frozenset[str]) -> Rows:
        """Rising. It reads only these categories and the edited items, as every edit repeats it."""
        model, labelled = self._model, self._labelled[: self._labelled_count]
        parts = [model.category_items[n] for n in model.categories.known_rows(categories)]
        rows = np.concatenate([NO_ROWS, *parts])
        if len(labelled):
            # The spare last place is for any label that is added meanwhile.
            is_wanted = np.zeros(len(self._texts) + 1, np.bool_)
            is_wanted[[n for name in categories for n in self._labels_with.get(name, ())]] = True
            edited = labelled[is_wanted.take(self._labels.take(labelled), mode="clip")]
            rows = np.concatenate([rows[self._labels.take(rows) == 0], edited])
        rows.sort(kind="stable")  # which is quickest for a few rising runs
        return rows[np.diff(rows, prepend=-1) > 0] if len(parts) > 1 else rows
