"""`socialjgcf export`: every user's list, or the vectors, as Parquet or CSV."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from common.arrays import Floats
from common.errors import InputError
from live_state.location import reading
from model_store.versions import ModelFolder
from model_store.vocabulary import Strings
from ranking.loading import recommender_of
from ranking.profile import Profile
from ranking.recommender import Recommender
from training.threads import in_threads, rank_all

_TYPICAL_ITEMS = 10_000  # the most prominent
_CHUNK_CELLS = 4_000_000  # numbers held in memory at once


def export(out: Path, k: int, vectors: bool, models: str, state: str | None) -> str:
    if out.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"--out must end in .parquet or .csv, and is {out}")
    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent} to write to")
    recommender, profiles, where = asyncio.run(_everyone(models, state))
    frames = _vectors(recommender, profiles) if vectors else _lists(recommender, profiles, k)
    # Chunks go to disk, and the result takes its name only once it is whole.
    with TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        for n, frame in enumerate(frames):
            frame.write_ipc(Path(scratch, f"{n:09}.arrow"))
        whole = pl.scan_ipc(sorted(Path(scratch).iterdir()), glob=False)
        draft = Path(scratch, "draft")
        if out.suffix.lower() == ".parquet":
            whole.sink_parquet(draft)
        else:
            _for_spreadsheets(whole).sink_csv(draft)
        draft.replace(out)
    version = recommender.version
    return f"Wrote {len(profiles):,} users to {out}, from version {version} and {where}."


async def _everyone(models: str, state: str | None) -> tuple[Recommender, dict[str, Profile], str]:
    version, profiles = ModelFolder(models).load(), {}
    async with reading(state, models) as found:
        recommender = recommender_of(version, found)
        await recommender.reader.refresh()
        users = sorted({*_texts(version.model.users.ids), *recommender.overlay.members})
        async for user, events in recommender.reader.each_record(users):
            if person := recommender.people.resolve(user, events):
                profiles[user] = await recommender.reader.with_new_follows(person.profile)
    return (
        recommender,
        profiles,
        f"the live state in {found[0].location}" if found else "no live state",
    )


def _texts(strings: Strings) -> list[str]:
    return strings.take(range(len(strings)))


def _chunks(count: int, width: int) -> Iterator[slice]:
    size = _CHUNK_CELLS // width
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


def _lists(
    recommender: Recommender, everyone: dict[str, Profile], k: int
) -> Iterator[pl.DataFrame]:
    users, profiles = pl.Series(list(everyone), dtype=pl.String), list(everyone.values())
    every = range(recommender.catalog.size)
    items = pl.Series(recommender.catalog.ids.take(every))
    titles = pl.Series(recommender.catalog.titles(every)).replace("", None)
    filters = recommender.catalog_filters()
    for chunk in _chunks(len(profiles), k):
        rows, scores = rank_all(
            lambda p: recommender.ranker.rank(p, k, filters), profiles[chunk], k
        )
        who, place = np.nonzero(rows >= 0)
        yield pl.DataFrame(
            {
                "user": users[chunk].gather(who),
                "rank": place + 1,
                "item": items.gather(rows[who, place]),
                "score": scores[who, place],
                "title": titles.gather(rows[who, place]),
            }
        )


def _vectors(recommender: Recommender, everyone: dict[str, Profile]) -> Iterator[pl.DataFrame]:
    """A user's is their query: its inner product with an item's is the score before boosts."""
    item_vectors, width = (
        recommender.model.tables.item_vectors,
        len(recommender.model.tables.average_user),
    )

    def frame(kind: str, ids: list[str], vectors: Floats) -> pl.DataFrame:
        columns = {"id": pl.Series(ids, dtype=pl.String), "vector": vectors.reshape(-1, width)}
        return pl.DataFrame(columns).select(pl.lit(kind).alias("kind"), pl.all())

    users, profiles = list(everyone), list(everyone.values())
    for chunk in _chunks(len(users), width):
        queries = in_threads(lambda p: recommender.scorer.query(p).vector, profiles[chunk])
        yield frame("user", users[chunk], np.array(queries, np.float32))
    catalog = recommender.catalog
    shown = np.flatnonzero(~catalog.unserved[: catalog.size]).astype(np.int32)
    # A new item points the way of its likers and categories, and is as long as a typical item.
    length = np.median(recommender.model.tables.item_norms[:_TYPICAL_ITEMS])
    for chunk in _chunks(len(shown), width):
        rows = shown[chunk]
        vectors = item_vectors.take(rows, 0, mode="clip")
        for place in np.flatnonzero(rows >= catalog.trained):
            vectors[place] = length * recommender.similar.taste_of(rows[place])
        yield frame("item", catalog.ids.take(rows.tolist()), vectors)


def _for_spreadsheets(table: pl.LazyFrame) -> pl.LazyFrame:
    """One column for each number, and a leading apostrophe on text that would run as a formula."""
    schema = table.collect_schema()
    for name in (name for name, kind in schema.items() if kind == pl.String):
        text = pl.col(name)
        runs = text.str.contains(r"^(\s*[-=+@]|[\t\r])") & ~text.str.contains(r"^-\d+$")
        table = table.with_columns(pl.when(runs).then("'" + text).otherwise(text).alias(name))
    if isinstance(vector := schema.get("vector"), pl.Array):
        numbers = (pl.col("vector").arr.get(n).alias(f"v{n}") for n in range(vector.size))
        table = table.select("kind", "id", *numbers)
    return table
