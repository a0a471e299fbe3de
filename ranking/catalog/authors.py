"""Items' authors. An author is known by the fingerprint of their id, and need not be a user."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from common.arrays import Keys, Rows
from model_store.model import Model
from model_store.vocabulary import fingerprint
from ranking.catalog.ids import ItemIds

_REMOVED = 1  # in `_keys`, where 0 means that there is no edit


class Authors:
    def __init__(self, model: Model, ids: ItemIds) -> None:
        self._model, self._ids = model, ids
        self._edits: dict[int, str] = {}
        self._keys: Keys = np.zeros(ids.room, np.uint64)
        self._rows: dict[int, dict[int, None]] = {}  # by author, in the order of their edits

    def __bool__(self) -> bool:
        return bool(self._edits or len(self._model.authored.rows))

    def edit(self, rows: Rows, authors: Sequence[str]) -> None:
        for row, author in zip(rows.tolist(), authors, strict=True):
            if old := self._edits.get(row):
                del self._rows[fingerprint(old)][row]
            self._edits[row] = author
            self._keys[row] = key = fingerprint(author) if author else _REMOVED
            if author:
                self._rows.setdefault(key, {})[row] = None

    def of(self, row: int) -> str:
        return self._edits.get(row, self._model.authors[row] if row < self._ids.trained else "")

    def keys(self, rows: Rows) -> Keys:
        edited = self._keys[rows]
        return np.where(edited, edited, self._ids.trained_or(0, self._model.author_keys, rows))

    def rows_by(self, authors: Keys, each: int) -> Rows:
        """These authors' items: for each, that many of the newest trained and the last edited."""
        rows = self._model.authored.newest(authors, each)
        if not self._edits:
            return rows
        edited: list[int] = []
        for theirs in filter(None, map(self._rows.get, authors.tolist())):
            edited += islice(reversed(theirs), each)
        return np.concatenate([rows[self._keys[rows] == 0], np.array(edited, np.int32)])
