"""A models folder on a disk, which relies on renames and file locks."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from common.errors import InputError
from model_store.folders.folder import POINTER_LOCK, VERSION_NAMES, Folder
from model_store.manifest import Manifest
from model_store.storage import Version, flush, load_version, read_manifest

_TRAIN_LOCK = ".train.lock"


class DiskFolder(Folder):
    path: Path
    poll_seconds = 0.25

    def __init__(self, path: Path) -> None:
        self.path, self.location = path, str(path)

    def exists(self) -> bool:
        return self.path.is_dir()

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.path / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        draft = self.path / f".{name}.{secrets.token_hex(4)}"
        try:
            draft.write_bytes(content)
            flush(draft)
            draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)
        flush(self.path)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def lock(self) -> FileLock:
        return FileLock(self.path / POINTER_LOCK)

    def versions(self, since: str = "") -> list[str]:
        return sorted(path.name for path in self.path.glob(VERSION_NAMES) if path.name >= since)

    def manifest(self, version: str) -> Manifest:
        return read_manifest(self.path / version)

    def load(self, version: str, shared: bool) -> Version:
        return load_version(self.path / version)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Only one `train` at a time gets one."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / _TRAIN_LOCK).acquire(timeout=1)
        except Timeout:
            raise InputError(f"another `train` is writing to {self.path}") from None
        with held:
            self._clear_temporary_folders()
            staging = self.path / f".tmp-{secrets.token_hex(4)}"
            staging.mkdir()
            try:
                yield staging
            finally:
                self._clear_temporary_folders()

    def sending(self, staging: Path, version: str) -> nullcontext[None]:
        return nullcontext()

    def commit(self, staging: Path, version: str) -> None:
        staging.rename(self.path / version)
        flush(self.path)

    def remove(self, version: str) -> None:
        # Renamed first, so that a crash leaves a leftover and not half a version.
        trash = (self.path / version).rename(self.path / f".tmp-{version}")
        shutil.rmtree(trash, ignore_errors=True)

    def clear_leftovers(self) -> None:
        with suppress(Timeout), FileLock(self.path / _TRAIN_LOCK, timeout=0):
            self._clear_temporary_folders()

    def _clear_temporary_folders(self) -> None:
        for leftover in self.path.glob(".tmp-*"):
            shutil.rmtree(leftover, ignore_errors=True)
