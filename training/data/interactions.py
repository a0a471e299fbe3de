"""From the interactions table to statements about users and items."""

import polars as pl

from common.errors import InputError
from common.events import FEEDBACK_SAYS, Kind, Value
from training.data import statements
from training.data.row_meanings import deletion_times, row_meanings
from training.data.sources import ReadOptions
from training.data.statements import PAIR, Statements, pairs_with
from training.data.table import Table
from training.data.times import row_times
from training.data.weights import weight_meanings

_MEANING = pl.col("meaning")


def feedback_rows(table: Table, options: ReadOptions) -> pl.DataFrame:
    """Each row's `user`, `target`, `meaning` and `time`, in the table's order."""
    rows = table.frame.select(
        "user", row_meanings(table, options, "like"), row_times(table, options), target="item"
    )
    # A low rating takes back an earlier like, but only a word takes back one of the same time.
    rows = _weighed(rows.with_columns(cancels=_MEANING.is_in(["undo", "dislike"])), table, options)
    table.counts["ignored rows"] = int((rows["meaning"] == "ignore").sum())
    table.counts["deleted rows"] = int((rows["meaning"] == "void").sum())
    return statements.with_deletions(rows, deletion_times(table, options), "undo")


def read_interactions(table: Table, options: ReadOptions) -> Statements:
    rows = feedback_rows(table, options)
    rows = statements.without_cancelled(rows, _MEANING == "like", pl.col("cancels"))

    said: dict[Kind, list[pl.DataFrame]] = {Kind.LIKE: [], Kind.CONTACT: []}
    for feedback, says in FEEDBACK_SAYS.items():
        for kind, value in says.items():
            said[kind].append(statements.saying(rows.filter(_MEANING == feedback), value))
    found = {kind: statements.standing(frames) for kind, frames in said.items()}
    _count(table, found)
    return found


def _weighed(rows: pl.DataFrame, table: Table, options: ReadOptions) -> pl.DataFrame:
    """Lets the weight decide the rows that would otherwise be likes."""
    are_ratings = rows["meaning"] == "rated"
    if "weight" not in table.headers:
        name_it = f"name it with {table.layout.option} weight=NAME"
        if options.min_rating is not None:
            raise InputError(f"--min-rating needs a rating column in {table.source}: {name_it}")
        for event in table.columns_of("event", "status")[:1]:
            advice = f"needs a rating column: {name_it}, or pass --means VALUE=like"
            table.refuse(are_ratings, event, advice)
        return rows
    weighed = weight_meanings(table, options, are_ratings).fill_null("like")
    decided = pl.when(_MEANING.is_in(["like", "rated"])).then(weighed.cast(rows["meaning"].dtype))
    return rows.with_columns(meaning=decided.otherwise(_MEANING))


def unliked_contacts(found: Statements) -> pl.DataFrame:
    """The views, sightings and dislikes that no like overrides."""
    contacts = pairs_with(found[Kind.CONTACT], Value.VIEW, Value.SEEN, Value.DISLIKE)
    if contacts.is_empty():
        return contacts
    return contacts.join(pairs_with(found[Kind.LIKE], Value.ON), PAIR, "anti")


def _count(table: Table, found: Statements) -> None:
    contacts, counts = unliked_contacts(found), table.counts
    counts["likes"] = len(pairs_with(found[Kind.LIKE], Value.ON))
    for name, value in (
        ("views", Value.VIEW),
        ("sightings", Value.SEEN),
        ("dislikes", Value.DISLIKE),
    ):
        counts[name] = len(pairs_with(contacts, value))
    left_out = counts["ignored rows"] + counts["deleted rows"]
    counts["repeated or undone rows"] = (
        len(table.frame) - counts["likes"] - len(contacts) - left_out
    )
    if not (counts["likes"] or counts["views"]):
        problem = (
            "row that counts as a like or a view" if len(table.frame) else "rows with both ids"
        )
        raise InputError(f"{table.source} has no {problem}")
