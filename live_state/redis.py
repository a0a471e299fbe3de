"""Live state in Redis, shared by any number of machines."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Sequence
from importlib.resources import files
from typing import Any, cast
from urllib.parse import parse_qs, urlsplit

import orjson
from redis import RedisError, ResponseError
from redis.asyncio import Redis
from redis.exceptions import ReadOnlyError

from common.errors import InputError, StateUnavailableError
from common.events import Kind, Value
from live_state import events
from live_state.events import Change, Cursor, Event, Head, Identity, Key, News, Range, Receipt
from live_state.migration import OldField
from live_state.store import PIECE, Store

_TIMEOUT = 1.5
_KEYS_AT_ONCE = 200
_RECORD_PREFIX, _OLD_PREFIX = "socialjgcf:record:", "socialjgcf:user:"  # as in redis.lua
_FORMAT_KEY = "socialjgcf:format"
_RECORD_KINDS = "".join(sorted((Kind.LIKE, Kind.CONTACT, *events.LINK_KINDS)))
_RISK = "or pass --allow-data-loss, and accept that a restart may lose writes and erasures"


def _script() -> str:
    names = "FORMAT_VERSION", "SHARED", "ACTIVITY_WINDOW", "REMEMBERED_COMMITS", "FROM_EVENTS"
    constants = {name: getattr(events, name) for name in names}
    constants |= {**Kind.__members__, **Value.__members__, "LINK_KINDS": "".join(events.LINK_KINDS)}
    source = files(__package__).joinpath("redis.lua").read_text("utf-8")
    used = {name: value for name, value in constants.items() if re.search(rf"\b{name}\b", source)}
    return "".join(f"local {n} = {orjson.dumps(v).decode()} " for n, v in used.items()) + source


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            # `from_url` never retries. A retry could undo another worker's later write.
            self._redis = Redis.from_url(url, socket_timeout=None)
        except ValueError:
            raise InputError(
                "--state is not a valid Redis URL: percent-encode any /, ? or # in its password"
            ) from None
        in_query = parse_qs(parts.query).get("db", [])
        if not re.fullmatch(r"(/\d*)?", parts.path) or (in_query and parts.path.strip("/")):
            raise InputError("--state must end in one database number, as in redis://HOST/0")
        database = "".join(f"/{number}" for number in in_query) or parts.path
        super().__init__(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{database}")
        self._script = self._redis.register_script(_script())

    async def _ask[Result](self, request: Awaitable[Result], seconds: float = _TIMEOUT) -> Result:
        try:
            async with asyncio.timeout(seconds):
                return await request
        except (RedisError, OSError) as error:
            if isinstance(error, ReadOnlyError) or "READONLY" in str(error):
                # After a failover the address leads to the new primary, but not these connections.
                await self._redis.connection_pool.disconnect()
            cause = str(error) or f"no reply within {seconds:.1f} s"
            raise StateUnavailableError(f"Redis at {self.location} failed: {cause}") from error

    async def _call(self, function: str, *arguments: object, seconds: float = _TIMEOUT) -> Any:
        text = orjson.dumps(arguments, default=tuple)
        seconds += len(text) // 2**20  # more for each whole megabyte
        return orjson.loads(await self._ask(self._script(args=[function, text]), seconds))

    async def _connect(self, create: bool) -> int:
        return int(await self._ask(self._redis.get(_FORMAT_KEY)) or 0)

    async def check_durable(self) -> None:
        try:
            info = await self._ask(self._redis.info())  # hosted Redis often turns CONFIG off
        except StateUnavailableError as error:
            if not isinstance(error.__cause__, ResponseError):
                raise
            raise InputError(
                f"Redis at {self.location} denies INFO, so it cannot show that it keeps its "
                f"data: allow INFO, {_RISK}"
            ) from None
        if not info.get("aof_enabled"):
            raise InputError(
                f"Redis at {self.location} would forget users when it restarts: "
                f"set `appendonly yes` and `appendfsync always` in its configuration, {_RISK}"
            )
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise InputError(
                f"Redis at {self.location} would evict users under its {policy} policy: "
                f"set `maxmemory-policy noeviction` in its configuration, {_RISK}"
            )

    async def aclose(self) -> None:
        await self._redis.aclose()

    async def head(self) -> Head | None:
        return (await self._read([]))[0]

    async def _read(self, ranges: Sequence[Range]) -> tuple[Head | None, list[list[Event]]]:
        head, found = await self._call("read", ranges)
        return Head(*head) if head else None, found

    async def look_up(self, keys: Sequence[Key]) -> list[Event | None]:
        return [Event(*row) if row else None for row in await self._call("look_up", keys)]

    async def news(self, cursor: Cursor, limit: int) -> News:
        head, *rest = await self._call("news", cursor, limit)
        return News(self.verified(Head(*head) if head else None), *rest)

    async def _users(self, prefix: str) -> AsyncIterator[list[str]]:
        """The users who have a key with this prefix, a few at a time."""
        cursor = None
        while cursor != 0:
            cursor, keys = await self._ask(
                self._redis.scan(cursor or 0, f"{prefix}?*", _KEYS_AT_ONCE)
            )
            yield [cast(bytes, key).decode().removeprefix(prefix) for key in keys]

    async def all_events(self) -> AsyncIterator[list[Event]]:
        async for users in self._users(_RECORD_PREFIX):
            ranges = [Range(user, _RECORD_KINDS, 0, PIECE // 10) for user in users]
            pieces = zip(ranges, (await self.read(ranges))[1], strict=True)
            yield [event for asked, piece in pieces for event in await self.whole(asked, piece)]
        after = 0
        while shared := (await self.news(Cursor(0, after, 2**52), 10 * PIECE)).shared:
            after = Event(*shared[-1]).sequence
            yield shared

    async def delete(self, events: Sequence[Event]) -> None:
        await self._call("delete", events)

    async def _commit(
        self, changes: list[Change], expected: Identity | None, above: int
    ) -> list[Receipt] | None:
        receipts = await self._call("commit", changes, expected, above)
        return receipts and [Receipt(*receipt) for receipt in receipts]

    async def _begin(self, head: Head) -> None:
        await self._call("replace_head", head, 0, True)

    async def replace_head(self, head: Head, sequence: int) -> bool:
        return bool(await self._call("replace_head", head, sequence, False))

    async def load(self, events: Sequence[Event]) -> None:
        for start in range(0, len(events), PIECE):
            await self._call("load", events[start : start + PIECE])

    async def finish_loading(self) -> None:
        await self._call("set_loading", "import", "")
        # The old keys go in many steps. From the first, nobody may load what is left of them.
        await self._call("set_loading", "migration", "migration's end")
        async for users in self._users(_OLD_PREFIX):
            await self._call("drop_old", users)
        await self._call("set_loading", "migration's end", "")

    async def _old_fields(self) -> AsyncIterator[list[OldField]]:
        records = [[events.SHARED, "0"]]
        async for users in self._users(_OLD_PREFIX):
            records += [[user, "0"] for user in users]
            while records:
                fields, records = await self._call("old_fields", records)
                yield fields
