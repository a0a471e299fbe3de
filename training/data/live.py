"""Lays what was written through the API over the input files."""

import asyncio
from dataclasses import replace

import orjson
import polars as pl

from common.events import NO_TIME, Kind
from live_state import changes
from live_state.changes import Record
from live_state.store import Store
from training.data.catalog import CATALOG
from training.data.inputs import Inputs
from training.data.statements import PAIR, SCHEMA


def with_live_state(inputs: Inputs, store: Store) -> Inputs:
    """Writes replace the inputs' rows, and nothing that those say of erased users counts."""
    fields, shared = asyncio.run(_read_everything(store))
    is_erased = pl.any_horizontal(pl.col(PAIR).is_in(_erased(shared).implode()))
    fields = fields.with_columns(
        kind=pl.col("field").str.head(1), target=pl.col("field").str.slice(1)
    )
    fields = fields.with_columns(time=pl.lit(NO_TIME), first=pl.lit(NO_TIME))
    fields = fields.with_columns(
        pl.when(kind=changes.SEEN, value="1").then(pl.lit("s")).otherwise("value").alias("value")
    )
    said = {}
    for kind, rows in inputs.statements.items():
        is_link = kind in (Kind.FOLLOW, Kind.BLOCK)
        kept = rows.filter(
            ~(is_erased if is_link else pl.col("user").is_in(_erased(shared).implode()))
        )
        edits = fields.filter(
            kind={Kind.CONTACT: changes.SEEN, Kind.BLOCK: ""}.get(kind, kind.value)
        )
        said[kind] = pl.concat(
            [kept.join(edits, PAIR, "anti"), edits.select(SCHEMA.names()).cast(SCHEMA)]
        )
    from_files = pl.concat(rows["user"] for rows in inputs.statements.values())
    signed_up = fields.filter(kind=changes.EXISTS)["user"]
    users = pl.concat(
        [from_files.filter(~from_files.is_in(_erased(shared).implode())), signed_up]
    ).unique()
    # A link to an id that is nobody yet waits in the live state.
    said[Kind.FOLLOW] = said[Kind.FOLLOW].filter(
        pl.all_horizontal(pl.col(PAIR).is_in(users.implode()))
    )
    account = {
        "users with changes": fields["user"].n_unique(),
        "erased users": len(_erased(shared)),
    }
    return replace(
        inputs,
        statements=said,
        catalog=_merged_catalog(inputs.catalog, shared),
        others=users,
        accounts=inputs.accounts | {"live state": {"path": store.location, "counts": account}},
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
        list(CATALOG.items())[:3],
        orient="row",
    )
    return catalog.update(edits, on="item", how="full")
