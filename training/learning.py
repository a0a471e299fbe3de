"""What one training takes from the live state, and what the state can forget afterwards."""

import asyncio
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from common.errors import InputError, ModelError
from live_state.location import KNOWN_ERASURES, reading, write_marker
from live_state.store import PIECE, now
from model_store.folders import folder_at
from model_store.manifest import Learned
from model_store.versions import ModelFolder
from model_store.vocabulary import fingerprint_array
from training.data.formats import part_files
from training.data.inputs import Inputs, read_inputs
from training.data.live import carried_by, superseded, with_live_state
from training.data.snapshot import EVENTS, Snapshot, as_events, read_snapshot
from training.data.sources import Sources


@dataclass(frozen=True)
class Completeness:
    """`--complete-until`: a time, or an age that counts back from when the inputs were made."""

    milliseconds: int
    is_age: bool

    def until(self, sources: Sources) -> int:
        if not self.is_age:
            if self.milliseconds > now():
                raise InputError("--complete-until is in the future, where no input is complete")
            return self.milliseconds
        paths = [
            Path(path) for path in (sources.interactions, sources.friends, sources.items) if path
        ]
        changed = (
            [] if sources.database else [_last_changed(path) for path in paths if path.exists()]
        )
        return min([now(), *changed]) - self.milliseconds


def _last_changed(path: Path) -> int:
    files = (part_files(path) if path.is_dir() else []) or [path]
    return max(file.stat().st_mtime_ns for file in files) // 1_000_000


class Lesson(NamedTuple):
    inputs: Inputs  # with the live state
    learned: Learned
    given_way: pl.DataFrame  # the events that the inputs have replaced


def read_lesson(
    sources: Sources, complete: Completeness | None, state: str | None, models: str
) -> Lesson:
    until = complete.until(sources) if complete else None  # first, in case a file changes
    inputs = read_inputs(sources)
    if inputs.mismatch:
        raise InputError(inputs.mismatch)
    inputs = replace(inputs, catalog_is_complete=bool(complete and sources.items))
    learned = Learned(complete_until=until, carried=carried_by(inputs) if complete else [])
    snapshot = asyncio.run(_snapshot(state, models))
    _refuse_lost_erasures(snapshot, models)
    if snapshot is None:
        return Lesson(inputs, learned, EVENTS.to_frame())
    head = snapshot.head
    learned = learned.model_copy(
        update={"state": head.name, "sequence": head.sequence, "tick": head.tick}
    )
    given_way = superseded(snapshot, inputs, learned)
    inputs = with_live_state(inputs, snapshot, given_way, learned)
    return Lesson(inputs, learned, snapshot.events.filter(given_way))


async def _snapshot(state: str | None, models: str) -> Snapshot | None:
    async with reading(state, models) as found:
        if found is None:
            return None
        store, head = found
        if head.sequence:
            write_marker(models, store)
        return await read_snapshot(store)


def learned_by(folder: ModelFolder, version: str | None) -> Learned | None:
    try:
        return folder.manifest(version).learned if version else None
    except ModelError:
        return Learned()


def _refuse_lost_erasures(snapshot: Snapshot | None, models: str) -> None:
    """An erasure is never deleted, so a state that has lost one has gone back."""
    folder = folder_at(models)
    known = folder.read(KNOWN_ERASURES)
    erased = fingerprint_array(snapshot.erasures["target"] if snapshot else ())
    if known and (lost := len(np.setdiff1d(np.load(BytesIO(known)), erased))):
        raise InputError(
            f"the live state lacks {lost:,} of the erasures that the last training knew of, as "
            "after a restore. Send them again or, to let those people come back, run "
            "`socialjgcf state accept`"
        )
    if len(erased):
        np.save(saved := BytesIO(), erased)
        folder.write(KNOWN_ERASURES, saved.getvalue())


def compact(
    given_way: pl.DataFrame,
    learned: Learned,
    served: Learned | None,
    state: str | None,
    models: str,
) -> int:
    """Delete the events that gave way, if every kept version has learned them. Returns how many.

    So must the one that was `served`, even if it is pruned: workers have it until they swap.
    """
    folder = ModelFolder(models)
    kept = filter(None, [served, *(learned_by(folder, version) for version in folder.versions())])
    needless = min(other.sequence if other.state == learned.state else 0 for other in kept)
    doomed = given_way.filter(pl.col("sequence") <= needless)

    async def delete() -> None:
        async with reading(state, models) as found:
            if found and found[1].name == learned.state:
                for piece in doomed.iter_slices(PIECE):
                    await found[0].delete(as_events(piece))

    if len(doomed):
        asyncio.run(delete())
    return len(doomed)
