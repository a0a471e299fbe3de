"""Turns `--state` into a store, and remembers in the models folder which state the service uses."""

import re
import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from common.errors import InputError
from live_state.events import Head, Identity
from live_state.sqlite import SqliteStore
from live_state.store import Store, new_head, now

_DEFAULT_FILE = "state.db"
_MARKER = "state.json"
KNOWN_ERASURES = "erasures.npy"  # the fingerprints of the ids that the last training left out


class Marker(BaseModel):
    """The state that a models folder goes with, once anything has been written to it."""

    identity: Identity
    location: str


def read_marker(models: Path) -> Marker | None:
    try:
        return Marker.model_validate_json((models / _MARKER).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError:
        raise InputError(f"{models / _MARKER} is damaged: delete it") from None


def write_marker(models: Path, store: Store) -> None:
    """A server may have the folder read-only. `train` then leaves the marker instead."""
    with suppress(OSError):
        marker = (
            Marker(identity=store.expected, location=store.location) if store.expected else None
        )
        if marker and marker != read_marker(models):
            draft = models / f".{_MARKER}.{secrets.token_hex(4)}"
            draft.write_text(marker.model_dump_json(), encoding="utf-8")
            draft.replace(models / _MARKER)


def store_at(state: str | None, models: Path) -> Store:
    """It expects the state that the models folder goes with, if any."""
    store = _unmarked_store(state, models)
    store.expected = marker.identity if (marker := read_marker(models)) else None
    return store


def _unmarked_store(state: str | None, models: Path) -> Store:
    if state is None or not re.search(r"://|:\d+(/\d+)?$", state):
        return SqliteStore(Path(state or models / _DEFAULT_FILE))
    if not state.startswith(("redis://", "rediss://")):
        raise InputError("--state takes the path of a SQLite file, or a redis:// or rediss:// URL")
    from live_state.redis import RedisStore  # only its users pay for the import

    return RedisStore(state)


@asynccontextmanager
async def reading(
    state: str | None, models: Path, any_state: bool = False
) -> AsyncIterator[tuple[Store, Head] | None]:
    """The service's state, or None if it has none yet. Any other would undo erasures."""
    marker, store = None if any_state else read_marker(models), _unmarked_store(state, models)
    async with aclosing(store):
        head = await store.open(create=False)
        if marker and not (head and head.identity.stands_for(marker.identity)):
            where, advice = marker.location, f"Pass --state {marker.location}, with any password"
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


async def accept_state(state: str | None, models: Path) -> str:
    """Makes whatever the store holds, or an empty state, the one for this models folder."""
    marker, store = read_marker(models), _unmarked_store(state, models)
    async with aclosing(store):
        while True:  # until no write has come in between
            found = await store.open(create=False) or new_head()
            if found.loading:
                store.verified(found)
            head = found._replace(since=now(), replaces=marker.identity.name if marker else "*")
            if await store.replace_head(head, found.sequence):
                break
    store.expected = head.identity
    (models / KNOWN_ERASURES).unlink(missing_ok=True)
    write_marker(models, store)
    return store.location
