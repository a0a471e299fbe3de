"""What the catalog says of an item: its categories, its author, and that it is new."""

from typing import ClassVar

import numpy as np

from common.arrays import NO_ROWS, Floats, Keys, Mask, Offsets, Rows
from common.events import NO_TIME
from model_store.vocabulary import fingerprint_array
from ranking.compiled import kernel
from ranking.filters import member_mask
from ranking.primitives import prefetch
from ranking.profile import Profile
from ranking.signals.signal import NOTHING_FOUND, Finding, Moment, Signal, distinct
from ranking.timeline import COUNT, TRAINED_COUNT

LAST_ITEMS = 20  # whose categories stand for the user's interests
# Counted back from the model's last like or its newest item; with neither, from now.
_FRESH_FOR = 14 * 86_400_000
_FEW_LIKES = 3  # an item with this many can be left to the other signals
_NEWEST = 1_000  # of the whole catalog, which are matched with the user's categories
_EACH_AUTHOR, _MOST_AUTHORS = 5, 1_000
_OFFERED = 20
_LEAST_INTEREST = 0.15  # the share of the user's likes that a category needs, to introduce an item
_MOST_CATEGORIES = 8  # of one item

# Each trained item's categories, and those of edited items as `Categories.edited` has them.
Categories = tuple[Offsets, Rows, Rows]


class Fresh(Signal):
    name = "new"
    values: ClassVar = {"interest": 0, "followed_author": 0, "is_fresh": 0}

    @property
    def _since(self) -> int:
        end = int(self.model.recent.end[0])
        return (self.catalog.dates.now() if end == NO_TIME else end) - _FRESH_FOR

    def _are_fresh(self, rows: Rows) -> Mask:
        """Recent or newer than the model, published by now, and with few likes."""
        catalog, items, dates = self.catalog, self.timeline.items, self.catalog.dates.stored(rows)
        likes = catalog.trained_likes(rows) + items[rows, COUNT] - items[rows, TRAINED_COUNT]
        is_recent = (dates > self._since) | (rows >= catalog.trained)
        return np.asarray(is_recent & (dates <= catalog.dates.now()) & (likes < _FEW_LIKES))

    def _followed_authors(self, profile: Profile) -> Keys:
        others = fingerprint_array(profile.other_follows[:_MOST_AUTHORS])
        return np.sort(
            np.concatenate([self.model.user_keys[profile.follows[:_MOST_AUTHORS]], others])
        )

    def find(self, moment: Moment) -> Finding:
        catalog, profile, filters = self.catalog, moment.profile, moment.filters
        if not (
            catalog.dates or ((catalog.categories or catalog.authors) and not moment.is_cautious)
        ):
            return NOTHING_FOUND
        stored, marks = self.model.item_categories, self.scratch.marks
        categories = stored.offsets, stored.rows, catalog.categories.edited
        liked = distinct(np.concatenate([moment.latest, profile.likes[:LAST_ITEMS]]), marks)[
            :LAST_ITEMS
        ]
        authors = self._followed_authors(profile) if catalog.authors else None

        offers = [NO_ROWS]
        if authors is not None and len(theirs := catalog.authors.rows_by(authors, _EACH_AUTHOR)):
            theirs = catalog.dates.newest_first(theirs[self._are_fresh(theirs)])
            offers.append(self.best(theirs, np.ones(len(theirs), np.float32), _OFFERED, filters))
        if len(newest := catalog.dates.newest_listed(_NEWEST, self._since)):
            interest = _interest(categories, liked, newest, marks) - np.float32(
                _LEAST_INTEREST - 1e-6
            )
            matching = self.best(newest, interest, 2 * _OFFERED, filters)
            offers.append(matching[self._are_fresh(matching)][:_OFFERED])
        offered = np.concatenate(offers) if len(offers) > 1 else NO_ROWS

        def fill(rows: Rows, out: Floats) -> None:
            if catalog.categories:
                out[0] = _interest(categories, liked, rows, marks)
            if authors is not None:
                out[1] = member_mask(catalog.authors.keys(rows), authors)
            if len(offered):
                out[2] = member_mask(rows, np.sort(offered))

        return Finding(offered, fill, offered)


@kernel
def _categories_of(categories: Categories, rows: Rows) -> tuple[Rows, Rows]:
    """The items' first few categories end to end, and the place in `rows` of each one's item."""
    offsets, trained, edited = categories
    numbers, places = np.empty((2, len(rows) * _MOST_CATEGORIES), np.int32)
    count = 0
    for row in rows:
        prefetch(edited, row)
        prefetch(offsets, row)
    for place, row in enumerate(rows):
        if edited[row, 0] or row >= len(offsets) - 1:
            for n in range(edited.shape[1]):
                numbers[count], places[count] = edited[row, n] - 1, place
                count += edited[row, n] > 0
        else:
            for n in range(offsets[row], min(offsets[row + 1], offsets[row] + _MOST_CATEGORIES)):
                numbers[count], places[count] = trained[n], place
                count += 1
    return numbers[:count], places[:count]


@kernel
def _interest(categories: Categories, liked: Rows, rows: Rows, marks: Rows) -> Floats:
    """For each row, the largest share of the liked items that one of its categories has."""
    last, shares = len(marks) - 1, np.zeros(len(rows), np.float32)
    wanted, _ = _categories_of(categories, liked)
    for number in wanted:
        marks[min(number, last)] += 1
    numbers, places = _categories_of(categories, rows if len(wanted) else rows[:0])
    for n, place in enumerate(places):
        shares[place] = max(shares[place], marks[min(numbers[n], last)] / len(liked))
    for number in wanted:
        marks[min(number, last)] = 0
    return shares
