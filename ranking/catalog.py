"""A model's items with the live edits over them. Newer items get rows after the trained ones."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from common.arrays import NO_ROWS, Keys, Mask, Rows, Times
from common.events import NO_TIME, Kind, Value
from common.limits import MAX_NEW_ITEMS
from model_store.model import Model
from model_store.vocabulary import fingerprint

SCORED_CATEGORIES = 4  # of an edited item's, for the signal; filters see them all
_CACHED_FILTERS = 64
_NO_AUTHOR = 1  # in `_author_keys`, where 0 means that there is no edit


class Catalog:
    """The arrays have room for every new item from the start, and take memory only once written.

    So they never move, and another thread may read them while requests edit them.
    """

    def __init__(self, model: Model) -> None:
        self._model, self.trained = model, len(model.items)
        self.size, room = self.trained, self.trained + MAX_NEW_ITEMS
        self.version = 0  # rises with every edit
        self._new_ids: list[str] = []
        self._new_rows: dict[str, int] = {}
        self._rows_by_fingerprint: dict[int, int] = {}
        self.new_fingerprints: Keys = np.zeros(MAX_NEW_ITEMS, np.uint64)

        # An item is served if it is not hidden, and is in the catalog or someone likes it.
        self._hidden, self._listed = np.zeros(room, np.bool_), np.zeros(room, np.bool_)
        self._liked, self.unserved = np.zeros(room, np.bool_), np.zeros(room, np.bool_)
        self._hidden[: self.trained], self._listed[: self.trained] = model.hidden, ~model.retired
        self.unserved[: self.trained] = model.hidden | model.retired
        self.any_unserved = bool(self.unserved[: self.trained].any())

        self._titles: dict[int, str] = {}
        self._authors: dict[int, str] = {}
        self._author_keys: Keys = np.zeros(room, np.uint64)
        self._rows_by_author: dict[int, dict[int, None]] = {}  # in the order of their edits
        self._published: dict[int, int] = {}
        self._dates: Times = np.zeros(room, np.int64)  # less NO_TIME, so that 0 means no edit

        # Items with the same categories share a label: a number for that list, from 1.
        self._labels = np.zeros(room, np.int32)
        self._label_numbers: dict[str, int] = {}
        self._label_texts = ["[]"]
        self._labels_with: dict[str, list[int]] = {}  # by category
        self._category_numbers: dict[str, int] = {}  # the model's rows, and then new ones
        self._label_categories: list[list[int]] = [[]]
        # Each edited item's category numbers plus one, then zeros; -1 first if it has none.
        self.edited_categories = np.zeros((room, SCORED_CATEGORIES), np.int32)
        # Not lru_cache on a method, whose reference cycle would keep a replaced model mapped.
        self._cached_rows: dict[frozenset[str], Rows] = {}

    def row(self, item: str) -> int | None:
        row = self._model.items.row(item)
        return self._new_rows.get(item) if row is None else row

    def rows_or_new(self, items: Sequence[str]) -> Rows:
        """Gives a row to each item that has none, or -1 once there is no room."""
        rows, first_new = self._model.items.rows_of(items), self.size
        for place in np.flatnonzero(rows < 0).tolist():
            item = items[place]
            if (row := self._new_rows.get(item)) is None and len(self._new_ids) < MAX_NEW_ITEMS:
                row = self._new_rows[item] = self.trained + len(self._new_ids)
                self._new_ids.append(item)
            rows[place] = -1 if row is None else row
        size = self.trained + len(self._new_ids)
        prints = [*map(fingerprint, self._new_ids[first_new - self.trained :])]
        self._rows_by_fingerprint.update(zip(prints, range(first_new, size), strict=True))
        self.new_fingerprints[first_new - self.trained : size - self.trained] = prints
        self.unserved[first_new:size], self.size = True, size
        return rows

    def known_rows(self, items: Sequence[str]) -> Rows:
        """The distinct rows of those ids that have one, in rising order."""
        return np.array(sorted({row for row in map(self.row, items) if row is not None}), np.int32)

    def fingerprint_rows(self, prints: Sequence[int]) -> Rows:
        new = [row for row in map(self._rows_by_fingerprint.get, prints) if row is not None]
        return np.array([*self._model.items.fingerprint_rows(prints), *new], np.int32)

    def ids(self, rows: Sequence[int]) -> list[str]:
        trained, ids = self.trained, self._model.items.ids
        if self.size == trained:
            return ids.take(rows)
        found = iter(ids.take([row for row in rows if row < trained]))
        return [next(found) if row < trained else self._new_ids[row - trained] for row in rows]

    def titles(self, rows: Sequence[int]) -> list[str]:
        trained, titles = self.trained, self._model.titles
        if self.size == trained and not self._titles:
            return titles.take(rows)
        found = iter(titles.take([row for row in rows if row < trained]))
        return [self._titles.get(row, next(found) if row < trained else "") for row in rows]

    def edit(
        self, kind: str, items: Sequence[str], values: Sequence[str], times: Sequence[int]
    ) -> Rows:
        """Apply shared events of one kind. Returns the rows that they changed."""
        rows = self.rows_or_new(items)
        if (rows < 0).any():
            kept = np.flatnonzero(rows >= 0).tolist()
            rows, values, times = rows[kept], [values[n] for n in kept], [times[n] for n in kept]
        if kind == Kind.HIDDEN:
            self._hidden[rows] = [value == Value.ON for value in values]
        elif kind == Kind.TITLE:
            self._titles.update(zip(rows.tolist(), values, strict=True))
        elif kind == Kind.CATEGORIES:
            self._recategorize(rows, values)
        elif kind == Kind.AUTHOR:
            self._set_authors(rows.tolist(), values)
        elif kind == Kind.PUBLISHED:
            self._published.update(zip(rows.tolist(), map(int, values), strict=True))
            self._dates[rows] = np.array(values, np.int64) - NO_TIME
        elif kind == Kind.LISTED:
            is_undated = (rows >= self.trained) & (self._dates[rows] == 0)
            self._dates[rows[is_undated]] = np.array(times)[is_undated] - NO_TIME
        self._listed[rows] = True
        self._update_unserved(rows)
        self.version += 1
        return rows

    def set_liked(self, new_rows: Rows, liked: Mask) -> None:
        """Whether anyone now likes each of these new items."""
        self._liked[new_rows] = liked
        self._update_unserved(new_rows)

    def _update_unserved(self, rows: Rows) -> None:
        self.unserved[rows] = unserved = self._hidden[rows] | ~(
            self._listed[rows] | self._liked[rows]
        )
        self.any_unserved |= bool(unserved.any())

    def _recategorize(self, rows: Rows, values: Sequence[str]) -> None:
        for text in dict.fromkeys(values).keys() - self._label_numbers.keys():
            label = self._label_numbers[text] = len(self._label_texts)
            self._label_texts.append(text)
            numbers = []
            for category in orjson.loads(text):
                self._labels_with.setdefault(category, []).append(label)
                numbers.append(self._category_number(category) + 1)
            self._label_categories.append(
                [*(numbers or [-1]), *[0] * SCORED_CATEGORIES][:SCORED_CATEGORIES]
            )
        self._labels[rows] = labels = [*map(self._label_numbers.__getitem__, values)]
        if labels:
            self.edited_categories[rows] = [*map(self._label_categories.__getitem__, labels)]
        self._cached_rows.clear()

    def _category_number(self, category: str) -> int:
        if category not in self._category_numbers:
            trained, row = self._model.categories, self._model.categories.row(category)
            unused = len(trained) + len(self._category_numbers)
            self._category_numbers[category] = unused if row is None else row
        return self._category_numbers[category]

    def category_rows(self, categories: frozenset[str]) -> Rows:
        """The items in any of these categories, in rising order."""
        if categories not in self._cached_rows:
            if len(self._cached_rows) == _CACHED_FILTERS:
                del self._cached_rows[next(iter(self._cached_rows))]
            self._cached_rows[categories] = self._find_category_rows(categories)
        return self._cached_rows[categories]

    def _find_category_rows(self, categories: frozenset[str]) -> Rows:
        model = self._model
        trained = [model.category_items[n] for n in model.categories.known_rows(categories)]
        rows = np.concatenate([NO_ROWS, *trained])
        rows = rows[self._labels[rows] == 0]
        if labels := [label for name in categories for label in self._labels_with.get(name, ())]:
            is_wanted = np.zeros(len(self._label_texts), np.bool_)
            is_wanted[labels] = True
            rows = np.concatenate(
                [rows, np.flatnonzero(is_wanted[self._labels[: self.size]])], dtype=np.int32
            )
        rows = np.sort(rows)
        return rows[np.diff(rows, prepend=-1) > 0]  # np.unique takes twenty times as long

    def _set_authors(self, rows: list[int], authors: Sequence[str]) -> None:
        for row, author in zip(rows, authors, strict=True):
            if old := self._authors.get(row):
                del self._rows_by_author[fingerprint(old)][row]
            self._authors[row] = author
            self._author_keys[row] = key = fingerprint(author) if author else _NO_AUTHOR
            if author:
                self._rows_by_author.setdefault(key, {})[row] = None

    @property
    def has_authors(self) -> bool:
        return bool(self._authors or len(self._model.authored.rows))

    def author_keys(self, rows: Rows) -> Keys:
        """The fingerprints of the items' authors. Without one, 0 or 1."""
        return self._edited_or_trained(self._author_keys[rows], self._model.author_keys, rows)

    def dates(self, rows: Rows) -> Times:
        """When each item was published or, failing that, first heard of. Otherwise NO_TIME."""
        edited = self._dates[rows]
        return np.where(
            edited,
            edited + NO_TIME,
            self._edited_or_trained(edited * 0, self._model.dates, rows, NO_TIME),
        )

    def _edited_or_trained(
        self, edited: NDArray[Any], trained: NDArray[Any], rows: Rows, neither: int = 0
    ) -> NDArray[Any]:
        stored = np.where(rows < self.trained, trained.take(rows, mode="clip"), neither)
        return np.where(edited, edited, stored)

    def rows_by(self, authors: Keys, each: int) -> Rows:
        """These authors' items: for each, that many of the newest trained and the last edited."""
        rows = self._model.authored.newest(authors, each)
        if not self._authors:
            return rows
        found = filter(None, map(self._rows_by_author.get, authors.tolist()))
        edited = [row for theirs in found for row in [*islice(reversed(theirs), each)]]
        return np.concatenate([rows[self._author_keys[rows] == 0], np.array(edited, np.int32)])

    def entry(self, item: str) -> dict[str, object] | None:
        """What `GET /items/{id}` says, or None for an item that nobody has listed or likes."""
        model, row = self._model, self.row(item)
        if row is None or not (row < self.trained or self._listed[row] or self._liked[row]):
            return None
        categories, author, published = [], "", NO_TIME
        if row < self.trained:
            categories = model.categories.ids.take(model.item_categories[row].tolist())
            author, published = model.authors[row], int(model.published[row])
        if label := self._labels[row]:
            categories = orjson.loads(self._label_texts[label])
        published = self._published.get(row, published)
        return {
            "id": item,
            "title": self.titles([row])[0] or None,
            "categories": categories,
            "hidden": bool(self.unserved[row]),
            "author": self._authors.get(row, author) or None,
            "published": None if published == NO_TIME else rfc_3339(published),
        }


def rfc_3339(milliseconds: int) -> str:
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)
    return moment.isoformat(timespec="milliseconds" if milliseconds % 1_000 else "seconds") + "Z"
