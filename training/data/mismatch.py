"""Signs that the inputs do not belong together."""

import polars as pl

from training.data.statements import distinct
from training.data.table import Table

# By how much the interactions must look more like a graph than the friends do.
_MORE_MIRRORED, _MORE_USERS = 0.25, 0.6


def count_matches(
    table: Table, ids: pl.Series, interactions: Table, role: str
) -> tuple[dict[str, int], str | None]:
    """How many of `table`'s ids have interactions, and an objection if none has."""
    ids, known = distinct(ids), interactions.frame[role]
    matched = len(ids.to_frame(role).join(known.to_frame(), role, "semi"))
    objection = (
        f"the ids don't match: no {role} in {table.source} (such as {ids.min()!r}) is in "
        f"{interactions.source} (such as {known[0]!r})"
    )
    return {"ids": len(ids), "matched_ids": matched}, objection if len(ids) > matched == 0 else None


def wrong_way_round(interactions: Table, friends: Table) -> str | None:
    """Headers settle this. Without them, the friends file is the one that links users to users."""
    if interactions.has_header or friends.has_header or friends.frame.is_empty():
        return None
    users = pl.concat([interactions.frame["user"], friends.frame["user"]]).unique().implode()

    def signs(table: Table) -> tuple[float, float]:
        """The shares of rows that have their mirror image, and of targets that are users."""
        pairs = table.frame.select(a="user", b=table.layout.ids[1]).unique()
        mirrored = pairs.filter(pl.col("a") != pl.col("b")).join(
            pairs.select(a="b", b="a"), ["a", "b"]
        )
        targets = pairs["b"].unique()
        by_chance = len(pairs) / (pairs["a"].n_unique() * len(targets))
        return len(mirrored) / len(pairs) - by_chance, int(targets.is_in(users).sum()) / len(
            targets
        )

    (mirrored, are_users), (friends_mirrored, friends_are_users) = (
        signs(interactions),
        signs(friends),
    )
    if (
        mirrored - max(friends_mirrored, 0) > _MORE_MIRRORED
        or are_users - friends_are_users > _MORE_USERS
    ):
        return (
            f"the files seem to be the wrong way round: {interactions.source} links users to "
            "users. Swap them or, if they are right, give them headers"
        )
    return None
