"""A models folder in an S3 bucket, which has no renames and no locks, but conditional writes."""

import fnmatch
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common.errors import BucketError
from model_store.folders.copies import Copies
from model_store.folders.folder import POINTER_LOCK, VERSION_NAMES, Folder
from model_store.folders.s3 import Object, Objects
from model_store.manifest import Manifest
from model_store.storage import MANIFEST, Version, load_version, read_manifest

LEASE_SECONDS = 30  # a lock that stays the same for this long has lost its holder
_ABANDONED_AFTER = timedelta(hours=1)  # an upload that has added no file for this long


class BucketFolder(Folder):
    """A version exists while its manifest does, which is written last and deleted first."""

    poll_seconds = 2  # each look is paid for

    def __init__(self, bucket: str, prefix: str) -> None:
        self._objects = Objects(bucket, prefix)
        self.location = self._objects.location
        self._copies = Copies(self.location)
        self._lease: Object | None = None
        self._read_under_lock: dict[str, Object | None] = {}

    def exists(self) -> bool:
        return bool(self._objects.files(None) or self.versions())

    def read(self, name: str) -> bytes | None:
        found = self._objects.get(name)
        if self._lease:
            self._read_under_lock[name] = found
        return found.content if found else None

    def write(self, name: str, content: bytes) -> None:
        if name in self._read_under_lock:  # so that a stalled holder undoes nothing when it wakes
            self._renew_lock()
            self._read_under_lock[name] = self._replace(name, self._read_under_lock[name], content)
        else:
            self._objects.put(name, content)

    def delete(self, name: str) -> None:
        self._objects.delete([name])

    def _replace(self, name: str, old: Object | None, content: bytes) -> Object:
        if new := self._objects.replace(name, old, content):
            return new
        raise BucketError(f"another command changed {self.location} meanwhile: try again")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The lock object holds a random token while it is taken, and is empty otherwise."""
        watched, since = None, time.monotonic()
        while not self._lease:
            if (found := self._objects.get(POINTER_LOCK)) != watched:
                watched, since = found, time.monotonic()
            if found and found.content and time.monotonic() < since + LEASE_SECONDS:
                time.sleep(0.1)
            else:
                self._lease = self._objects.replace(POINTER_LOCK, found, _token())
        try:
            yield
        finally:
            lease, self._lease, self._read_under_lock = self._lease, None, {}
            with suppress(BucketError):  # it then runs out
                self._objects.replace(POINTER_LOCK, lease, b"")

    def _renew_lock(self) -> None:
        self._lease = self._replace(POINTER_LOCK, self._lease, _token())

    def _uploads(self) -> list[str]:
        """The names of versions, whole or not."""
        return fnmatch.filter(self._objects.folders(), VERSION_NAMES)

    def _is_whole(self, version: str) -> bool:
        return self._objects.has(f"{version}/{MANIFEST}")

    def versions(self, since: str = "") -> list[str]:
        return [name for name in self._uploads() if name >= since and self._is_whole(name)]

    def _fetch(self, copy: Path, names: str = "*") -> None:
        """Into a folder that has the version's name."""
        for name in fnmatch.filter(self._objects.files(copy.name), names):
            self._objects.download(f"{copy.name}/{name}", copy / name)

    def manifest(self, version: str) -> Manifest:
        with self._copies.scratch(version) as copy:
            self._fetch(copy, f"{MANIFEST}*")
            return read_manifest(copy)

    def load(self, version: str, shared: bool) -> Version:
        if shared:
            return self._copies.load_shared(version, self._fetch)
        with self._copies.scratch(version) as copy:
            self._fetch(copy)
            return load_version(copy)

    def staging(self) -> AbstractContextManager[Path]:
        return self._copies.scratch("staging")

    @contextmanager
    def sending(self, staging: Path, version: str) -> Iterator[None]:
        try:
            for path in staging.iterdir():
                if path.name != MANIFEST:
                    self._objects.upload(path, f"{version}/{path.name}")
            yield
        except BucketError:
            raise  # the commit may yet arrive, so this is left to `clear_leftovers`
        except BaseException:
            with suppress(BucketError):
                if not self._is_whole(version):
                    self._delete_files(version)
            raise

    def commit(self, staging: Path, version: str) -> None:
        if {path.name for path in staging.iterdir()} - {MANIFEST, *self._objects.files(version)}:
            raise BucketError(f"files of {version} were deleted from {self.location} as they came")
        self._renew_lock()
        self._replace(f"{version}/{MANIFEST}", None, (staging / MANIFEST).read_bytes())

    def remove(self, version: str) -> None:
        self._renew_lock()
        self.delete(f"{version}/{MANIFEST}")
        self._delete_files(version)

    def _delete_files(self, version: str) -> None:
        self._objects.delete([f"{version}/{name}" for name in self._objects.files(version)])

    def clear_leftovers(self) -> None:
        versions = self.versions()
        self._copies.keep_only(versions)
        for name in set(self._uploads()).difference(versions):
            is_overtaken = name < max(versions, default="")  # so its `train` would be refused
            written = self._objects.files(name).values()
            if written and (is_overtaken or max(written) < datetime.now(UTC) - _ABANDONED_AFTER):
                self.remove(name)


def _token() -> bytes:
    return secrets.token_hex(16).encode()
