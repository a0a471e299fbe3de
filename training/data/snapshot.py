"""The whole live state as a frame, and as a Parquet file for a backup or a move."""

from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from common.errors import InputError
from common.events import Kind, Value
from live_state.events import FORMAT_VERSION, LINK_KINDS, Event, Head
from live_state.store import Store, now

EVENTS = pl.Schema(Event.__annotations__)
NAMES_A_PERSON = pl.col("kind").is_in([kind.value for kind in (*LINK_KINDS, Kind.MEMBER)])

_CHUNK_ROWS = 20_000
_NAME, _FORMAT = "socialjgcf.state", "socialjgcf.format"  # in a backup's metadata


@dataclass(frozen=True)
class Snapshot:
    """A store's events, by sequence: all up to `head`, and perhaps some later ones."""

    location: str
    head: Head
    events: pl.DataFrame

    @property
    def erasures(self) -> pl.DataFrame:
        return self.events.filter(kind=Kind.ERASED.value)


async def read_snapshot(store: Store) -> Snapshot:
    head, frames = store.verified(await store.head()), [EVENTS.to_frame()]
    async for rows in store.all_events():
        if rows:
            frames.append(pl.DataFrame([*zip(*rows, strict=True)], EVENTS, orient="col"))
    store.verified(await store.head())  # a store that was emptied meanwhile gave only a part
    events = pl.concat(frames, rechunk=True).sort("sequence")
    events = events.unique(("kind", "user", "target"), keep="last", maintain_order=True)
    # Someone who was erased during the reading may have been read before that.
    erasures = events.filter(kind=Kind.ERASED.value)
    events = without_erased(events, erasures, pl.col("user"))
    events = without_erased(events, erasures, pl.when(NAMES_A_PERSON).then("target"))
    return Snapshot(store.location, head, events)


def without_erased(rows: pl.DataFrame, erasures: pl.DataFrame, person: pl.Expr) -> pl.DataFrame:
    """Without what is said of an erased person or, if they are back, was said before."""
    if erasures.is_empty():
        return rows
    until = erasures.select(pl.when(value=Value.ON.value).then(2**62).otherwise("time")).to_series()
    gone_until = person.replace_strict(
        erasures["target"], until, default=None, return_dtype=pl.Int64
    )
    return rows.filter((pl.col("time") >= gone_until).fill_null(True))


def as_events(frame: pl.DataFrame) -> list[Event]:
    return [*map(Event._make, frame.iter_rows())]


async def export_state(store: Store, out: Path) -> int:
    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent} to write to")
    snapshot = await read_snapshot(store)
    with TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        draft, metadata = Path(scratch, "draft"), {_NAME: snapshot.head.name}
        snapshot.events.write_parquet(draft, metadata=metadata | {_FORMAT: str(FORMAT_VERSION)})
        draft.replace(out)
    return len(snapshot.events)


async def import_state(store: Store, backup: Path) -> int:
    """Into a store that holds nothing. If it is stopped, it can be run again."""
    try:
        data = backup.read_bytes()
        metadata = pl.read_parquet_metadata(data)
        if int(metadata[_FORMAT]) > FORMAT_VERSION:
            raise InputError(f"{backup} is from a later release: upgrade socialjgcf")
        name, events = metadata[_NAME], pl.read_parquet(data).match_to_schema(EVENTS)
    except (OSError, KeyError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or "`state export` did not write it"
        raise InputError(f"cannot import {backup}: {cause}") from None
    async with aclosing(store):
        found = await store.open(create=False)
        if not (found and found.loading and found.name == name):
            head = Head(name, now(), replaces=found.name if found else "", loading="import")
            if not await store.replace_head(head, sequence=0):
                raise InputError(
                    f"{store.location} holds a state already: import into an empty one"
                )
        for chunk in events.iter_slices(_CHUNK_ROWS):
            await store.load(as_events(chunk))
        await store.finish_loading()
    return len(events)
