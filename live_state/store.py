"""The interface that SQLite and Redis share."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import Self

from common.errors import InputError
from live_state.batching import Batcher
from live_state.changes import FORMAT_VERSION, Change, Reading, Shared


class Store(ABC):
    """Use it with `async with`. Every call may raise `StateUnavailableError`."""

    def __init__(self, location: str) -> None:
        self.location = location  # safe to print: it holds no password
        self._writes = Batcher(self._commit)

    async def __aenter__(self) -> Self:
        try:
            found = await self._open()
            if found > FORMAT_VERSION:
                raise InputError(
                    f"the state in {self.location} has format version {found}, and this release "
                    f"reads up to {FORMAT_VERSION}: upgrade socialjgcf"
                )
        except BaseException:
            await self._close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._close()

    async def write(self, change: Change) -> bool:
        """Returns once the change is durable. False means that `unless_exists` stopped it."""
        return await self._writes.submit(change)

    @abstractmethod
    async def read(self, users: Sequence[str]) -> Reading:
        """These users' records, in one round trip."""

    @abstractmethod
    async def shared_since(self, revision: int) -> Shared:
        """The shared fields that were set after a revision."""

    @abstractmethod
    def all_fields(self) -> AsyncIterator[list[tuple[str, str, str]]]:
        """Every user's fields as (user, field, value), in chunks, perhaps with repeats."""

    @abstractmethod
    async def _open(self) -> int:
        """Connect, set the store up if it is new, and return its format version."""

    @abstractmethod
    async def _close(self) -> None: ...

    @abstractmethod
    async def _commit(self, changes: list[Change]) -> list[bool]:
        """Apply the changes in order, in one transaction."""
