"""Reads the user's tables into statements and a catalog, with an account of every row."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from common.errors import InputError
from common.events import PAIR_KINDS, Kind, Value
from live_state.store import now
from training.data import meanings, statements
from training.data.catalog import CATALOG, read_catalog
from training.data.columns import FRIENDS, INTERACTIONS, ITEMS
from training.data.formats import read_grid
from training.data.formats.database import open_database
from training.data.ids import clean_ids
from training.data.interactions import feedback_rows, read_interactions
from training.data.links import read_links
from training.data.mismatch import count_matches, wrong_way_round
from training.data.sources import ReadOptions, Sources
from training.data.statements import Statements, pairs_with
from training.data.table import Table, read_table


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What is known, with ids as text."""

    statements: Statements  # the one that stands, for each kind and pair
    waiting: Statements = field(default_factory=dict)  # links with ids that are nobody yet
    catalog: pl.DataFrame
    catalog_is_complete: bool = False  # so an item that it lacks is gone
    others: pl.Series  # users whom no statement need name
    accounts: dict[str, dict[str, Any]]  # how each source was read
    mismatch: str | None  # why the sources cannot belong together

    @property
    def likes(self) -> pl.DataFrame:
        return pairs_with(self.statements[Kind.LIKE], Value.ON)

    @property
    def wanted(self) -> pl.DataFrame:
        """What a test scores lists by: the likes or, in a log without any, the views."""
        likes = self.likes
        return likes if len(likes) else pairs_with(self.statements[Kind.CONTACT], Value.VIEW)


def read_inputs(sources: Sources) -> Inputs:
    options, began = sources.options, now()
    for value, meaning in options.means:
        if not any(meaning in choices for choices in meanings.CHOICES.values()):
            takes = "; ".join(f"{n}: {', '.join(c)}" for n, c in meanings.CHOICES.items())
            raise InputError(f"--means {value}={meaning}: the meanings are, for {takes}")
    tables = {table.layout.name: table for table in _read_tables(sources)}
    interactions = tables[INTERACTIONS.name]
    found = dict.fromkeys(PAIR_KINDS, statements.SCHEMA.to_frame())
    found |= read_interactions(interactions, options)
    catalog, mismatch, matches = CATALOG.to_frame(), None, {}
    if friends := tables.get(FRIENDS.name):
        found |= read_links(friends, options)
        linked = pl.concat([friends.frame["user"], friends.frame["friend"]])
        matches[FRIENDS.name], mismatch = count_matches(friends, linked, interactions, "user")
        mismatch = wrong_way_round(interactions, friends) or mismatch
    if items := tables.get(ITEMS.name):
        catalog = read_catalog(items, options)
        matches[ITEMS.name], unmatched = count_matches(items, catalog["item"], interactions, "item")
        mismatch = unmatched or mismatch
    return Inputs(
        # A row from a clock that runs ahead must not beat the writes that come after this.
        statements={
            kind: rows.with_columns(pl.col("time", "first").clip(upper_bound=began))
            for kind, rows in found.items()
        },
        catalog=catalog,
        others=pl.Series(dtype=pl.String),
        accounts={name: table.account() | matches.get(name, {}) for name, table in tables.items()},
        mismatch=mismatch,
    )


def read_test(path: Path, options: ReadOptions) -> Inputs:
    return read_inputs(Sources(path, options=options))


def read_feedback_rows(path: Path, options: ReadOptions) -> pl.DataFrame:
    (table,) = _read_tables(Sources(path, options=options))
    rows = feedback_rows(table, options).rename({"target": "item"})
    return rows.filter(pl.col("meaning") != "ignore")


def _read_tables(sources: Sources) -> Iterator[Table]:
    given = (INTERACTIONS, sources.interactions), (FRIENDS, sources.friends), (ITEMS, sources.items)
    with ExitStack() as stack:
        query = stack.enter_context(open_database(sources.database)) if sources.database else None
        for layout, source in given:
            if source:
                chosen, name = sources.options.columns.get(layout.name, {}), str(source)
                from_file = partial(read_grid, Path(source), layout, chosen)
                read = partial(query, name) if query else from_file
                table = read_table(" ".join(name.split()) if query else name, read, layout, chosen)
                clean_ids(table, sources.options.id_spaces)
                yield table
