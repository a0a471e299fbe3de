"""Writes, seals, checks and maps one version's folder."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from common.errors import ModelError
from model_store.manifest import FORMAT_VERSION, Manifest
from model_store.migrations import migrated_arrays
from model_store.model import Model, Shortcuts

MANIFEST = "manifest.json"


class _Format(BaseModel):
    """The one field of a manifest that every format, past or future, has."""

    format_version: int = FORMAT_VERSION


class _Checksums(BaseModel):
    """The part of `manifest.json` that only this module reads."""

    checksums: dict[str, str]  # by file name


@dataclass(frozen=True)
class Version:
    """A published model, checked and mapped into memory."""

    manifest: Manifest
    model: Model
    shortcuts: Shortcuts


def write_arrays(value: object, folder: Path, name: str) -> None:
    """Save an array, or every array inside a record, under dotted names."""
    if isinstance(value, np.ndarray):
        np.save(folder / f"{name}.npy", value, allow_pickle=False)
        return
    for field in get_type_hints(type(value)):
        write_arrays(getattr(value, field), folder, f"{name}.{field}")


def map_arrays[Part](
    kind: type[Part], folder: Path, name: str, stored: int = FORMAT_VERSION
) -> Part:
    """The reverse of `write_arrays`, for a folder of format `stored`. It checks nothing."""

    def mapped(file: str) -> NDArray[Any]:
        # Copy-on-write, because numba would compile everything again for read-only arrays.
        return np.asarray(np.load(folder / f"{file}.npy", mmap_mode="c"))

    supplied = migrated_arrays(stored, mapped)

    def build(kind: Any, name: str) -> Any:
        if kind.__module__.startswith("numpy"):
            return supplied[name] if name in supplied else mapped(name)
        return kind(**{f: build(t, f"{name}.{f}") for f, t in get_type_hints(kind).items()})

    built: Part = build(kind, name)
    return built


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def seal(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, and make every file durable and read-only."""
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir())}
    text = json.dumps(manifest.model_dump(mode="json") | {"checksums": checksums}, indent=1)
    (folder / MANIFEST).write_text(text, encoding="utf-8")
    (folder / f"{MANIFEST}.xxh128").write_text(_checksum(folder / MANIFEST), encoding="utf-8")
    for path in folder.iterdir():
        flush(path)
        path.chmod(path.stat().st_mode & 0o444)
    flush(folder)


def _damaged(path: Path, how: str) -> ModelError:
    return ModelError(f"model {path.parent.name} is damaged: {path.name} {how}")


def _verify(path: Path, checksum: str) -> None:
    if _checksum(path) != checksum:
        raise _damaged(path, "does not match its checksum")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        text = path.read_bytes()
        found = _Format.model_validate_json(text).format_version
        if found > FORMAT_VERSION:
            raise ModelError(
                f"model {folder.name} has format version {found}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade socialjgcf"
            )
        _verify(path, (folder / f"{MANIFEST}.xxh128").read_text("latin-1"))
        return Manifest.model_validate_json(text)
    except OSError as error:
        raise _damaged(Path(error.filename or path), f"cannot be read ({error.strerror})") from None
    except ValidationError:
        raise _damaged(path, "is not a valid manifest") from None


def read_checksums(folder: Path) -> dict[str, str]:
    return _Checksums.model_validate_json((folder / MANIFEST).read_bytes()).checksums


def load_version(folder: Path) -> Version:
    """Check every file against the manifest, then map the arrays."""
    manifest = read_manifest(folder)
    try:
        for name, checksum in read_checksums(folder).items():
            _verify(folder / name, checksum)
        model = map_arrays(Model, folder, "model", manifest.format_version)
        return Version(
            manifest, model, map_arrays(Shortcuts, folder, "index", manifest.format_version)
        )
    except OSError as error:
        path = Path(error.filename or folder / MANIFEST)
        raise _damaged(path, f"cannot be read ({error.strerror})") from None
