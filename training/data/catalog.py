"""From the items table to the catalog."""

import polars as pl

from common.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH
from training.data.ids import members
from training.data.row_meanings import is_set
from training.data.sources import ReadOptions
from training.data.table import Table
from training.data.times import read_times

# One row for each item. Every other column may be null.
CATALOG = pl.Schema(
    {
        "item": pl.String(),
        "title": pl.String(),
        "categories": pl.List(pl.String),
        "author": pl.String(),
        "published": pl.Int64(),  # Unix milliseconds
        "hidden": pl.Boolean(),
        "listed": pl.Boolean(),  # it is in the catalog, and not merely named by an old edit
        "listed_at": pl.Int64(),  # when the API first heard of it
    }
)


def read_catalog(table: Table, options: ReadOptions) -> pl.DataFrame:
    """Of an item's several rows, the categories are joined, and the last other value counts."""
    rows = table.frame.select("item", *table.columns_of("title", "author"))
    for role, longest in (("title", MAX_TITLE_LENGTH), ("author", MAX_ID_LENGTH)):
        if role in table.headers:
            if table.frame[role].dtype == pl.List:
                table.refuse(pl.lit(True), role, f"is a list: {table.how_to_ignore(role)}")
            table.refuse(pl.col(role).str.len_chars() > longest, role, f"is over {longest} long")
            rows = rows.with_columns(pl.col(role).replace(["", r"\N"], None))
    if "categories" in table.headers:
        rows = rows.with_columns(members(table.frame["categories"], "|;,"))
    if "published" in table.headers:
        text = table.frame["published"]
        if text.str.contains(r"^(?i)(t|f|true|false|yes|no|0|1|)$").all() and (text != "").any():
            table.headers["active published"] = table.headers.pop("published")  # a yes or no
            table.frame = table.frame.rename({"published": "active published"})
        else:
            years = text.str.replace(r"^((?:1[5-9]|20)\d\d)$", "$1-01-01")
            rows = rows.with_columns(published=read_times(table, "published", options, years))
    marks = [is_set(table, name) for name in table.columns_of("deleted")]
    marks += [~is_set(table, name) for name in table.columns_of("active")]
    if marks:
        rows = rows.with_columns(hidden=pl.any_horizontal(marks))

    rows = pl.concat([CATALOG.to_frame(), rows.with_columns(listed=True)], how="diagonal")
    names = pl.col("categories").explode().str.strip_chars().replace(["", r"\N"], None)
    catalog = rows.group_by("item").agg(
        pl.exclude("categories").drop_nulls().last(), names.drop_nulls().unique()
    )
    table.counts["items"], table.counts["repeats"] = len(catalog), len(rows) - len(catalog)
    table.counts["hidden items"] = int(catalog["hidden"].sum())
    return catalog.select(CATALOG.names())
