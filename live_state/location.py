"""Turns `--state` into a store."""

import re
from pathlib import Path

from common.errors import InputError
from live_state.sqlite import SqliteStore
from live_state.store import Store

_DEFAULT_FILE = "state.db"


def store_at(state: str | None, models: Path) -> Store:
    if state is None or not re.search(r"://|:\d+(/\d+)?$", state):
        return SqliteStore(Path(state or models / _DEFAULT_FILE))
    if not state.startswith(("redis://", "rediss://")):
        raise InputError("--state takes the path of a SQLite file, or a redis:// or rediss:// URL")
    from live_state.redis import RedisStore  # only its users pay for the import

    return RedisStore(state)


def existing_store(state: str | None, models: Path) -> Store | None:
    """For readers, who must not take a mistyped path for an empty state and so undo erasures."""
    store = store_at(state, models)
    if not isinstance(store, SqliteStore) or Path(store.location).exists():
        return store
    if state is not None:
        raise InputError(f"there is no state file at {state}: `serve` creates it on its first run")
    return None
