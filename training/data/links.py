"""From the friends table to statements about who follows and who blocks whom."""

import polars as pl

from common.events import LINK_SAYS, Kind, Value
from training.data import columns, statements
from training.data.row_meanings import deletion_times, row_meanings
from training.data.sources import ReadOptions
from training.data.statements import PAIR, Statements, pairs_with
from training.data.table import Table
from training.data.times import row_times
from training.data.weights import weight_meanings

_MEANING = pl.col("meaning")
_MAKING = ["link", "friend", "follow"]
_FEWEST_RETURNED = 0.01  # the share of links that must be returned, to show that direction counts


def read_links(table: Table, options: ReadOptions) -> Statements:
    _refuse_lists(table)
    rows = table.frame.select(
        "user", row_meanings(table, options, "link"), row_times(table, options), target="friend"
    )
    order, counts = rows["meaning"].dtype, table.counts
    counts["ignored rows"] = int((rows["meaning"] == "ignore").sum())
    if "weight" in table.headers:
        nowhere = pl.repeat(False, len(rows), eager=True)
        weighed = weight_meanings(table, ReadOptions(decimal=options.decimal), nowhere)
        is_none = (weighed != "like").fill_null(False) & rows["meaning"].is_in(_MAKING)
        counts["links of weight zero or less"] = int(is_none.sum())
        ignored = pl.when(is_none).then(pl.lit("ignore", order))
        rows = rows.with_columns(meaning=ignored.otherwise(_MEANING))
    are_follows = _are_follows(table, rows, options)
    table.rules["links"] = "each row is a follow" if are_follows else "each row is mutual"
    table.rules["links"] += "; --links changes that"
    making, ending = ("follow", "unfollow") if are_follows else ("friend", "unfriend")
    renamed = {"link": making} | ({"follow": making, "unfollow": ending} if options.links else {})
    rows = statements.with_deletions(rows, deletion_times(table, options), ending)
    rows = rows.with_columns(_MEANING.replace(renamed))
    is_self = rows["user"] == rows["target"]
    counts["self-links"], rows = int(is_self.sum()), rows.filter(~is_self)
    is_ending = _MEANING.is_in(["unfollow", "unfriend"])
    rows = statements.without_cancelled(rows, _MEANING.is_in(_MAKING), is_ending)

    said: dict[Kind, list[pl.DataFrame]] = {Kind.FOLLOW: [], Kind.BLOCK: []}
    for link, says in LINK_SAYS.items():
        for kind, value, reverse in says:
            said[kind].append(statements.saying(rows.filter(_MEANING == link), value, reverse))
    # In a history of statuses, a later link from the one who blocked means that they relented.
    later = rows.filter(_MEANING.is_in(_MAKING)).join(
        rows.filter(_MEANING == "block"), PAIR, "semi"
    )
    said[Kind.BLOCK].append(statements.saying(later, Value.OFF))
    found = {kind: statements.standing(frames) for kind, frames in said.items()}

    follows, made = follows_in_force(found), rows.filter(_MEANING.is_in(_MAKING))
    mutual = len(follows.join(_reversed(follows), PAIR, "semi"))
    counts["friendships"], counts["follows"] = mutual // 2, len(follows) - mutual
    counts["one-way links made mutual"] = len(follows.join(made, PAIR, "anti"))
    counts["blocks"] = len(pairs_with(found[Kind.BLOCK], Value.ON))
    counts["repeats"] = len(made) - len(made.lazy().select(PAIR).unique().collect())
    return found


def follows_in_force(found: Statements) -> pl.DataFrame:
    """The follows that no block, from either side, rules out."""
    blocks = pairs_with(found[Kind.BLOCK], Value.ON).select(PAIR)
    either_way = pl.concat([blocks, _reversed(blocks)])
    return pairs_with(found[Kind.FOLLOW], Value.ON).join(either_way, PAIR, "anti")


def _reversed(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.select(user="target", target="user")


def _are_follows(table: Table, rows: pl.DataFrame, options: ReadOptions) -> bool:
    if options.links:
        return options.links == "follows"
    user, other = table.headers["user"], table.headers["friend"]
    if columns.is_one_of(user, columns.FOLLOWERS) or columns.is_one_of(other, columns.FOLLOWED):
        return True
    if not (columns.is_one_of(user, columns.FROM) and columns.is_one_of(other, columns.TO)):
        return False
    # `source,target` could be either. Mutual links are listed once or twice, but not some of each.
    pairs = (
        rows.filter(_MEANING == "link", pl.col("user") != pl.col("target")).select(PAIR).unique()
    )
    returned = len(pairs.join(_reversed(pairs), PAIR, "semi"))
    return _FEWEST_RETURNED * len(pairs) < returned < len(pairs)


def _refuse_lists(table: Table) -> None:
    """`bo, cy` in a column that is not named as a list could be one person, or two."""
    friend, users = table.frame["friend"], table.frame["user"].implode()
    first = friend.str.extract(r"^([^,;|]+)[,;|]")
    table.refuse(
        first.is_in(users) & ~friend.is_in(users),
        "friend",
        "seems to be a list: if it is, name the column `friends`",
    )
