"""How a change becomes events, inside one SQLite transaction. redis.lua does the same for Redis.

Rows go in and out as one JSON value. With a statement for each, every row would wait for the GIL.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import groupby

import orjson

from common.events import Kind, Value, write_stands
from live_state.events import (
    FROM_EVENTS,
    LINK_KINDS,
    SET_ONCE,
    SHARED,
    Change,
    Event,
    Head,
    Key,
    Receipt,
    SignUp,
    Statement,
)

AS_JSON = "json_array(kind, sequence, user, target, e.value, time, position, tick)"
LOOK_UP = f"""SELECT json_group_array({AS_JSON}) FROM json_each(?) AS k CROSS JOIN events AS e
    ON (kind, user, target) = (k.value ->> 0, k.value ->> 1, k.value ->> 2)"""
_INSERT = f"""INSERT OR %s INTO events SELECT {", ".join(f"value ->> {n}" for n in range(8))}
    FROM json_each(?)"""
_LINKS = ", ".join(f"'{kind}'" for kind in LINK_KINDS)
_UNLINK = f"""DELETE FROM events WHERE target = :user AND kind IN ({_LINKS}) AND user IN (
    SELECT target FROM events WHERE user = :user AND kind IN ({_LINKS}))"""
_ERASE = f"""DELETE FROM events
    WHERE user = :user OR (user, kind, target) = ('{SHARED}', '{Kind.MEMBER}', :user)"""
_SET_COUNTERS = "UPDATE head SET sequence = ?, shared_sequence = ?, position = ?, tick = ?"
# Plain text, since comparing with an enum's member takes several times as long.
_LIKE, _CONTACT, _MEMBER, _ERASED = map(str, (Kind.LIKE, Kind.CONTACT, Kind.MEMBER, Kind.ERASED))
_SEEN = str(Value.SEEN)
_TICKING = {(_LIKE, str(Value.ON)), (_CONTACT, str(Value.VIEW))}


def as_json(value: object) -> str:
    return orjson.dumps(value, default=tuple).decode()


class Writer:
    def __init__(self, connection: sqlite3.Connection, head: Head, above: int, clock: int) -> None:
        self._run, self._head = connection.execute, head
        self._sequence = self._start = max(head.sequence, above, clock * 1_000)
        self._now = self._sequence // 1_000  # never before an earlier write's
        self._shared, self._position, self._tick = head.shared_sequence, head.position, head.tick

    def commit(self, changes: list[Change]) -> list[Receipt]:
        receipts: list[Receipt] = []
        for is_plain, run in groupby(changes, lambda change: not (change.sign_up or change.erase)):
            if is_plain:
                receipts += self._add([change.statements for change in run])
                continue
            for change in run:
                if change.sign_up:
                    receipts.append(self._sign_up(change.sign_up, change.statements))
                elif change.erase:
                    self._erase(change.erase)
                    receipts.append(Receipt([], []))
        self._save_counters()
        return receipts

    def load(self, events: Sequence[Event]) -> None:
        numbered = []
        for event in events:
            self._sequence = max(self._sequence + 1, event.sequence)
            numbered.append(event._replace(sequence=event.sequence or self._sequence))
        self._shared = self._sequence
        self._position = max([self._position, *(event.position for event in events)])
        self._tick = max([self._tick, *(event.tick for event in events)])
        self._run(_INSERT % "IGNORE", [as_json(numbered)])
        self._save_counters()

    def _save_counters(self) -> None:
        sequence = self._sequence if self._sequence > self._start else self._head.sequence
        self._run(_SET_COUNTERS, (sequence, self._shared, self._position, self._tick))
        if sequence == self._head.sequence:  # SQLite skips a write that changes nothing
            self._run("UPDATE head SET probes = probes + 1")

    def _find(self, keys: Iterable[Key]) -> dict[Key, Event]:
        rows = orjson.loads(self._run(LOOK_UP, [as_json(list(keys))]).fetchone()[0])
        return {(row[0], row[2], row[3]): Event(*row) for row in rows}

    def _put_shared(self, kind: str, target: str, value: str, time: int) -> None:
        self._shared = self._sequence = self._sequence + 1
        event = Event(kind, self._sequence, SHARED, target, value, time)
        self._run(_INSERT % "REPLACE", [as_json([event])])

    def _erase(self, user: str) -> None:
        self._run(_UNLINK, {"user": user})
        self._run(_ERASE, {"user": user})
        self._put_shared(Kind.ERASED, user, Value.ON, self._now)

    def _sign_up(self, sign_up: SignUp, statements: list[Statement]) -> Receipt:
        keys = [(kind, SHARED, sign_up.user) for kind in (_ERASED, _MEMBER)]
        erasure, member = map(self._find(keys).get, keys)
        if erasure and erasure.value == Value.ON:
            self._put_shared(Kind.ERASED, sign_up.user, Value.OFF, erasure.time)
        elif member.value != FROM_EVENTS if member else sign_up.in_model:
            return Receipt(
                [], [], "repeated" if member and member.value == sign_up.digest else "conflict"
            )
        self._put_shared(Kind.MEMBER, sign_up.user, sign_up.digest, self._now)
        return self._add([statements])[0]._replace(sign_up="created")

    def _add(self, batches: list[list[Statement]]) -> list[Receipt]:
        """Store the statements that stand."""
        keys = {statement[:3] for batch in batches for statement in batch}
        named = {user for _, user, _ in keys}
        named |= {target for kind, _, target in keys if kind == _MEMBER or kind in LINK_KINDS}
        stored = self._find([*keys, *((_ERASED, SHARED, user) for user in named)])
        erasures = {target: event for (kind, _, target), event in stored.items() if kind == _ERASED}
        new: dict[Key, Event] = {}
        receipts = []
        for batch in batches:
            skipped, ignored = [], []
            for place, (kind, user, target, value, time) in enumerate(batch):
                time = self._now if time is None or time > self._now else time
                if erasures:
                    people = (user, target) if kind == _MEMBER or kind in LINK_KINDS else (user,)
                    if gone := [who for who in people if _is_gone(erasures.get(who), time)]:
                        skipped.append(place)
                        ignored += gone
                        continue
                key = kind, user, target
                old = stored.get(key)
                if old is None or (kind not in SET_ONCE and write_stands(time, old.time)):
                    stored[key] = new[key] = self._numbered(key, value, time, old)
            receipts.append(Receipt(skipped, list(dict.fromkeys(ignored))))
        self._run(_INSERT % "REPLACE", [as_json(list(new.values()))])
        return receipts

    def _numbered(self, key: Key, value: str, time: int, old: Event | None) -> Event:
        kind, user, target = key
        self._sequence += 1
        if user == SHARED:
            self._shared = self._sequence
        position, tick = 0, old.tick if old else 0
        if not tick and (kind, value) in _TICKING:
            tick = self._tick = self._tick + 1
        if tick or kind == _LIKE or (kind == _CONTACT and value != _SEEN):
            position = self._position = self._position + 1
        return Event(kind, self._sequence, user, target, value, time, position, tick)


def _is_gone(erasure: Event | None, time: int) -> bool:
    """Someone who has signed up again is still gone for anything from before their erasure."""
    return erasure is not None and (erasure.value == Value.ON or time < erasure.time)
