"""The models folder: its versions, and the pointer to the active one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from common.errors import InputError, ModelError, SocialJGCFError
from model_store.activation import objection_to
from model_store.folders import Location, folder_at
from model_store.manifest import Manifest
from model_store.storage import Version, seal

POINTER = "active.txt"
_HELD_BACK = "held-back.txt"  # names the newest version, while it waits for someone to activate it


class ModelFolder:
    """Versions are immutable folders. `active.txt` lists activations, the current one last."""

    def __init__(self, location: Location) -> None:
        self.files = folder_at(location)
        self._before_staging: set[str] = set()

    def versions(self) -> list[str]:
        """Every version's name, oldest first."""
        return self.files.versions()

    def _names_in(self, file: str) -> list[str]:
        return (self.files.read(file) or b"").decode("latin-1").split()

    def active(self) -> str | None:
        return next(reversed(self._names_in(POINTER)), None)

    def held_back(self) -> str | None:
        """The newest version, if `train` would not activate it and nobody has since."""
        named = self._names_in(_HELD_BACK)
        return named[0] if named and named == self.files.versions(since=named[0]) else None

    def _existing(self, version: str) -> str:
        if version not in self.files.versions(since=version):
            raise ModelError(f"there is no version {version!r} in {self.files.location}")
        return version

    def manifest(self, version: str) -> Manifest:
        return self.files.manifest(version)

    def load(self, version: str | None = None, shared: bool = False) -> Version:
        """A version by name, or the active one. Only a `shared` one leaves a local copy."""
        version = version or self.active()
        if version is None:
            raise ModelError(
                f"there is no model in {self.files.location}: run `socialjgcf train` first"
            )
        return self.files.load(self._existing(version), shared)

    def _point(self, history: list[str]) -> None:
        self.files.write(POINTER, "".join(f"{version}\n" for version in history).encode())
        if self.held_back() in (None, history[-1]):
            self.files.delete(_HELD_BACK)

    def activate(self, version: str) -> None:
        self.load(version)  # which is too slow to do under the lock
        with self.files.lock():
            others = [old for old in self._names_in(POINTER) if old != version]
            self._point([*others, self._existing(version)])

    def rollback(self) -> str:
        """Go back to the version that was active before this one."""
        while earlier := self._earlier():
            self.load(earlier[-1])
            with self.files.lock():
                if self._earlier() == earlier:
                    self._point(earlier)
                    return earlier[-1]
        raise InputError("there is no earlier version to roll back to")

    def _earlier(self) -> list[str]:
        kept = self.versions()
        return [version for version in self._names_in(POINTER)[:-1] if version in kept]

    def prune(self, keep: int) -> list[str]:
        """Keep this many versions: the active one, then rollback's next ones, then the newest.

        A version that is held back stays besides, and so never takes the place of a good one.
        """
        with self.files.lock():
            versions, held_back = self.versions(), self.held_back()
            by_worth = dict.fromkeys([*self._names_in(POINTER)[::-1], *versions[::-1]])
            doomed = [name for name in by_worth if name in versions and name != held_back][keep:]
            for version in doomed:
                self.files.remove(version)
            self.files.clear_leftovers()
        return doomed

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty local folder for the next version."""
        with self.files.staging() as staging:
            with self.files.lock():  # which also shows, before the fit, that writes are allowed
                self._before_staging = set(self.versions())
            try:
                yield staging
            except OSError as error:
                cause = error.strerror or "the disk may be full"
                raise SocialJGCFError(
                    f"cannot write a model to {staging.parent}: {cause}"
                ) from None

    def publish(self, staging: Path, manifest: Manifest) -> str | None:
        """Make a staged model a version, and activate it or return the reason not to."""
        seal(staging, manifest)
        with self.files.sending(staging, manifest.version), self.files.lock():
            # The rival may have learned later erasures, or deleted events that this one lacks.
            if rivals := set(self.versions()) - self._before_staging:
                raise InputError(
                    f"another `train` published {max(rivals)} to {self.files.location} while "
                    "this one ran, so this one's model was dropped"
                )
            objection = self._objection(manifest)
            if objection:
                self.files.write(_HELD_BACK, manifest.version.encode())
            self.files.commit(staging, manifest.version)
            if objection is None:
                self._point([*self._names_in(POINTER), manifest.version])
            self.files.clear_leftovers()
        return objection

    def _objection(self, candidate: Manifest) -> str | None:
        try:
            active = self.active()
            return (
                objection_to(candidate, self.manifest(self._existing(active))) if active else None
            )
        except ModelError:
            return None  # anything whole is better than a damaged version


def new_version_name() -> str:
    """A name that sorts by time, such as 20270102-130501-123."""
    return datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")[:-3]
