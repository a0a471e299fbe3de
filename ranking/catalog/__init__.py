"""A model's items with the live edits over them. Newer items get rows after the trained ones.

Arrays here have room for every new item from the start, and take memory only once written. So they
never move, and another thread may read them while requests edit them.
"""

from collections.abc import Sequence

import numpy as np

from common.arrays import Floats, Mask, Rows
from common.events import Kind, Value
from model_store.model import Model
from ranking.catalog.authors import Authors
from ranking.catalog.categories import Categories
from ranking.catalog.dates import Dates
from ranking.catalog.ids import ItemIds
from ranking.timeline import COUNT, Timeline


class Catalog:
    def __init__(self, model: Model, timeline: Timeline) -> None:
        self._model, self._timeline = model, timeline
        self.ids = ItemIds(model)
        self.trained, room = self.ids.trained, self.ids.room
        self.categories = Categories(model, self.ids)
        self.authors = Authors(model, self.ids)
        self.dates = Dates(model, self.ids, timeline)
        self._titles: list[str] = []  # by row. A dict of millions would stall requests as it grew
        self.has_live_title = np.zeros(room, np.bool_)
        # An item is served if it is not hidden, and is listed or is new and liked by someone.
        self._hidden, self._listed, self.unserved = np.zeros((3, room), np.bool_)
        self._hidden[: self.trained], self._listed[: self.trained] = model.hidden, ~model.retired
        self.unserved[: self.trained] = model.hidden | model.retired
        self.any_unserved = bool(self.unserved[: self.trained].any())

    @property
    def size(self) -> int:
        return self.ids.size

    def rows_or_new(self, items: Sequence[str]) -> Rows:
        """Gives a row to each item that has none, or -1 once there is no room."""
        rows = self.ids.add(items)
        self._update_unserved(rows[rows >= self.trained])
        return rows

    def edit(self, kind: str, rows: Rows, values: Sequence[str], times: Sequence[int]) -> None:
        """Apply shared events of one kind."""
        if (rows < 0).any():
            kept = np.flatnonzero(rows >= 0).tolist()
            rows, values, times = rows[kept], [values[n] for n in kept], [times[n] for n in kept]
        if kind == Kind.HIDDEN:
            self._hidden[rows] = [value == Value.ON for value in values]
        elif kind == Kind.TITLE:
            self._titles += [""] * (int(rows.max(initial=-1)) + 1 - len(self._titles))
            for row, title in zip(rows.tolist(), values, strict=True):
                self._titles[row] = title
            self.has_live_title[rows] = True
        elif kind == Kind.CATEGORIES:
            self.categories.edit(rows, values)
        elif kind == Kind.AUTHOR:
            self.authors.edit(rows, values)
        elif kind == Kind.PUBLISHED:
            self.dates.publish(rows, np.array(values, np.int64))
        elif kind == Kind.LISTED:
            self.dates.first_listed(rows, np.array(times, np.int64))
        self._listed[rows] = True
        self._update_unserved(rows)

    def follow_likes(self) -> None:
        """A new item is served from its first like, and no longer once that is taken back."""
        if len(rows := self._timeline.take_changed()):
            self._update_unserved(rows[rows >= self.trained])

    def _update_unserved(self, rows: Rows) -> None:
        if len(rows):
            is_liked = (rows >= self.trained) & (self._timeline.items[rows, COUNT] > 0)
            self.unserved[rows] = unserved = self._hidden[rows] | ~(self._listed[rows] | is_liked)
            self.any_unserved |= bool(unserved[rows < self.trained].any())

    def trained_likes(self, rows: Rows) -> Floats:
        return self.ids.trained_or(0, self._model.tables.item_likes, rows)

    def are_new(self, rows: Rows) -> Mask:
        """Which of the items the model knows no like of."""
        return np.asarray(self.trained_likes(rows) == 0)

    def titles(self, rows: Sequence[int]) -> list[str]:
        trained, titles = self.trained, self._model.titles
        if self.size == trained and not self._titles:
            return titles.take(rows)
        found = iter(titles.take([row for row in rows if row < trained]))
        stored = [next(found) if row < trained else "" for row in rows]
        is_live, live = self.has_live_title.data, self._titles
        return [live[row] if is_live[row] else old for row, old in zip(rows, stored, strict=True)]

    def entry(self, item: str) -> dict[str, object] | None:
        """What `GET /items/{id}` says, or None for an item that nobody has listed or likes."""
        row = self.ids.row(item)
        if row is None or (row >= self.trained and self.unserved[row] and not self._listed[row]):
            return None
        return {
            "id": item,
            "title": self.titles([row])[0] or None,
            "categories": self.categories.of(row),
            "hidden": bool(self.unserved[row]),
            "author": self.authors.of(row) or None,
            "published": self.dates.published(row),
        }
