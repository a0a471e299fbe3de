"""Lays what was written through the API over the input files."""

import asyncio
from dataclasses import replace

import orjson
import polars as pl

from live_state import changes
from live_state.changes import Record
from live_state.store import Store
from training.data.inputs import CATALOG_SCHEMA, LINK, Inputs


def with_live_state(inputs: Inputs, store: Store) -> Inputs:
    """`(files ∪ added) − removed`, without anything the files say of erased users."""  # noqa: RUF002
    fields, shared = asyncio.run(_read_everything(store))
    erased = _erased(shared)
    fields = fields.with_columns(
        kind=pl.col("field").str.head(1), other=pl.col("field").str.slice(1)
    )

    def merged(frame: pl.DataFrame, kind: str) -> pl.DataFrame:
        key = frame.columns
        edits = fields.filter(kind=kind).rename({"other": key[1]})
        kept = frame.filter(~pl.col("user").is_in(erased.implode())).join(edits, key, how="anti")
        return pl.concat([kept, edits.filter(value=changes.ON).select(key)])

    from_files = pl.concat([frame["user"] for frame in (inputs.likes, inputs.seen, inputs.links)])
    signed_up = fields.filter(kind=changes.EXISTS)["user"]
    users = pl.concat([from_files.filter(~from_files.is_in(erased.implode())), signed_up]).unique()
    links = inputs.links.filter(~pl.col("friend").is_in(erased.implode()))
    account = {"users with changes": fields["user"].n_unique(), "erased users": len(erased)}
    return replace(
        inputs,
        likes=merged(inputs.likes, changes.LIKE),
        seen=merged(inputs.seen, changes.SEEN),
        # A link to an id that is nobody yet waits in the live state.
        links=merged(links, changes.FRIEND).filter(
            pl.all_horizontal(pl.col(LINK).is_in(users.implode()))
        ),
        catalog=_merged_catalog(inputs.catalog, shared),
        others=users,
        files=inputs.files | {"live state": {"path": store.location, "counts": account}},
    )


async def _read_everything(store: Store) -> tuple[pl.DataFrame, Record]:
    schema = dict.fromkeys(("user", "field", "value"), pl.String)
    frames = [pl.DataFrame(schema=schema)]
    async with store:
        before = await store.shared_since(0)
        async for rows in store.all_fields():
            frames.append(pl.DataFrame(rows, schema, orient="row"))
        meanwhile = (await store.shared_since(before.revision)).fields
    # Someone erased while the fields were being read may still be among them.
    fields = pl.concat(frames).filter(~pl.col("user").is_in(_erased(meanwhile).implode()))
    return fields.unique(("user", "field"), keep="last"), before.fields | meanwhile


def _erased(shared: Record) -> pl.Series:
    return pl.Series([name[1:] for name in shared if name[0] == changes.ERASED], dtype=pl.String)


def _merged_catalog(catalog: pl.DataFrame, shared: Record) -> pl.DataFrame:
    edited = {name[1:] for name in shared if name[0] != changes.ERASED}
    edits = pl.DataFrame(
        [
            (
                item,
                shared.get(changes.TITLE + item),
                orjson.loads(shared.get(changes.CATEGORIES + item, "null")),
            )
            for item in edited
        ],
        CATALOG_SCHEMA,
        orient="row",
    )
    return catalog.update(edits, on="item", how="full")
