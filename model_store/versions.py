"""The models folder: its versions, and the pointer to the active one."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from common.errors import InputError, ModelError, SocialJGCFError
from model_store.activation import objection_to
from model_store.manifest import Manifest
from model_store.storage import Version, flush, load_version, read_manifest, seal

POINTER = "active.txt"
_HELD_BACK = "held-back.txt"  # names the newest version, while it waits for someone to activate it
_VERSIONS = "-".join("[0-9]" * digits for digits in (8, 6, 3))
_LEFTOVERS = ".tmp-*"


class ModelFolder:
    """Versions are immutable folders. `active.txt` lists activations, the current one last."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def versions(self) -> list[str]:
        """Every version's name, oldest first."""
        return sorted(path.name for path in self.path.glob(_VERSIONS))

    def _history(self) -> list[str]:
        try:
            return (self.path / POINTER).read_text("latin-1").split()
        except (FileNotFoundError, NotADirectoryError):
            return []

    def active(self) -> str | None:
        return next(reversed(self._history()), None)

    def held_back(self) -> str | None:
        """The newest version, if `train` would not activate it and nobody has since."""
        with suppress(FileNotFoundError, NotADirectoryError):
            version = (self.path / _HELD_BACK).read_text("latin-1")
            return version if [version] == self.versions()[-1:] else None
        return None

    def load(self, version: str | None = None) -> Version:
        """A version by name, or the active one."""
        version = version or self.active()
        if version is None:
            raise ModelError(f"there is no model in {self.path}: run `socialjgcf train` first")
        if version not in self.versions():
            raise ModelError(f"there is no version {version!r} in {self.path}")
        return load_version(self.path / version)

    def _pointer_lock(self) -> FileLock:
        return FileLock(self.path / ".pointer.lock")

    def _point(self, history: list[str]) -> None:
        draft = self.path / f".{POINTER}"
        draft.write_text("".join(f"{version}\n" for version in history), encoding="utf-8")
        flush(draft)
        draft.replace(self.path / POINTER)
        if self.held_back() == history[-1]:
            (self.path / _HELD_BACK).unlink()
        flush(self.path)

    def activate(self, version: str) -> None:
        with self._pointer_lock():
            self.load(version)
            self._point([*(old for old in self._history() if old != version), version])

    def rollback(self) -> str:
        """Go back to the version that was active before this one."""
        with self._pointer_lock():
            kept = self.versions()
            earlier = [version for version in self._history()[:-1] if version in kept]
            if not earlier:
                raise InputError("there is no earlier version to roll back to")
            self.load(earlier[-1])
            self._point(earlier)
            return earlier[-1]

    def prune(self, keep: int) -> list[str]:
        """Keep this many versions: the active one, then rollback's next ones, then the newest.

        A version that is held back stays besides, and so never takes the place of a good one.
        """
        with self._pointer_lock():
            versions, held_back = self.versions(), self.held_back()
            by_worth = dict.fromkeys([*self._history()[::-1], *versions[::-1]])
            doomed = [name for name in by_worth if name in versions and name != held_back][keep:]
            for version in doomed:
                # Renamed first, so that a crash leaves a leftover and not half a version.
                trash = (self.path / version).rename(self.path / f".tmp-{version}")
                shutil.rmtree(trash, ignore_errors=True)
        with suppress(Timeout), FileLock(self.path / ".train.lock", timeout=0):
            self._clear_leftovers()
        return doomed

    def _clear_leftovers(self) -> None:
        for leftover in self.path.glob(_LEFTOVERS):
            shutil.rmtree(leftover, ignore_errors=True)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder for the next version. Only one `train` at a time gets one."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".train.lock").acquire(timeout=1)
        except Timeout:
            raise InputError(f"another `train` is writing to {self.path}") from None
        with held:
            self._clear_leftovers()
            staging = self.path / f".tmp-{secrets.token_hex(4)}"
            staging.mkdir()
            try:
                yield staging
            except OSError as error:
                cause = error.strerror or "the disk may be full"
                raise SocialJGCFError(f"cannot write a model to {self.path}: {cause}") from None
            finally:
                self._clear_leftovers()

    def publish(self, staging: Path, manifest: Manifest) -> str | None:
        """Make a staged model a version, and activate it or return the reason not to."""
        seal(staging, manifest)
        with self._pointer_lock():
            objection = self._objection(manifest)
            if objection:
                (self.path / _HELD_BACK).write_text(manifest.version, encoding="utf-8")
            staging.rename(self.path / manifest.version)
            flush(self.path)
            if objection is None:
                self._point([*self._history(), manifest.version])
        return objection

    def _objection(self, candidate: Manifest) -> str | None:
        try:
            active = self.active()
            return objection_to(candidate, read_manifest(self.path / active)) if active else None
        except ModelError:
            return None  # anything whole is better than a damaged version


def new_version_name() -> str:
    """A name that sorts by time, such as 20270102-130501-123."""
    return datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")[:-3]
