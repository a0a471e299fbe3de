"""One worker's model and state store, and the swap to a new version."""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from multiprocessing import parent_process

import anyio.to_thread

from app.config import Config
from app.logs import logger
from app.problems import ProblemError, unknown_user
from common.errors import BucketError, InputError, ModelError, StateUnavailableError
from common.events import Kind
from live_state.events import SHARED, Change, Head, Identity, Receipt
from live_state.location import marked_identity, unmarked_store, write_marker
from live_state.store import PIECE
from model_store.manifest import Manifest
from model_store.storage import Version
from model_store.versions import ModelFolder
from ranking.haste import if_brief
from ranking.loading import recommender_of
from ranking.people import Person
from ranking.recommender import Recommender

HEAVY_IDS = 1_000  # work on more ids than this is done off the event loop
_POLL_SECONDS = 0.25
_RETRY_SECONDS = 10  # for a version that was refused, as its files may have been on their way
_RETRY_FACTOR = 20  # times as long as its check took, so that a bad download is seldom repeated
_SLOW_SECONDS = 5  # a call to the models folder that takes longer is reported
_MARK_SECONDS = 1  # how long the first write waits for the marker
_PIECE_WHILE_SERVING, _PIECE_AT_START = PIECE // 12, PIECE * 5  # events read into a new overlay
_PIECE_BETWEEN_REQUESTS = PIECE // 5  # and into the one in use


class Service:
    def __init__(self, config: Config) -> None:
        self.store = unmarked_store(config.state, config.models)
        self.loaded: Recommender | None = None
        self.refused: str | None = None  # why the active version is not the one being served
        self.held_back: str | None = None
        self._config, self._folder = config, ModelFolder(config.models)
        self._version: Version | None = None  # the latest that has passed its checks
        self._manifests: dict[str, Manifest] = {}
        self._retry: tuple[str | None, float] = None, 0  # a refused version, and when to try it
        self._state_fault: str | None = "the state store has not been reached yet"
        self._is_open = False
        self._marked: Identity | None = None
        self._marking: asyncio.Task[None] | None = None
        self._may_start = asyncio.Event()
        self._heavy = ThreadPoolExecutor(1)

    @property
    def recommender(self) -> Recommender:
        """Take this once for each request, so that the whole reply comes from one version."""
        if self.loaded is not None:
            return self.loaded
        if self._version is not None:
            raise StateUnavailableError(self._state_fault or "the live state is being read")
        raise ProblemError(503, self.refused or "There is no model yet. Run `socialjgcf train`.")

    @property
    def manifest(self) -> Manifest:
        """That of the version being served."""
        return self._manifests[self.recommender.version]

    @property
    def model_age(self) -> float:
        return (datetime.now(UTC) - self.manifest.created).total_seconds()

    async def aside[Result](self, work: Callable[..., Result], *arguments: object) -> Result:
        """Run heavy work on another thread, so that light requests go on being answered."""
        return await asyncio.get_running_loop().run_in_executor(self._heavy, work, *arguments)

    async def run[Result](
        self, ids: int, work: Callable[..., Result], *arguments: object
    ) -> Result:
        """Work that goes through this many ids: aside if they are many."""
        return await self.aside(work, *arguments) if ids > HEAVY_IDS else work(*arguments)

    async def rank[Result](self, work: Callable[..., Result], *arguments: object) -> Result:
        """Work that makes a list: at once or, if it turns out to be long, over again aside."""
        result = if_brief(work, *arguments)
        return await self.aside(work, *arguments) if result is None else result

    async def find_person(self, recommender: Recommender, user: str) -> Person:
        if (person := await recommender.reader.person(user, self.run)) is None:
            raise unknown_user(user)
        return person

    async def write(self, change: Change) -> Receipt:
        if not self._is_open:
            raise StateUnavailableError(self._state_fault)
        receipt = await self.store.write(change)
        if self._marked != self.store.expected and change != Change():
            await self._mark()
        return receipt

    async def _mark(self) -> None:
        """Tells `train` and `export` that there is now a state which they must not do without."""
        self._marked = self.store.expected
        if self._marking:
            self._marking.cancel()
        self._marking = asyncio.create_task(self._leave_marker())
        await asyncio.wait([self._marking], timeout=_MARK_SECONDS)

    async def _leave_marker(self) -> None:
        while True:
            try:
                return await self._ask_folder(write_marker, self._config.models, self.store)
            except (BucketError, InputError) as error:
                logger.error("the live state is not marked yet: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _ask_folder[Result](self, call: Callable[..., Result], *arguments: object) -> Result:
        """On a daemon thread, so that a stalled folder holds up no request and no shutdown."""
        alarm = asyncio.get_running_loop().call_later(_SLOW_SECONDS, self._report_slow_folder)
        try:
            return await anyio.to_thread.run_sync(call, *arguments, abandon_on_cancel=True)
        finally:
            alarm.cancel()

    def _report_slow_folder(self) -> None:
        self._may_start.set()
        if not self.refused:
            self.refused = f"still waiting for {self._folder.files.location}"
            logger.warning("%s", self.refused)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Starts whatever is down, since uvicorn stops every worker if one fails to start."""
        async with aclosing(self.store):
            followers = self._follow_all(), _repeat(self._follow_parent)
            tasks = [asyncio.create_task(follower) for follower in followers]
            try:
                await self._may_start.wait()
                yield
            finally:
                for task in filter(None, [*tasks, self._marking]):
                    task.cancel()

    async def _follow_all(self) -> None:
        await _attempt(self._follow_pointer)
        await _attempt(self._follow_state)
        self._may_start.set()
        pointer = _repeat(self._follow_pointer, self._folder.files.poll_seconds)
        await asyncio.gather(pointer, _repeat(self._follow_state))

    async def _follow_parent(self) -> None:
        if (parent := parent_process()) and not parent.is_alive():
            os.kill(os.getpid(), signal.SIGTERM)  # an orphan would hold the port for ever

    async def _follow_pointer(self) -> None:
        active, began = None, time.monotonic()
        try:
            active, self.held_back = await self._ask_folder(self._read_pointers)
            refused, retry_at = self._retry
            if active and active == refused and began < retry_at:
                return
            if active and (self._version is None or self._version.manifest.version != active):
                version = await self._ask_folder(partial(self._folder.load, active, shared=True))
                await asyncio.to_thread(_prepare, version)
                self._version = version
            self.refused, self._retry = None, (None, 0)
        except Exception as error:  # whatever is wrong with a version, the last one keeps serving
            if self.refused != str(error):
                logger.error("refused: %s", error)
            now = time.monotonic()
            wasted = now - began if isinstance(error, ModelError) else 0
            pause = max(_RETRY_SECONDS, _RETRY_FACTOR * wasted)
            self.refused, self._retry = str(error), (active, now + pause)

    def _read_pointers(self) -> tuple[str | None, str | None]:
        return self._folder.active(), self._folder.held_back()

    async def _follow_state(self) -> None:
        """Keeps the overlay up to date between requests, and builds a new one when it must."""
        try:
            if not self._is_open:
                await self._open_store()
            head = self.store.verified(await self.store.head())
            if head.sequence and self._marked != head.identity:
                await self._mark()
            if self.loaded:
                await self.loaded.overlay.catch_up(self.store, piece=_PIECE_BETWEEN_REQUESTS)
            await self._renew(head)
            if self._state_fault and self.loaded:
                logger.info("the state store is answering")
            self._state_fault = None
        except (StateUnavailableError, InputError, BucketError) as error:
            if self._state_fault != str(error):
                logger.error("%s", error)
            self._state_fault = str(error)

    async def _open_store(self) -> None:
        if not self._config.allow_data_loss:
            await self.store.check_durable()
        self.store.expected = await self._ask_folder(marked_identity, self._config.models)
        await self.store.open()
        self._is_open = True

    async def _renew(self, head: Head) -> None:
        """Replaces the recommender if there is a new version, or its overlay has gone stale."""
        version, old = self._version, self.loaded
        if old and old.overlay.is_stale:
            logger.error(
                "the state store has gone back or been replaced: its latest writes are lost"
            )
            was = old.overlay.identity  # an operator who accepts a state accepts its losses too
            if was and was.name == head.name and (was == head.identity or not head.replaces):
                await self._erase_again(old)
        elif old and version and old.version == version.manifest.version:
            return
        if version:
            recommender = await asyncio.to_thread(recommender_of, version, (self.store, head))
            piece = _PIECE_WHILE_SERVING if old else _PIECE_AT_START
            await recommender.overlay.catch_up(self.store, piece=piece)
            self.loaded, self._manifests = recommender, {recommender.version: version.manifest}
            logger.info("serving model %s", version.manifest.version)

    async def _erase_again(self, stale: Recommender) -> None:
        """After a restore or a failover, this worker may be the last to know of some erasures."""
        gone = stale.overlay.erased.copy()
        stored = await stale.reader.look_up([(Kind.ERASED, SHARED, user) for user in gone])
        lost = (
            user
            for user, found in zip(gone, stored, strict=True)
            if not found or found.time < gone[user]
        )
        await asyncio.gather(*(self.store.write(Change(erase=user)) for user in lost))


def _prepare(version: Version) -> None:
    """Does all that a version's first requests would otherwise wait for."""
    version.model.users.prepare()
    version.model.items.prepare()
    recommender_of(version).try_a_list()


def in_step_with_others() -> Awaitable[None]:
    """Lets the requests that shared a read all be ranked, before any is answered.

    Ranking and sending each fill the processor's caches, so doing each in a run is much quicker.
    """
    return asyncio.sleep(0)


async def _attempt(follow: Callable[[], Awaitable[None]]) -> None:
    try:
        await follow()
    except Exception:
        logger.exception("%s failed", follow.__name__)


async def _repeat(follow: Callable[[], Awaitable[None]], seconds: float = _POLL_SECONDS) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _attempt(follow)
