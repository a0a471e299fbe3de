"""This machine's copies of a bucket's versions. They hold personal data, so they are private."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from common.errors import InputError, ModelError
from model_store.folders.folder import VERSION_NAMES
from model_store.storage import Version, load_version

Fetch = Callable[[Path], None]  # fills an empty folder that has the version's name


class Copies:
    """A mapped file outlives its name, so deleting a copy never harms a process that uses it."""

    def __init__(self, location: str) -> None:
        self._name = xxhash.xxh3_64_hexdigest(location.encode())

    def _root(self) -> Path:
        private = Path(tempfile.gettempdir(), f"socialjgcf-{os.getuid()}")
        private.mkdir(0o700, exist_ok=True)
        found = private.lstat()
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
            raise InputError(f"{private} is not this user's own folder: remove it, or set TMPDIR")
        private.chmod(0o700)
        (private / self._name).mkdir(exist_ok=True)
        return private / self._name

    @contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder that lasts for the block. If this process dies, the next deletes it."""
        root = self._root()
        with ExitStack() as stack:
            with _scratch_cleared(root):
                holder = Path(tempfile.mkdtemp(prefix=".tmp-", dir=root))
                stack.callback(shutil.rmtree, holder, ignore_errors=True)
                stack.enter_context(FileLock(holder / ".lock"))
            (holder / name).mkdir()
            yield holder / name

    def load_shared(self, version: str, fetch: Fetch) -> Version:
        """The first process fetches it while the others wait. It replaces any other copy."""
        root = self._root()
        with FileLock(root / ".fetch.lock"):
            try:
                loaded = load_version(root / version)
            except ModelError:  # there is no copy yet, or it has been damaged
                shutil.rmtree(root / version, ignore_errors=True)
                with self.scratch(version) as draft:
                    fetch(draft)
                    loaded = load_version(draft)
                    draft.rename(root / version)
            self.keep_only([version])
        return loaded

    def keep_only(self, versions: Collection[str]) -> None:
        with _scratch_cleared(root := self._root()):
            for copy in root.glob(VERSION_NAMES):
                if copy.name not in versions:
                    shutil.rmtree(copy, ignore_errors=True)


@contextmanager
def _scratch_cleared(root: Path) -> Iterator[None]:
    """Deletes the scratch folders of dead processes. No new one appears during the block."""
    with FileLock(root / ".scratch.lock"):
        for holder in root.glob(".tmp-*"):
            with suppress(Timeout, FileNotFoundError), FileLock(holder / ".lock", timeout=0):
                shutil.rmtree(holder, ignore_errors=True)
        yield
