"""Items' ids and rows. New rows are given in order of arrival, so they differ between workers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common.arrays import Keys, Rows
from common.limits import MAX_NEW_ITEMS
from model_store.model import Model
from model_store.vocabulary import fingerprint_array

_PARTS = 256


class ItemIds:
    def __init__(self, model: Model) -> None:
        self._items, self.trained = model.items, len(model.items)
        self.size, self.room = self.trained, self.trained + MAX_NEW_ITEMS
        self._new_ids: list[str] = []
        # In parts, by each id's hash. One dict of millions would stall requests as it grew.
        self._new_rows: list[dict[str, int]] = [{} for _ in range(_PARTS)]
        self._new_fingerprints: Keys = np.zeros(MAX_NEW_ITEMS, np.uint64)

    def row(self, item: str) -> int | None:
        row = self._items.row(item)
        return self._new_rows[hash(item) % _PARTS].get(item) if row is None else row

    def add(self, items: Sequence[str]) -> Rows:
        """Each item's row, which is new if it had none, or -1 once there is no room."""
        rows, ids = self._items.rows_of(items), self._new_ids
        if len(absent := np.flatnonzero(rows < 0)):
            before, found = len(ids), []
            for item in map(items.__getitem__, absent.tolist()):
                known = self._new_rows[hash(item) % _PARTS]
                if (row := known.get(item, -1)) < 0 and len(ids) < MAX_NEW_ITEMS:
                    row = known[item] = self.trained + len(ids)
                    ids.append(item)
                found.append(row)
            self._new_fingerprints[before : len(ids)] = fingerprint_array(ids[before:])
            rows[absent], self.size = found, self.trained + len(ids)
        return rows

    def known_rows(self, items: Sequence[str]) -> Rows:
        """The distinct rows of those ids that have one, in rising order."""
        return np.array(sorted({row for row in map(self.row, items) if row is not None}), np.int32)

    def fingerprint_rows(self, prints: Sequence[int]) -> Rows:
        rows = self._items.fingerprint_rows(prints)
        if len(rows) < len(prints):  # so some are new, or gone
            new = self._new_fingerprints[: len(self._new_ids)]
            rows += (
                np.flatnonzero(np.isin(new, np.array(prints, np.uint64))) + self.trained
            ).tolist()
        return np.array(rows, np.int32)

    def take(self, rows: Sequence[int]) -> list[str]:
        trained, ids = self.trained, self._items.ids
        if self.size == trained:
            return ids.take(rows)
        found = iter(ids.take([row for row in rows if row < trained]))
        return [next(found) if row < trained else self._new_ids[row - trained] for row in rows]

    def in_fixed_order(self, rows: Rows | None) -> Rows:
        """Rising rows, or all, in an order that every worker shares."""
        rows = np.arange(self.size, dtype=np.int32) if rows is None else rows
        trained, new = np.split(rows, [rows.searchsorted(self.trained)])
        return np.concatenate([trained, new[self._new_fingerprints[new - self.trained].argsort()]])

    def trained_or(self, default: int, values: NDArray[Any], rows: Rows) -> NDArray[Any]:
        """The model's value for each trained row, and `default` for a new one."""
        found = values.take(rows, mode="clip")
        found[rows >= self.trained] = default
        return found
