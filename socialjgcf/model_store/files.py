"""Writes, seals, checks and maps one version's folder."""

import hashlib
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np
import xxhash
from pydantic import BaseModel, ValidationError

from socialjgcf.errors import ModelError
from socialjgcf.model_store.model import Index, Model

FORMAT_VERSION = 2
MANIFEST = "manifest.json"

# For each older format, the arrays that it lacks, and those that did their job.
_STAND_INS = {1: {"model.tables.social_vectors": "model.tables.user_vectors"}}

Part = TypeVar("Part")


class Scores(BaseModel):
    """NDCG@20 on likes held out from training. None where there were too few to hold out."""

    users: int = 0
    ndcg: float | None = None
    popularity_ndcg: float | None = None


class Search(BaseModel):
    """How the catalog is searched, and the share of the true top 20 that this finds."""

    kind: str = "exact"
    recall: float = 1.0


class _Format(BaseModel):
    format_version: int = FORMAT_VERSION


class Description(_Format):
    """What a version is, and how it was made."""

    version: str
    created: datetime
    counts: dict[str, int]
    settings: dict[str, Any]
    validation: Scores
    friend_signal: float | None
    seconds: dict[str, float]
    search: Search = Search()


class Manifest(Description):
    """A version's description, and a checksum for each file."""

    checksums: dict[str, str] = {}


@dataclass(frozen=True)
class Version:
    """A published model, checked and mapped into memory."""

    manifest: Manifest
    model: Model
    index: Index


def write_arrays(value: object, folder: Path, name: str) -> None:
    """Save an array, or every array inside a record, under dotted names."""
    if isinstance(value, np.ndarray):
        np.save(folder / f"{name}.npy", value, allow_pickle=False)
        return
    for field in get_type_hints(type(value)):
        write_arrays(getattr(value, field), folder, f"{name}.{field}")


def map_arrays(kind: type[Part], folder: Path, name: str, stored: int = FORMAT_VERSION) -> Part:
    """The reverse of `write_arrays`, for a folder of format `stored`. It checks nothing."""
    fields = {}
    for field, field_kind in get_type_hints(kind).items():
        dotted = f"{name}.{field}"
        path = folder / f"{_STAND_INS.get(stored, {}).get(dotted, dotted)}.npy"
        if field_kind.__module__.startswith("numpy"):
            # Copy-on-write, because numba would compile everything again for read-only arrays.
            fields[field] = np.asarray(np.load(path, mmap_mode="c"))
        else:
            fields[field] = map_arrays(field_kind, folder, dotted, stored)
    return kind(**fields)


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
    text = manifest.model_copy(update={"checksums": checksums}).model_dump_json(indent=1)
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


def load_version(folder: Path) -> Version:
    """Check every file against the manifest, then map the arrays."""
    manifest = read_manifest(folder)
    try:
        for name, checksum in manifest.checksums.items():
            _verify(folder / name, checksum)
        model = map_arrays(Model, folder, "model", manifest.format_version)
        return Version(manifest, model, map_arrays(Index, folder, "index"))
    except OSError as error:
        path = Path(error.filename or folder / MANIFEST)
        raise _damaged(path, f"cannot be read ({error.strerror})") from None
