"""The interface that a disk and a bucket share."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path

from model_store.manifest import Manifest
from model_store.storage import Version

VERSION_NAMES = "-".join("[0-9]" * digits for digits in (8, 6, 3))
POINTER_LOCK = ".pointer.lock"


class Folder(ABC):
    """Holds small files, and versions. Readers see either of them whole, or not at all."""

    location: str  # safe to print
    path: Path | None = None  # if it is on a disk
    poll_seconds: float  # how long a server waits between looks

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """A small file, or None if there is none."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def lock(self) -> AbstractContextManager[object]:
        """Waits until no other command is changing the versions. Hold it only briefly."""

    @abstractmethod
    def versions(self, since: str = "") -> list[str]:
        """The names from `since` on, oldest first."""

    @abstractmethod
    def manifest(self, version: str) -> Manifest: ...

    @abstractmethod
    def load(self, version: str, shared: bool) -> Version:
        """Checks and maps it. If `shared`, this machine's processes all map the same files."""

    @abstractmethod
    def staging(self) -> AbstractContextManager[Path]:
        """An empty local folder to build a version in."""

    @abstractmethod
    def sending(self, staging: Path, version: str) -> AbstractContextManager[object]:
        """The slow part of adding a version. It is undone unless the block calls `commit`."""

    @abstractmethod
    def commit(self, staging: Path, version: str) -> None:
        """Makes what was sent a version. Needs the lock."""

    @abstractmethod
    def remove(self, version: str) -> None:
        """Needs the lock."""

    @abstractmethod
    def clear_leftovers(self) -> None:
        """Deletes what killed commands left, and spares a running `train`. Needs the lock."""
