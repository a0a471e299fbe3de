"""Lets calls that arrive together share one round trip and one disk sync."""

import asyncio
from collections.abc import Awaitable, Callable

_MOST_AT_ONCE = 64


class Batcher[Call, Result]:
    """Runs one batch at a time. Calls made meanwhile form the next."""

    def __init__(self, run: Callable[[list[Call]], Awaitable[list[Result]]]) -> None:
        self._run = run
        self._waiting: list[tuple[Call, asyncio.Future[Result]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, call: Call) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((call, future))
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:_MOST_AT_ONCE], self._waiting[_MOST_AT_ONCE:]
                try:
                    results = await self._run([call for call, _ in batch])
                except Exception as error:
                    # Those in the queue fail too, or they would wait out a second timeout.
                    batch, self._waiting = batch + self._waiting, []
                    for _, future in batch:
                        if not future.done():
                            future.set_exception(error)
                else:
                    for (_, future), result in zip(batch, results, strict=True):
                        if not future.done():
                            future.set_result(result)
        finally:
            self._task = None
