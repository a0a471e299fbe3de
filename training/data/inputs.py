"""The user's files as tidy frames, with an account of every row."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from common.errors import InputError
from common.limits import MAX_TITLE_LENGTH
from training.data import values
from training.data.columns import FRIENDS, INTERACTIONS, ITEMS
from training.data.table import LIST_MARK, ReadOptions, Table, read_table

PAIR = ("user", "item")
LINK = ("user", "friend")
CATALOG_SCHEMA = pl.Schema(
    {"item": pl.String(), "title": pl.String(), "categories": pl.List(pl.String)}
)


@dataclass(frozen=True)
class Sources:
    interactions: Path
    friends: Path | None = None
    items: Path | None = None
    options: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True)
class Inputs:
    """Frames of distinct rows, with ids as text."""

    likes: pl.DataFrame  # user, item, and time if asked for
    seen: pl.DataFrame  # user, item
    links: pl.DataFrame  # user, friend, in both directions
    catalog: pl.DataFrame  # item, title, categories
    others: pl.Series  # users who may have no row in the frames above
    files: dict[str, dict[str, Any]]  # how each file was read
    mismatch: str | None  # why the files cannot belong together


def no_rows(*names: str) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(names, pl.String))


def read_inputs(sources: Sources, with_time: bool = False) -> Inputs:
    options = sources.options
    interactions = read_table(sources.interactions, INTERACTIONS, options)
    likes, seen = _split_likes(interactions, options, with_time)
    files = {"interactions": _account(interactions, _weight_rule(options.min_rating))}
    links, catalog, mismatch = no_rows(*LINK), CATALOG_SCHEMA.to_frame(), None
    if sources.friends:
        friends = read_table(sources.friends, FRIENDS, options)
        links = _mutual_links(friends, options)
        files["friends"] = _account(friends, "zero or less is not a friendship")
        mismatch = _count_matches(files["friends"], links["user"], interactions, "user")
        mismatch = _wrong_way_round(interactions, friends) or mismatch
    if sources.items:
        items = read_table(sources.items, ITEMS, options)
        catalog = _catalog(items)
        files["items"] = _account(items)
        mismatch = _count_matches(files["items"], catalog["item"], interactions, "item") or mismatch
    return Inputs(likes, seen, links, catalog, pl.Series(dtype=pl.String), files, mismatch)


def read_test_likes(path: Path, options: ReadOptions) -> pl.DataFrame:
    table = read_table(path, INTERACTIONS, options)
    return _split_likes(table, options, with_time=False)[0]


def _split_likes(
    table: Table, options: ReadOptions, with_time: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    frame = table.frame.select(PAIR)
    is_like = values.liked(table, options, options.min_rating)
    likes = frame.filter(is_like).unique()
    seen = frame.filter(~is_like).unique().join(likes, on=PAIR, how="anti")
    table.counts["likes"], table.counts["seen but not liked"] = len(likes), len(seen)
    table.counts["repeats"] = len(frame) - len(likes) - len(seen)
    if likes.is_empty():
        problem = "no rows with both ids" if frame.is_empty() else "no row that counts as a like"
        raise InputError(f"{table.path} has {problem}")
    if with_time and "time" in table.frame.columns:
        timed = frame.with_columns(time=values.seconds(table, options)).filter(is_like)
        likes = timed.group_by(PAIR).min()
    return likes, seen


def _reverse(links: pl.DataFrame) -> pl.DataFrame:
    first, second = links.columns
    return links.select(pl.col(second).alias(first), pl.col(first).alias(second))


def _mutual_links(table: Table, options: ReadOptions) -> pl.DataFrame:
    positive = table.frame.select(LINK).filter(values.liked(table, options))
    between_two = positive.filter(pl.col("user") != pl.col("friend"))
    distinct = between_two.unique()
    links = pl.concat([distinct, _reverse(distinct)]).unique()
    table.counts["friendships"] = len(links) // 2
    table.counts["one-way links made mutual"] = len(links) - len(distinct)
    table.counts["self-links"] = len(positive) - len(between_two)
    table.counts["repeats"] = len(between_two) - len(distinct)
    table.counts["links of weight zero or less"] = len(table.frame) - len(positive)
    return links


def _catalog(table: Table) -> pl.DataFrame:
    absent = {role: pl.lit("") for role in ITEMS.names if role not in table.frame.columns}
    table.frame = table.frame.with_columns(**absent)
    too_long = pl.col("title").str.len_chars() > MAX_TITLE_LENGTH
    table.refuse(too_long, "title", f"is over {MAX_TITLE_LENGTH} long")
    text = pl.col("categories")
    listed = pl.when(text.str.contains(LIST_MARK)).then(text)
    names = listed.otherwise(text.str.replace_all("[|;,]", LIST_MARK)).str.split(LIST_MARK)
    names = names.explode().str.strip_chars().replace("", None)
    catalog = table.frame.group_by("item").agg(
        pl.col("title").filter(pl.col("title") != "").last().fill_null(""),
        names.drop_nulls().unique(),
    )
    table.counts["items"], table.counts["repeats"] = len(catalog), len(table.frame) - len(catalog)
    return catalog


def _weight_rule(min_rating: float | None) -> str:
    if min_rating is None:
        return "above zero is a like, whatever its size; the rest are seen but not liked"
    return f"{min_rating:g} or more is a like; the rest are seen but not liked"


def _account(table: Table, weight_rule: str | None = None) -> dict[str, Any]:
    return {
        "path": str(table.path),
        "format": table.format,
        "columns": table.headers,
        "weight_rule": weight_rule if "weight" in table.headers else None,
        "counts": {"rows": table.counts["rows"], **+table.counts},
    }


def _count_matches(
    account: dict[str, Any], ids: pl.Series, interactions: Table, role: str
) -> str | None:
    """Note how many of `ids` have interactions, and object if none has."""
    ids, known = ids.unique().sort(), interactions.frame[role]
    matched = int(ids.is_in(known.unique().implode()).sum())
    account["ids"], account["matched_ids"] = len(ids), matched
    if matched or ids.is_empty():
        return None
    return (
        f"the ids don't match: no {role} in {account['path']} (such as {ids[0]!r}) is in "
        f"{interactions.path} (such as {known[0]!r})"
    )


def _wrong_way_round(interactions: Table, friends: Table) -> str | None:
    """Headers settle this. Without them, the friends file is the one that links users to users."""
    if interactions.has_header or friends.has_header or friends.frame.is_empty():
        return None
    users = pl.concat([interactions.frame["user"], friends.frame["user"]]).unique().implode()

    def signs(pairs: pl.DataFrame) -> tuple[float, float]:
        """The shares of rows that have their mirror image, and of targets that are users."""
        first, second = pairs.columns
        pairs = pairs.unique()
        mirrored = pairs.filter(pl.col(first) != pl.col(second)).join(
            _reverse(pairs), [first, second]
        )
        by_chance = len(pairs) / (pairs[first].n_unique() * pairs[second].n_unique())
        targets = pairs[second].unique()
        return len(mirrored) / len(pairs) - by_chance, int(targets.is_in(users).sum()) / len(
            targets
        )

    mirrored, are_users = signs(interactions.frame.select(PAIR))
    friends_mirrored, friends_are_users = signs(friends.frame.select(LINK))
    if mirrored - max(friends_mirrored, 0) > 0.25 or are_users - friends_are_users > 0.6:
        return (
            f"the files seem to be the wrong way round: {interactions.path} links users to users. "
            "Swap them or, if they are right, give them headers"
        )
    return None
