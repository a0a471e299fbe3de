"""Live state in one SQLite file, shared by the workers of one machine."""

import asyncio
import fcntl
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from common.errors import InputError, StateUnavailableError
from live_state.changes import EXISTS, FORMAT_VERSION, FRIEND, Change, Reading, Shared
from live_state.store import Store

_APPLICATION_ID = int.from_bytes(b"SJGC")
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE user_fields (
    user TEXT, field TEXT, value TEXT NOT NULL, PRIMARY KEY (user, field)
) WITHOUT ROWID;
CREATE TABLE shared_fields (field TEXT PRIMARY KEY, value TEXT NOT NULL, revision INTEGER NOT NULL);
CREATE INDEX shared_by_revision ON shared_fields (revision);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_REVISION = "(SELECT coalesce(max(revision), 0) FROM shared_fields)"
_RECORD = "(SELECT json_group_object(field, value) FROM user_fields AS f WHERE f.user = {})"
_READ_ONE = f"SELECT {_REVISION}, {_RECORD.format('?')}"
_READ_MANY = f"""SELECT {_REVISION}, json_group_array(json(record)) FROM (
    SELECT {_RECORD.format("wanted.value")} AS record FROM json_each(?) AS wanted)"""
_READ_SHARED = f"""SELECT {_REVISION}, json_group_object(field, value)
    FROM shared_fields WHERE revision > ?"""
# Rows go in as one JSON value. With executemany, every row would wait its turn for the GIL.
_SET_FIELDS = """INSERT OR REPLACE INTO user_fields SELECT user.key, field.key, field.value
    FROM json_each(?) AS change, json_each(change.value) AS user, json_each(user.value) AS field"""
_SET_SHARED = f"""INSERT OR REPLACE INTO shared_fields
    SELECT key, value, {_REVISION} + 1 FROM json_each(?)"""
_UNLINK = f"""DELETE FROM user_fields WHERE field = '{FRIEND}' || :user AND user IN (
    SELECT substr(field, 2) FROM user_fields WHERE user = :user AND field GLOB '{FRIEND}*')"""


class SqliteStore(Store):
    """Reads take microseconds and run inline. Writes wait for the disk, so they get a thread."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._path = path
        self._resources = ExitStack()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        return self._resources.enter_context(closing(connection))

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        # SQLite before 3.51.3 can corrupt a file that several connections write and checkpoint
        # at once. Checkpoints happen inside commits, so this lock covers both.
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    async def _open(self) -> int:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = self._resources.enter_context(Path(f"{self._path}.lock").open("a"))  # noqa: SIM115
            self._reader, self._writer = self._connect(), self._connect()
            self._thread = self._resources.enter_context(ThreadPoolExecutor(1))
            with self._sole_writer():
                is_new = not self._one("SELECT count(*) FROM sqlite_schema")[0]
                if not is_new and self._one("PRAGMA application_id")[0] != _APPLICATION_ID:
                    raise InputError(f"{self._path} is another program's database")
                self._writer.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                    "PRAGMA secure_delete = ON;" + (_SCHEMA if is_new else "")
                )
            return int(self._one("PRAGMA user_version")[0])
        except (OSError, sqlite3.Error, StateUnavailableError) as error:
            cause = error.__cause__ or error
            raise InputError(f"cannot open the state file {self._path}: {cause}") from None

    async def _close(self) -> None:
        self._resources.close()

    def _failure(self, error: Exception) -> StateUnavailableError:
        return StateUnavailableError(f"the state file {self._path} is not usable: {error}")

    def _one(self, query: str, *values: object) -> Any:
        try:
            return self._reader.execute(query, values).fetchone()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    async def read(self, users: Sequence[str]) -> Reading:
        if len(users) == 1:
            revision, record = self._one(_READ_ONE, users[0])
            return Reading(revision, [orjson.loads(record)])
        revision, records = self._one(_READ_MANY, _json(users))
        return Reading(revision, orjson.loads(records))

    async def shared_since(self, revision: int) -> Shared:
        latest, fields = self._one(_READ_SHARED, revision)
        return Shared(latest, orjson.loads(fields))

    async def all_fields(self) -> AsyncIterator[list[tuple[str, str, str]]]:
        try:
            cursor = self._reader.execute("SELECT user, field, value FROM user_fields")
            while rows := cursor.fetchmany(100_000):
                yield rows
        except sqlite3.Error as error:
            raise self._failure(error) from error

    async def _commit(self, changes: list[Change]) -> list[bool]:
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, self._transact, changes)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _transact(self, changes: list[Change]) -> list[bool]:
        run = self._writer.execute
        with self._sole_writer(), self._writer:
            if not any(change.unless_exists or change.erase or change.shared for change in changes):
                run(_SET_FIELDS, [_json([change.records for change in changes])])
                return [True] * len(changes)
            run("BEGIN IMMEDIATE")
            return [self._apply(change) for change in changes]

    def _apply(self, change: Change) -> bool:
        run, exists = self._writer.execute, "SELECT 1 FROM user_fields WHERE user = ? AND field = ?"
        if change.unless_exists and run(exists, (change.unless_exists, EXISTS)).fetchone():
            return False
        if change.erase:
            run(_UNLINK, {"user": change.erase})
            run("DELETE FROM user_fields WHERE user = ?", [change.erase])
        if change.records:
            run(_SET_FIELDS, [_json([change.records])])
        if change.shared:
            run(_SET_SHARED, [_json(change.shared)])
        return True


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
