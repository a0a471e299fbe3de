"""The latest likes and views in their order, linked by user and by item, as in Twitter's GraphJet.

It starts from the end of the model's log and follows the store's activity. It depends only on what
the store holds now, so every worker has the same, however long it has run.

Age is counted in likes, not in seconds: the *clock*. So an old dump does not fade to nothing when
today's first like arrives. The model's likes have clocks below zero.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common.arrays import Floats, Offsets, Rows, Times
from common.events import NO_TIME, VIEW_STRENGTH
from common.limits import MAX_NEW_ITEMS, MAX_NEW_USERS
from live_state.events import ACTIVITY_WINDOW
from model_store.model import Model
from ranking.compiled import kernel, leaf

# An entry's columns. Entry 0 is never used, so that 0 can mean none, and USER holds a slot plus 1.
USER, ITEM, CLOCK, IS_VIEW, USERS_EARLIER, USERS_LATER, ITEMS_EARLIER, ITEMS_LATER = range(8)
TIME, SEQUENCE = range(2)  # and those of its stamps
# An item's columns. The first three are its likes, decayed by each half-life until AS_OF.
HALF_LIVES = 3
AS_OF, COUNT, TRAINED_COUNT, LATEST, EARLIEST = range(HALF_LIVES, 8)
LIKE, VIEW, UNDO_LIKE, UNDO_VIEW, NOTHING = range(5)  # what an event does

_LATE = 3_600_000  # an event whose time is further behind the latest counts as that much older

_wide: Any = np.int64  # with one type for every number, numba compiles each kernel once

Entries = NDArray[np.int32]
Items = NDArray[np.float64]
# Entries, each user's latest, items, half-lives, and rows that gained a first like or lost a last.
State = tuple[Entries, Rows, Items, NDArray[np.float64], Rows]


class Timeline:
    """Its arrays never move, and take memory only once written. So other threads may read them."""

    def __init__(self, model: Model) -> None:
        self._model, recent = model, model.recent
        self.first_live = len(recent.users) + 1  # the entries from here on are a ring
        size = self.first_live + ACTIVITY_WINDOW
        self.entries: Entries = np.zeros((size, 8), np.int32)
        self.stamps: Times = np.zeros((size, 2), np.int64)
        self.users_latest: Rows = np.zeros(len(model.users) + MAX_NEW_USERS, np.int32)
        self.items: Items = np.zeros((len(model.items) + MAX_NEW_ITEMS, 8))
        self.half_lives, self._trained_likes = recent.half_lives, model.tables.item_likes
        self._changed = np.zeros(3 * size, np.int32)  # its first number is how many follow
        self._state = self.entries, self.users_latest, self.items, self.half_lives, self._changed
        # Someone who is back has their old slot, but not the vector in the model's row.
        self.erased_rows = np.zeros(len(model.users), np.bool_)
        self._new_slots: dict[str, int] = {}
        self.position = 0  # in the store's activity
        self.now = 0  # the clock
        self.latest_time = int(recent.times[-1]) if len(recent.times) else NO_TIME
        self.version = 0  # rises with every change
        self.is_empty = not len(recent.users)
        self.stamps[1 : self.first_live, TIME] = recent.times
        _start(self._state, recent.users, recent.items, recent.are_views)

    def slot(self, user: str) -> int | None:
        """A user's number here: their row in the model, or one after those."""
        row = self._model.users.row(user)
        return self._new_slots.get(user) if row is None else row

    def slots(self, users: Sequence[str]) -> Rows:
        """Each one's slot, or -1. Quickest for users whom the model lacks."""
        found = [self._new_slots.get(user) or self.slot(user) for user in users]
        return np.array([-1 if slot is None else slot for slot in found], np.int32)

    def _slots_or_new(self, users: Sequence[str]) -> Rows:
        slots, known = self._model.users.rows_of(users), self._new_slots
        for place in np.flatnonzero(slots < 0).tolist():
            if len(known) < MAX_NEW_USERS:
                known.setdefault(users[place], len(self._model.users) + len(known))
            slots[place] = known.get(users[place], -1)
        return slots

    def add(self, users: Sequence[str], rows: Rows, numbers: NDArray[np.int64]) -> None:
        """`numbers` has a row for each event: its action, position, clock, time and sequence."""
        likes_per_millisecond = float(self._model.recent.pace[0])
        ring = self.first_live, self.position, self.latest_time, likes_per_millisecond
        self.latest_time = _add(
            self._state, self.stamps, self._slots_or_new(users), rows, numbers, *ring
        )
        self.position, self.is_empty = int(numbers[-1, 1]), False
        self.version += 1

    def advance(self, position: int, now: int) -> None:
        """Catch up with the store's head, and forget what has left the window."""
        if (position, now) != (self.position, self.now):
            _evict(self._state, self.first_live, self.position, position)
            self.position, self.now = position, now
            self.version += 1

    def erase(self, user: str, before: int) -> None:
        """Forget the user's likes from before a sequence."""
        if (slot := self.slot(user)) is not None and self.users_latest[slot]:
            _erase(self._state, self.stamps, slot, before)
            self.version += 1

    def take_changed(self) -> Rows:
        """The items that have gained a first like or lost their last, since the last call."""
        rows, self._changed[0] = self._changed[1 : self._changed[0] + 1].copy(), 0
        return rows

    def latest_of(self, slot: int, count: int) -> tuple[Rows, Floats]:
        """A user's last items, latest first, and how long ago each was."""
        return _latest_of(self.entries, self.users_latest[slot], count, self.now)

    def likes_of(self, slots: Rows, each: int) -> tuple[Rows, tuple[Offsets, Rows, Floats]]:
        """The places of those with no taste to show here, and the others' last trained items.

        Those are lists of rows, with each like's strength.
        """
        return _likes_of(self.entries, self.users_latest, slots, each, self._trained_likes)

    def active_items(self, count: int) -> Rows:
        """The items of the last `count` entries, with repeats."""
        return _active_items(self.entries, self.first_live, self.position, count)


@leaf
def _weigh(state: State, entry: int, sign: float) -> None:
    """Add an entry to its item's counts, or take it away."""
    entries, _, items, half_lives, changed = state
    row, clock = entries[entry, ITEM], entries[entry, CLOCK]
    item, strength = items[row], sign * (VIEW_STRENGTH if entries[entry, IS_VIEW] else 1.0)
    was_unliked = item[COUNT] == 0
    as_of = clock if was_unliked else max(item[AS_OF], clock)
    for n in range(HALF_LIVES):
        kept = 0.0 if was_unliked else item[n] * 2.0 ** ((item[AS_OF] - as_of) / half_lives[n])
        item[n] = max(kept + strength * 2.0 ** ((clock - as_of) / half_lives[n]), 0.0)
    item[AS_OF] = as_of
    item[COUNT] += sign
    if was_unliked or item[COUNT] == 0:
        changed[0] += 1
        changed[changed[0]] = row
    if item[COUNT] == 0:
        item[:HALF_LIVES] = 0


@leaf
def _link(state: State, entry: int, slot: int, row: int, clock: int, is_view: bool) -> None:
    entries, users_latest, items, _, _ = state
    mine, theirs, own = users_latest[slot], int(items[row, LATEST]), entries[entry]
    own[USER], own[ITEM], own[CLOCK], own[IS_VIEW] = slot + 1, row, clock, is_view
    own[USERS_EARLIER], own[USERS_LATER], own[ITEMS_EARLIER], own[ITEMS_LATER] = mine, 0, theirs, 0
    if mine:
        entries[mine, USERS_LATER] = entry
    if theirs:
        entries[theirs, ITEMS_LATER] = entry
    else:
        items[row, EARLIEST] = entry
    users_latest[slot], items[row, LATEST] = entry, entry
    _weigh(state, entry, 1.0)


@leaf
def _unlink(state: State, entry: int) -> None:
    entries, users_latest, items, _, _ = state
    own = entries[entry]
    _weigh(state, entry, -1.0)
    if own[USERS_EARLIER]:
        entries[own[USERS_EARLIER], USERS_LATER] = own[USERS_LATER]
    if own[USERS_LATER]:
        entries[own[USERS_LATER], USERS_EARLIER] = own[USERS_EARLIER]
    else:
        users_latest[own[USER] - 1] = own[USERS_EARLIER]
    if own[ITEMS_EARLIER]:
        entries[own[ITEMS_EARLIER], ITEMS_LATER] = own[ITEMS_LATER]
    else:
        items[own[ITEM], EARLIEST] = own[ITEMS_LATER]
    if own[ITEMS_LATER]:
        entries[own[ITEMS_LATER], ITEMS_EARLIER] = own[ITEMS_EARLIER]
    else:
        items[own[ITEM], LATEST] = own[ITEMS_EARLIER]
    own[USER] = 0


@kernel
def _start(state: State, users: Rows, rows: Rows, are_views: NDArray[np.bool_]) -> None:
    for n in range(len(users)):
        _link(state, n + 1, _wide(users[n]), _wide(rows[n]), n + 1 - len(users), are_views[n])
        state[2][rows[n], TRAINED_COUNT] += 1
    state[4][0] = 0


@leaf
def _evict(state: State, first_live: int, old_position: int, position: int) -> None:
    for passed in range(max(old_position, position - ACTIVITY_WINDOW) + 1, position + 1):
        entry = first_live + passed % ACTIVITY_WINDOW
        if state[0][entry, USER]:
            _unlink(state, entry)


@leaf
def _find(state: State, slot: int, row: int) -> int:
    """The pair's entry, or 0. It is in both lists, so the shorter one settles it."""
    entries, users_latest, items, _, _ = state
    mine, theirs = _wide(users_latest[slot]), _wide(items[row, LATEST])
    while mine and theirs:
        if entries[mine, ITEM] == row:
            return int(mine)
        if entries[theirs, USER] == slot + 1:
            return int(theirs)
        mine, theirs = entries[mine, USERS_EARLIER], entries[theirs, ITEMS_EARLIER]
    return 0


@kernel
def _add(
    state: State,
    stamps: Times,
    slots: Rows,
    rows: Rows,
    numbers: NDArray[np.int64],
    first_live: int,
    position: int,
    latest_time: int,
    pace: float,
) -> int:
    """A pair has one entry at most, so a person counts once. Returns the latest time."""
    for n in range(len(slots)):
        action, new_position, clock, time, sequence = numbers[n]
        _evict(state, first_live, position, new_position)
        position, slot, row = new_position, _wide(slots[n]), _wide(rows[n])
        if slot < 0 or row < 0 or action == NOTHING:
            continue
        old = _find(state, slot, row)
        if old:
            was_view = state[0][old, IS_VIEW] == 1
            if action == LIKE or was_view == (action != UNDO_LIKE):
                _unlink(state, old)
            else:
                continue
        if action in (LIKE, VIEW):
            latest_time = max(latest_time, time)
            if latest_time - time > _LATE:
                clock -= int(min((latest_time - time) * pace, 1e9))
            entry = first_live + position % ACTIVITY_WINDOW
            _link(state, entry, slot, row, clock, action == VIEW)
            stamps[entry, TIME], stamps[entry, SEQUENCE] = time, sequence
    return latest_time


@kernel
def _erase(state: State, stamps: Times, slot: int, before: int) -> None:
    entry = _wide(state[1][slot])
    while entry:
        earlier = state[0][entry, USERS_EARLIER]
        if stamps[entry, SEQUENCE] < before:
            _unlink(state, entry)
        entry = earlier


@kernel
def _latest_of(entries: Entries, entry: int, count: int, now: int) -> tuple[Rows, Floats]:
    rows, ages, found = np.empty(count, np.int32), np.empty(count, np.float32), 0
    while entry and found < count:
        rows[found], ages[found] = entries[entry, ITEM], max(now - entries[entry, CLOCK], 0)
        entry, found = entries[entry, USERS_EARLIER], found + 1
    return rows[:found], ages[:found]


@kernel
def _likes_of(
    entries: Entries, users_latest: Rows, slots: Rows, each: int, trained_likes: Floats
) -> tuple[Rows, tuple[Offsets, Rows, Floats]]:
    lacking, offsets = np.empty(len(slots), np.int32), np.zeros(len(slots) + 1, np.int64)
    rows, strengths = np.empty(len(slots) * each, np.int32), np.empty(len(slots) * each, np.float32)
    people = 0
    for place, slot in enumerate(slots):
        entry, found, has_taste = users_latest[slot] if slot >= 0 else 0, offsets[people], False
        for _ in range(each):
            if not entry:
                break
            row = entries[entry, ITEM]
            if row < len(trained_likes):
                rows[found], strengths[found] = row, VIEW_STRENGTH if entries[entry, IS_VIEW] else 1
                found, has_taste = found + 1, has_taste or trained_likes[row] > 0
            entry = entries[entry, USERS_EARLIER]
        if has_taste:
            people += 1
            offsets[people] = found
        else:
            lacking[place - people] = place
    found = offsets[people]
    return lacking[: len(slots) - people], (offsets[: people + 1], rows[:found], strengths[:found])


@kernel
def _active_items(entries: Entries, first_live: int, position: int, count: int) -> Rows:
    rows, found = np.empty(count, np.int32), 0
    # A long run of dislikes leaves many empty entries, so the search has an end.
    for back in range(min(position, 8 * count, ACTIVITY_WINDOW)):
        entry = first_live + (position - back) % ACTIVITY_WINDOW
        if entries[entry, USER] and found < count:
            rows[found], found = entries[entry, ITEM], found + 1
        if found == count:
            break
    for entry in range(first_live - 1, max(first_live - 1 - (count - found), 0), -1):
        if entries[entry, USER]:
            rows[found], found = entries[entry, ITEM], found + 1
    return rows[:found]
