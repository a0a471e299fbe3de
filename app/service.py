"""One worker's model and state store, and the swap to a new version."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from multiprocessing import parent_process
from typing import TypeVar

from app.config import Config
from app.logs import logger
from app.problems import ProblemError, unknown_user
from common.errors import StateUnavailableError
from live_state.changes import Record
from live_state.location import store_at
from model_store.versions import ModelFolder
from ranking.people import Person
from ranking.recommender import Recommender

Result = TypeVar("Result")

HEAVY_IDS = 1_000  # work on more ids than this is done off the event loop
_POLL_SECONDS = 0.25
_POLLS_BEFORE_RETRY = 40  # of a version that was refused


class Service:
    def __init__(self, config: Config) -> None:
        self.store = store_at(config.state, config.models)
        self.loaded: Recommender | None = None
        self.refused: str | None = None
        self.held_back: str | None = None
        self._folder = ModelFolder(config.models)
        self._tried: str | None = None
        self._heavy = ThreadPoolExecutor(1)

    @property
    def recommender(self) -> Recommender:
        """Take this once for each request, so that the whole reply comes from one version."""
        if self.loaded is None:
            raise ProblemError(
                503, self.refused or "There is no model yet. Run `socialjgcf train`."
            )
        return self.loaded

    @property
    def model_age(self) -> float:
        return (datetime.now(UTC) - self.recommender.manifest.created).total_seconds()

    async def aside(self, work: Callable[..., Result], *arguments: object) -> Result:
        """Run heavy work on another thread, so that light requests go on being answered."""
        return await asyncio.get_running_loop().run_in_executor(self._heavy, work, *arguments)

    async def find_person(self, recommender: Recommender, user: str, record: Record) -> Person:
        people = recommender.people
        if len(record) > HEAVY_IDS:
            person = await self.aside(people.resolve, user, record)
        else:
            person = people.resolve(user, record)
        if person is None:
            raise unknown_user(user)
        await people.add_new_follows(person)
        return person

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.store:
            await self._follow_pointer()
            watcher = asyncio.create_task(self._watch())
            try:
                yield
            finally:
                watcher.cancel()

    async def _watch(self) -> None:
        while True:
            for _ in range(_POLLS_BEFORE_RETRY):
                await asyncio.sleep(_POLL_SECONDS)
                await self._follow_pointer()
                if (parent := parent_process()) and not parent.is_alive():
                    os.kill(os.getpid(), signal.SIGTERM)  # an orphan would hold the port for ever
            if self.refused:
                self._tried = None  # its files may have been on their way

    async def _follow_pointer(self) -> None:
        try:
            active, self.held_back = await asyncio.to_thread(self._read_pointers)
            if active is None or active == self._tried:
                return
            self._tried = active
            if self.loaded is None or self.loaded.manifest.version != active:
                recommender = await asyncio.to_thread(self._load, active)
                with suppress(StateUnavailableError):  # the first request will catch up instead
                    await recommender.people.refresh()
                self.loaded = recommender
                logger.info("serving model %s", active)
            self.refused = None
        except Exception as error:  # whatever is wrong with a version, the last one keeps serving
            if self.refused != str(error):
                logger.error("refused: %s", error)
            self.refused = str(error)

    def _read_pointers(self) -> tuple[str | None, str | None]:
        return self._folder.active(), self._folder.held_back()

    def _load(self, version: str) -> Recommender:
        recommender = Recommender(self._folder.load(version), self.store)
        # A trial list checks the model end to end, and loads the kernels before any request.
        scorer = recommender.scorer
        profile = scorer.trained_profile(0)
        recommender.described(scorer.items.top(scorer.query(profile), 1, scorer.unfiltered))
        return recommender
