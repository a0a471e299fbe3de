"""Joins what was written through the API with the inputs. The latest word wins."""

from dataclasses import replace

import polars as pl

from common.events import NO_TIME, PAIR_KINDS, Kind, Value, write_stands
from live_state.events import LINK_KINDS
from model_store.manifest import Learned
from training.data.inputs import Inputs
from training.data.snapshot import NAMES_A_PERSON, Snapshot, without_erased
from training.data.statements import PAIR, SCHEMA, VALUES, distinct, pairs_with

_FIELDS = {
    "title": Kind.TITLE,
    "categories": Kind.CATEGORIES,
    "author": Kind.AUTHOR,
    "published": Kind.PUBLISHED,
    "hidden": Kind.HIDDEN,
}
_KIND, _VALUE, _TIME = pl.col("kind"), pl.col("value"), pl.col("time")


def carried_by(inputs: Inputs) -> list[str]:
    """What the inputs are able to say, in the form of `Learned.carried`.

    Erasures, blocks, hiding and sightings never give way, whatever the inputs hold.
    """
    contacts = set(inputs.statements[Kind.CONTACT]["value"].unique())
    carried = [Kind.CONTACT + value for value in (Value.VIEW, Value.DISLIKE) if value in contacts]
    if len(inputs.likes):
        carried += [Kind.LIKE, Kind.CONTACT + Value.OFF]
    if "friends" in inputs.accounts:
        carried += [Kind.FOLLOW, Kind.FOLLOWED_BY]
    if items := inputs.accounts.get("items"):
        carried += [Kind.LISTED, *(_FIELDS[role] for role in items["columns"] if role in _FIELDS)]
    return [*map(str, carried)]


def superseded(snapshot: Snapshot, inputs: Inputs, learned: Learned) -> pl.Series:
    """Which events give way, because the inputs are complete up to a later time."""
    if learned.complete_until is None:
        return pl.repeat(False, len(snapshot.events), eager=True)
    is_carried = _KIND.is_in(learned.carried) | (_KIND + _VALUE).is_in(learned.carried)
    is_old = (_TIME < learned.complete_until) & (pl.col("sequence") <= learned.sequence)
    # A row without a time could be from before an erasure, so it never counts for someone who has
    # signed up again. Their writes are then the only copy.
    back = snapshot.erasures["target"].implode()
    is_theirs = pl.col("user").is_in(back) | (NAMES_A_PERSON & pl.col("target").is_in(back))
    links_have_times, others_have = (
        "time" in inputs.accounts.get(name, {}).get("columns", ())
        for name in ("friends", "interactions")
    )
    has_times = pl.when(NAMES_A_PERSON).then(links_have_times).otherwise(others_have)
    # Where the catalog gives an item no date, its first put is the only one.
    undated = inputs.catalog.filter(pl.col("published").is_null())["item"].implode()
    is_only_date = (_KIND == Kind.LISTED.value) & pl.col("target").is_in(undated)
    gives_way = is_carried & is_old & (has_times | ~is_theirs) & ~is_only_date
    # A dislike is two events, and must not lose the half that takes back a like.
    keeps_a_dislike = (
        ((_KIND + _VALUE == Kind.CONTACT + Value.DISLIKE) & ~gives_way).any().over(PAIR)
    )
    is_unlike = _KIND + _VALUE == Kind.LIKE + Value.OFF
    return snapshot.events.select(gives_way & ~(is_unlike & keeps_a_dislike)).to_series()


def with_live_state(
    inputs: Inputs, snapshot: Snapshot, given_way: pl.Series, learned: Learned
) -> Inputs:
    events, erasures = snapshot.events.filter(~given_way), snapshot.erasures
    from_inputs = {
        kind: _not_erased(rows, kind, erasures) for kind, rows in inputs.statements.items()
    }
    said = {kind: _merged(from_inputs[kind], events.filter(kind=kind.value)) for kind in PAIR_KINDS}

    # A user is someone in the inputs, or who has signed up or sent an event. A link to any other
    # id waits until that changes.
    named = [inputs.statements[kind]["user"] for kind in (Kind.LIKE, Kind.CONTACT)]
    for kind in (Kind.FOLLOW, Kind.BLOCK):
        named.extend(pairs_with(inputs.statements[kind], Value.ON)[PAIR])
    users = distinct(pl.concat(named))
    members = events.filter(kind=Kind.MEMBER.value)["target"]
    users = pl.concat([users.filter(~users.is_in(erasures["target"].implode())), members])
    is_between_users = pl.all_horizontal(pl.col(PAIR).is_in(users.implode()))
    waiting = {}
    for kind in (Kind.FOLLOW, Kind.BLOCK):
        waiting[kind] = pairs_with(said[kind], Value.ON).filter(~is_between_users)
        said[kind] = said[kind].filter(is_between_users)

    counts = {"events": len(snapshot.events), "erased users": len(erasures)}
    if learned.complete_until is not None:
        counts["events that gave way to the inputs"] = int(given_way.sum())
    gone = pl.col("author").is_in(pairs_with(erasures, Value.ON)["target"].implode())
    catalog = _merged_catalog(inputs.catalog, events, learned.complete_until or NO_TIME)
    return replace(
        inputs,
        statements=said,
        waiting=waiting,
        catalog=catalog.with_columns(author=pl.when(~gone).then("author")),
        others=users,
        accounts=inputs.accounts | {"live state": {"path": snapshot.location, "counts": counts}},
    )


def _not_erased(rows: pl.DataFrame, kind: Kind, erasures: pl.DataFrame) -> pl.DataFrame:
    for side in PAIR if kind in LINK_KINDS else PAIR[:1]:
        rows = without_erased(rows, erasures, pl.col(side))
    return rows


def _merged(rows: pl.DataFrame, writes: pl.DataFrame) -> pl.DataFrame:
    if writes.is_empty():
        return rows
    first = pl.when(_VALUE != Value.OFF.value).then(_TIME).otherwise(NO_TIME)
    writes = writes.select(*PAIR, _VALUE.cast(VALUES), _TIME, first=first)
    both = writes.join(rows, PAIR, "left", suffix=" before")
    value_before, time_before, first_before = (
        pl.col(f"{name} before") for name in SCHEMA.names()[2:]
    )
    stands = write_stands(_TIME, time_before.fill_null(NO_TIME))
    both = both.select(
        *PAIR,
        value=pl.when(stands).then(_VALUE).otherwise(value_before),
        time=pl.max_horizontal(_TIME, time_before),
        first=pl.when(value_before == _VALUE)
        .then(pl.min_horizontal("first", first_before))
        .when(stands)
        .then("first")
        .otherwise(first_before),
    )
    return pl.concat([rows.join(writes, PAIR, "anti"), both])


def _merged_catalog(
    catalog: pl.DataFrame, events: pl.DataFrame, complete_until: int
) -> pl.DataFrame:
    """A catalog's rows have no times, so any edit that has not given way stands."""
    edits = events.filter(_KIND.is_in([kind.value for kind in (Kind.LISTED, *_FIELDS.values())]))

    def field(kind: Kind, column: pl.Expr = _VALUE) -> pl.Expr:
        return column.filter(_KIND == kind.value).first()

    edited = edits.group_by(item="target").agg(
        **{name: field(kind) for name, kind in _FIELDS.items()},
        listed_at=field(Kind.LISTED, _TIME),
        listed=pl.when((_TIME >= complete_until).any()).then(True),
    )
    edited = edited.with_columns(
        pl.col("categories").str.json_decode(pl.List(pl.String)),
        pl.col("published").cast(pl.Int64),
        pl.col("hidden") == Value.ON.value,
    )
    return catalog.update(edited, on="item", how="full")
