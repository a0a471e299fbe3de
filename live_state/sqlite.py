"""Live state in one SQLite file, shared by the workers of one machine."""

import asyncio
import fcntl
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import orjson

from common.errors import InputError, StateUnavailableError
from live_state.events import (
    FORMAT_VERSION,
    REMEMBERED_COMMITS,
    SHARED,
    Change,
    Cursor,
    Event,
    Head,
    Identity,
    Key,
    News,
    Range,
    Receipt,
)
from live_state.migration import OldField
from live_state.sqlite_writer import AS_JSON, LOOK_UP, Writer, as_json
from live_state.store import PIECE, Store, now

_APPLICATION_ID = int.from_bytes(b"SJGC")
_SCAN_ROWS = 50_000
_CACHE_KILOBYTES = 16_000
_SCHEMA = [
    """CREATE TABLE events (
        kind TEXT, sequence INTEGER, user TEXT, target TEXT, value TEXT, time INTEGER,
        position INTEGER, tick INTEGER, PRIMARY KEY (user, kind, target)) WITHOUT ROWID""",
    "CREATE INDEX records ON events (user, kind, sequence)",
    f"CREATE INDEX shared ON events (sequence) WHERE user = '{SHARED}'",
    "CREATE INDEX activity ON events (position) WHERE position != 0",
    f"CREATE TABLE head ({', '.join(Head._fields)}, probes DEFAULT 0)",
    "CREATE TABLE commits (number INTEGER PRIMARY KEY, sequence INTEGER UNIQUE)",
    f"""CREATE TRIGGER remember AFTER UPDATE OF sequence ON head WHEN new.sequence > old.sequence
    BEGIN
        INSERT INTO commits (sequence) VALUES (new.sequence);
        DELETE FROM commits
        WHERE number <= (SELECT max(number) FROM commits) - {REMEMBERED_COMMITS};
    END""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]
_HEAD = f"(SELECT json_array({', '.join(Head._fields)}) FROM head)"
_SET_HEAD = (
    f"INSERT INTO head ({', '.join(Head._fields)}) VALUES ({', '.join('?' * len(Head._fields))})"
)
_EVENTS = f"(SELECT json_group_array({AS_JSON}) FROM (SELECT * FROM events %s) AS e)"
_NEW_SHARED = f"user = '{SHARED}' AND sequence > :shared_sequence"
_NEWS = f"""SELECT {_HEAD},
    :sequence > 0 AND :sequence NOT IN (SELECT sequence FROM commits) AND (
        SELECT coalesce(max(number) < {REMEMBERED_COMMITS} OR min(sequence) < :sequence, 1)
        FROM commits),
    {_EVENTS % f"INDEXED BY shared WHERE {_NEW_SHARED} ORDER BY sequence LIMIT :limit"},
    {_EVENTS % "WHERE position != 0 AND position > :position ORDER BY position LIMIT :limit"}"""
_SCAN = "SELECT " + _EVENTS % (
    f"WHERE (user, kind, target) > (?, ?, ?) ORDER BY user, kind, target LIMIT {_SCAN_ROWS}"
)
_DELETE = """DELETE FROM events WHERE (kind, sequence, user, target) IN (
    SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?))"""
_OLD_DIGEST = """(
    SELECT coalesce((SELECT value FROM user_fields WHERE user = u.user AND field = 'b'), '')
    FROM user_fields AS u WHERE u.user = {} AND u.field = 'u')"""
_OLD_FIELDS = f"""SELECT '{SHARED}', field, value, {_OLD_DIGEST.format("substr(s.field, 2)")}
    FROM shared_fields AS s UNION ALL
    SELECT user, field, value, iif(field = 'u', {_OLD_DIGEST.format("f.user")}, NULL)
    FROM user_fields AS f"""


@cache
def _range_query(kinds: str, newest_first: bool) -> str:
    listed = ", ".join(f"'{kind}'" for kind in kinds)
    order = "sequence DESC" if newest_first else "kind, sequence"
    where = f"WHERE user = ? AND kind IN ({listed}) AND sequence > ? ORDER BY {order} LIMIT ?"
    return f"SELECT {_EVENTS % f'INDEXED BY records {where}'}"


@lru_cache(1)
def _parse_head(text: str | None) -> Head | None:
    return Head(*orjson.loads(text)) if text else None


class SqliteStore(Store):
    """Reads take microseconds and run inline. Writes wait for the disk, so they get a thread."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path.absolute()))
        self._path, self._resources = path, ExitStack()
        self._file: os.stat_result | None = None  # the one that is open

    def _new_connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        self._resources.enter_context(closing(connection))
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
        return connection

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        # SQLite before 3.51.3 can corrupt a file that several connections write and checkpoint
        # at once. Checkpoints happen inside commits, so this lock covers both.
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    async def _connect(self, create: bool) -> int:
        await self.aclose()
        if not (create or self._path.exists()):
            return 0
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = self._resources.enter_context(Path(f"{self._path}.lock").open("a"))  # noqa: SIM115
            self._reader, self._writer = self._new_connection(), self._new_connection()
            self._thread = self._resources.enter_context(ThreadPoolExecutor(1))
            with self._sole_writer():
                run = self._writer.execute
                is_new = not run("SELECT count(*) FROM sqlite_schema").fetchone()[0]
                if not is_new and run("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                    raise InputError(f"{self._path} is another program's database")
                self._writer.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;PRAGMA secure_delete = ON"
                )
                self._file = self._path.stat()
                return int(run("PRAGMA user_version").fetchone()[0])
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot open the state file {self._path}: {error}") from None

    async def aclose(self) -> None:
        self._file = None
        self._resources.close()

    def _is_in_place(self) -> bool:
        """SQLite would go on committing to a file that has been deleted or moved."""
        with suppress(OSError):
            return self._file is not None and os.path.samestat(self._file, self._path.stat())
        return False

    def _failure(self, error: Exception) -> StateUnavailableError:
        return StateUnavailableError(f"the state file {self._path} is not usable: {error}")

    def _one(self, query: str, values: Any = (), on: sqlite3.Connection | None = None) -> Any:
        if self._file is None:
            self.verified(None)
        try:
            return (on or self._reader).execute(query, values).fetchone()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    async def _transact[Result](self, work: Callable[[Head | None], Result]) -> Result:
        """`work` gets the head, as it is inside the transaction."""

        def run() -> Result:
            with self._sole_writer(), self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                return work(self._head_in(self._writer))

        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, run)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    @staticmethod
    def _head_in(connection: sqlite3.Connection) -> Head | None:
        try:
            return _parse_head(connection.execute(f"SELECT {_HEAD}").fetchone()[0])
        except sqlite3.OperationalError as error:
            if "no such table" in str(error):
                return None
            raise

    async def head(self) -> Head | None:
        try:
            if not self._is_in_place():
                if self._file:
                    # Its log, left under the old name, would be replayed into the next file there.
                    self._reader.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                await self._connect(create=False)
            return self._head_in(self._reader) if self._file else None
        except (sqlite3.Error, InputError) as error:
            await self.aclose()
            raise self._failure(error) from error

    async def _read(self, ranges: Sequence[Range]) -> tuple[Head | None, list[list[Event]]]:
        self._one("BEGIN")  # one snapshot, and one round of locking
        try:
            head = _parse_head(self._one(f"SELECT {_HEAD}")[0])
            texts = [
                self._one(_range_query(kinds, newest_first), (user, after, limit))[0]
                if head and after < head.sequence
                else "[]"
                for user, kinds, after, limit, newest_first in ranges
            ]
        finally:
            self._reader.rollback()
        return head, [*map(orjson.loads, texts)]

    async def look_up(self, keys: Sequence[Key]) -> list[Event | None]:
        rows = orjson.loads(self._one(LOOK_UP, [as_json(keys)])[0])
        return [*map({(row[0], row[2], row[3]): Event(*row) for row in rows}.get, keys)]

    async def news(self, cursor: Cursor, limit: int) -> News:
        values = cursor._asdict() | {"limit": limit}
        if limit > PIECE and self._file:  # so long that the caller has better to do than wait
            found = await asyncio.get_running_loop().run_in_executor(
                self._thread, self._one, _NEWS, values, self._writer
            )
        else:
            found = self._one(_NEWS, values)
        head, rewound, *events = found
        return News(self.verified(_parse_head(head)), bool(rewound), *map(orjson.loads, events))

    async def all_events(self) -> AsyncIterator[list[Event]]:
        last = SHARED, "", ""
        while rows := orjson.loads(self._one(_SCAN, last)[0]):
            kind, _, user, target = rows[-1][:4]
            last = user, kind, target
            yield rows

    async def delete(self, events: Sequence[Event]) -> None:
        await self._transact(lambda _: self._writer.execute(_DELETE, [as_json(events)]))

    async def _commit(
        self, changes: list[Change], expected: Identity | None, above: int
    ) -> list[Receipt] | None:
        def commit(head: Head | None) -> list[Receipt] | None:
            if head is None or head.loading or head.identity != expected:
                return None
            return Writer(self._writer, head, above, now()).commit(changes)

        receipts = await self._transact(commit) if self._file else None
        return receipts if self._is_in_place() else None

    def _set_head(self, head: Head, exists: bool) -> None:
        for statement in ["DELETE FROM head"] if exists else _SCHEMA:
            self._writer.execute(statement)
        self._writer.execute(_SET_HEAD, head)

    async def _begin(self, head: Head) -> None:
        await self._transact(lambda found: None if found else self._set_head(head, exists=False))

    async def replace_head(self, head: Head, sequence: int) -> bool:
        def replace(found: Head | None) -> bool:
            if is_there := (found.sequence if found else 0) == sequence:
                self._set_head(head, exists=found is not None)
            return is_there

        if self._file is None:
            await self._connect(create=True)
        return await self._transact(replace)

    async def load(self, events: Sequence[Event]) -> None:
        def load(head: Head | None) -> None:
            if head and head.loading:
                Writer(self._writer, head, 0, now()).load(events)

        await self._transact(load)

    async def finish_loading(self) -> None:
        def finish(_: Head | None) -> None:
            self._writer.execute("UPDATE head SET loading = ''")
            for table in ("user_fields", "shared_fields"):
                self._writer.execute(f"DROP TABLE IF EXISTS {table}")

        await self._transact(finish)

    async def _old_fields(self) -> AsyncIterator[list[OldField]]:
        try:
            rows = self._reader.execute(_OLD_FIELDS)
            while fields := rows.fetchmany(_SCAN_ROWS):
                yield fields
        except sqlite3.Error as error:
            if "no such table" not in str(error):  # which means that another process has finished
                raise self._failure(error) from error
