"""Turns `--state` into a store, and remembers in the models folder which state the service uses."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from common.errors import BucketRefusedError, InputError
from live_state.events import Head, Identity
from live_state.sqlite import SqliteStore
from live_state.store import Store, new_head, now
from model_store.folders import Location, folder_at

_DEFAULT_FILE = "state.db"
_MARKER = "state.json"
KNOWN_ERASURES = "erasures.npy"  # the fingerprints of the ids that the last training left out


class Marker(BaseModel):
    """The state that a models folder goes with, once anything has been written to it."""

    identity: Identity
    location: str


def read_marker(models: Location) -> Marker | None:
    folder = folder_at(models)
    try:
        text = folder.read(_MARKER)
        return None if text is None else Marker.model_validate_json(text)
    except ValidationError:
        raise InputError(f"{folder.location}/{_MARKER} is damaged: delete it") from None


def write_marker(models: Location, store: Store) -> None:
    """A server may have the folder read-only. `train` then leaves the marker instead."""
    with suppress(OSError, BucketRefusedError):
        marker = (
            Marker(identity=store.expected, location=store.location) if store.expected else None
        )
        if marker and marker != read_marker(models):
            folder_at(models).write(_MARKER, marker.model_dump_json().encode())


def marked_identity(models: Location) -> Identity | None:
    return marker.identity if (marker := read_marker(models)) else None


def store_at(state: str | None, models: Location) -> Store:
    """It expects the state that the models folder goes with, if any."""
    store = unmarked_store(state, models)
    store.expected = marked_identity(models)
    return store


def unmarked_store(state: str | None, models: Location) -> Store:
    if not state:
        if (path := folder_at(models).path) is None:
            raise InputError(
                "a bucket cannot hold the live state: pass --state with a redis:// URL or, "
                "for one machine, the path of a SQLite file"
            )
        return SqliteStore(path / _DEFAULT_FILE)
    if not re.search(r"://|:\d+(/\d+)?$", state):
        return SqliteStore(Path(state))
    if not state.startswith(("redis://", "rediss://")):
        raise InputError("--state takes the path of a SQLite file, or a redis:// or rediss:// URL")
    from live_state.redis import RedisStore  # only its users pay for the import

    return RedisStore(state)


def _advice(marker: Marker) -> str:
    return f"Pass --state {marker.location}, with any password"


@asynccontextmanager
async def reading(
    state: str | None, models: Location, any_state: bool = False
) -> AsyncIterator[tuple[Store, Head] | None]:
    """The service's state, or None if it has none yet. Any other would undo erasures."""
    marker = None if any_state else read_marker(models)
    if not state and folder_at(models).path is None:  # a bucket has no default state
        if marker:
            raise InputError(
                f"without the live state, erased people could come back. {_advice(marker)}"
            )
        yield None
        return
    store = unmarked_store(state, models)
    async with aclosing(store):
        head = await store.open(create=False)
        if marker and not (head and head.identity.stands_for(marker.identity)):
            where, advice = marker.location, _advice(marker)
            if where == store.location:
                advice = (
                    "Restore it with `socialjgcf state import`, or run `socialjgcf state accept`"
                )
            raise InputError(
                f"{store.location} does not hold the live state that the service has used, so "
                f"erased people could come back. That was in {where}. {advice}"
            )
        if head is None and state is not None and isinstance(store, SqliteStore):
            raise InputError(
                f"there is no state file at {state}: `serve` creates it on its first run"
            )
        yield (store, store.verified(head)) if head else None


async def accept_state(state: str | None, models: Location) -> str:
    """Makes whatever the store holds, or an empty state, the one for this models folder."""
    marker, store = read_marker(models), unmarked_store(state, models)
    async with aclosing(store):
        while True:  # until no write has come in between
            found = await store.open(create=False) or new_head()
            if found.loading:
                store.verified(found)
            head = found._replace(since=now(), replaces=marker.identity.name if marker else "*")
            if await store.replace_head(head, found.sequence):
                break
    store.expected = head.identity
    folder_at(models).delete(KNOWN_ERASURES)
    write_marker(models, store)
    return store.location
