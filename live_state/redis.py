"""Live state in Redis, shared by any number of machines."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from importlib.resources import files
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import urlsplit

import orjson
from redis import RedisError
from redis.asyncio import Redis

from common.errors import InputError, StateUnavailableError
from live_state.batching import Batcher
from live_state.changes import FORMAT_VERSION, Change, Reading, Shared
from live_state.store import Store

Result = TypeVar("Result")

_TIMEOUT = 1.5
_USER_PREFIX = "socialjgcf:user:"  # as in redis.lua
_FORMAT_KEY = "socialjgcf:format"


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            # `from_url` never retries. A retry could undo another worker's later write.
            self._redis = Redis.from_url(url, socket_timeout=None, decode_responses=True)
        except ValueError:
            raise InputError(
                "--state is not a valid Redis URL: percent-encode any /, ? or # in its password"
            ) from None
        super().__init__(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
        source = files(__package__).joinpath("redis.lua").read_text("utf-8")
        self._script = self._redis.register_script(source)
        self._reads = Batcher(self._read_together)

    async def _ask(self, request: Awaitable[Result], seconds: float = _TIMEOUT) -> Result:
        try:
            async with asyncio.timeout(seconds):
                return await request
        except (RedisError, OSError) as error:
            cause = str(error) or f"no reply within {seconds:.1f} s"
            raise StateUnavailableError(f"Redis at {self.location} failed: {cause}") from None

    async def _call(self, function: str, argument: object) -> Any:
        text = orjson.dumps(argument)
        seconds = _TIMEOUT + len(text) // 2**20  # more for each whole megabyte
        return orjson.loads(await self._ask(self._script(args=[function, text]), seconds))

    async def _open(self) -> int:
        # INFO, because hosted Redis often turns CONFIG off.
        info = await self._ask(self._redis.info())
        if not info.get("aof_enabled"):
            raise InputError(
                f"Redis at {self.location} would forget users when it restarts: "
                "set `appendonly yes` and `appendfsync always` in its configuration"
            )
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise InputError(
                f"Redis at {self.location} would evict users under its {policy} policy: "
                "set `maxmemory-policy noeviction` in its configuration"
            )
        found = await self._ask(self._redis.get(_FORMAT_KEY))
        if found is None:
            await self._ask(self._redis.set(_FORMAT_KEY, FORMAT_VERSION, nx=True))
        return int(found or FORMAT_VERSION)

    async def _close(self) -> None:
        await self._redis.aclose()

    async def read(self, users: Sequence[str]) -> Reading:
        return await self._reads.submit(users)

    async def _read_together(self, calls: list[Sequence[str]]) -> list[Reading]:
        revision, records = await self._call("read", [user for users in calls for user in users])
        remaining = iter(records)
        return [Reading(revision, list(islice(remaining, len(users)))) for users in calls]

    async def shared_since(self, revision: int) -> Shared:
        return Shared(*await self._call("shared_since", revision))

    async def all_fields(self) -> AsyncIterator[list[tuple[str, str, str]]]:
        cursor = None
        while cursor != 0:
            cursor, keys = await self._ask(self._redis.scan(cursor or 0, f"{_USER_PREFIX}*", 200))
            users = [str(key).removeprefix(_USER_PREFIX) for key in keys]
            records = (await self.read(users)).records
            yield [
                (user, field, value)
                for user, record in zip(users, records, strict=True)
                for field, value in record.items()
            ]

    async def _commit(self, changes: list[Change]) -> list[bool]:
        return list(await self._call("commit", changes))
