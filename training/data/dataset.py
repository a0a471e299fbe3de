"""The training data as sparse matrices, in an order that does not depend on the files'."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from numpy.typing import NDArray

from common.arrays import Floats
from common.errors import InputError
from common.events import NO_TIME, VIEW_STRENGTH, Kind, Value
from model_store.ragged import Ragged
from training.data.inputs import Inputs
from training.data.interactions import unliked_contacts
from training.data.links import follows_in_force
from training.data.statements import PAIR, distinct, pairs_with
from training.data.timeline import in_time_order

type Matrix = Any  # a scipy.sparse.csr_array of float32
Indices = NDArray[np.integer[Any]]


@dataclass(frozen=True, kw_only=True)
class Dataset:
    users: list[str]
    items: list[str]
    likes: Matrix  # (users, items): 1 for a like, and `VIEW_STRENGTH` for a view
    seen: Matrix  # (users, items): sightings and dislikes
    dislikes: Matrix
    follows: Matrix  # (users, users), from the follower to the one followed
    unfollowed: Matrix  # links that have ended
    blocks: Matrix  # from the one who blocks
    timeline: pl.DataFrame  # of the likes and views with times: user, item, time, earliest first
    timed: pl.DataFrame  # every statement with a time: user (a row), kind, target, value, time
    waiting: pl.DataFrame  # links that are not in force: user (a row), kind, target
    catalog: pl.DataFrame  # a row for each of `items`
    categories: list[str]
    item_categories: Matrix  # (items, categories)

    @property
    def counts(self) -> dict[str, int]:
        likes, mutual = int((self.likes.data == 1).sum()), friendships(self.follows).nnz
        return {
            "users": len(self.users),
            "items": len(self.items),
            "likes": likes,
            "views": self.likes.nnz - likes,
            "friendships": mutual // 2,
            "follows": self.follows.nnz - mutual,
        }


def build_dataset(inputs: Inputs) -> Dataset:
    said, catalog = inputs.statements, inputs.catalog
    contacts, follows = unliked_contacts(said), follows_in_force(said)
    liked = pl.concat([inputs.likes, pairs_with(contacts, Value.VIEW)])
    blocks = pairs_with(said[Kind.BLOCK], Value.ON)
    if liked.is_empty():
        raise InputError("no likes are left to learn from")

    def vocabulary(*columns: pl.Series) -> pl.Series:
        return distinct(pl.concat(columns)).sort()

    # People without likes come last, so that they do not shift the others' random numbers.
    others = [
        inputs.others,
        said[Kind.CONTACT]["user"],
        pairs_with(said[Kind.LIKE], Value.OFF)["user"],
        *pl.concat([follows, blocks])[PAIR],
    ]
    users = pl.concat([vocabulary(liked["user"]), vocabulary(*others)]).unique(maintain_order=True)
    items = vocabulary(liked["target"], contacts["target"], catalog["item"])
    labels = catalog.select("item", "categories").explode("categories").drop_nulls()
    categories = vocabulary(labels["categories"])
    liked = liked.select(
        user=places(liked["user"], users),
        item=places(liked["target"], items),
        time="first",
        strength=pl.when(value=Value.ON.value).then(1).otherwise(VIEW_STRENGTH).cast(pl.Float32),
    )
    catalog = items.to_frame("item").join(catalog, "item", "left", maintain_order="left")
    under_blocks = (
        pairs_with(said[Kind.FOLLOW], Value.ON)
        .head(len(said[Kind.FOLLOW]) if len(blocks) else 0)
        .join(follows, PAIR, "anti")
    )
    coordinates = liked["user"].to_numpy(), liked["item"].to_numpy()
    likes = scipy.sparse.csr_array(
        (liked["strength"].to_numpy(), coordinates), (len(users), len(items))
    )
    return Dataset(
        users=users.to_list(),
        items=items.to_list(),
        likes=likes,
        seen=pairs_matrix(pairs_with(contacts, Value.SEEN, Value.DISLIKE), users, items),
        dislikes=pairs_matrix(pairs_with(contacts, Value.DISLIKE), users, items),
        follows=pairs_matrix(follows, users, users),
        unfollowed=pairs_matrix(pairs_with(said[Kind.FOLLOW], Value.OFF), users, users),
        blocks=pairs_matrix(blocks, users, users),
        timeline=in_time_order(liked.filter(pl.col("time") > NO_TIME)),
        timed=_by_user(
            {kind: rows.filter(pl.col("time") > NO_TIME) for kind, rows in said.items()}.items(),
            users,
        ),
        waiting=_by_user([*inputs.waiting.items(), (Kind.FOLLOW, under_blocks)], users),
        catalog=catalog.with_columns(
            retired=pl.col("listed").is_null() & inputs.catalog_is_complete
        ),
        categories=categories.to_list(),
        item_categories=pairs_matrix(labels, items, categories),
    )


def _by_user(frames: Iterable[tuple[Kind, pl.DataFrame]], users: pl.Series) -> pl.DataFrame:
    rows = pl.concat(rows.with_columns(kind=pl.lit(kind.value)) for kind, rows in frames)
    return rows.with_columns(user=places(rows["user"], users)).drop_nulls("user").drop("first")


def places(texts: pl.Series, ids: pl.Series) -> pl.Series:
    """Where each text is in `ids`, or null."""
    numbered = ids.head(len(ids) if len(texts) else 0).to_frame("id").with_row_index()
    joined = texts.to_frame("id").join(numbered, "id", "left", maintain_order="left")
    return joined["index"].cast(pl.Int32)


def pairs_matrix(pairs: pl.DataFrame, row_ids: pl.Series, column_ids: pl.Series) -> Matrix:
    """Ones at the places that a frame's first two columns name, where both ids are known."""
    found = {
        "row": places(pairs.to_series(0), row_ids),
        "column": places(pairs.to_series(1), column_ids),
    }
    rows, columns = (side.to_numpy() for side in pl.DataFrame(found).drop_nulls())
    return ones(rows, columns, (len(row_ids), len(column_ids)))


def ones(rows: Indices, columns: Indices, shape: tuple[int, int]) -> Matrix:
    coordinates = (rows.astype(np.int32), columns.astype(np.int32))
    matrix = scipy.sparse.csr_array((np.ones(len(rows), np.float32), coordinates), shape)
    matrix.data[:] = 1
    return matrix


def emptied(matrix: Matrix) -> Matrix:
    return scipy.sparse.csr_array(matrix.shape, dtype=np.float32)


def row_counts(matrix: Matrix) -> Floats:
    return np.asarray(np.diff(matrix.indptr), np.float32)


def column_counts(matrix: Matrix) -> Floats:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float32)


def row_sums(matrix: Matrix) -> Floats:
    return np.asarray(matrix.sum(1), np.float32)


def column_sums(matrix: Matrix) -> Floats:
    return np.asarray(matrix.sum(0), np.float32)


def with_mean_one(likes: Matrix) -> Matrix:
    """Only the ratio of a view to a like matters, so a log of views alone fits as likes would."""
    mean = np.float32(likes.data.mean(dtype=np.float64)) if likes.nnz else 1
    return likes if mean == 1 else (likes / mean).astype(np.float32)


def friendships(follows: Matrix) -> Matrix:
    """The follows that are returned. This graph is symmetric."""
    return follows.multiply(follows.T).tocsr()


def scaled(matrix: Matrix, by_row: Floats, by_column: Floats) -> Matrix:
    """`diag(by_row) @ matrix @ diag(by_column)`."""
    data = matrix.data * np.repeat(by_row, np.diff(matrix.indptr)) * by_column[matrix.indices]
    parts = (data.astype(np.float32), matrix.indices, matrix.indptr)
    return scipy.sparse.csr_array(parts, matrix.shape)


def ragged(matrix: Matrix) -> Ragged:
    matrix = matrix.tocsr().sorted_indices()
    return Ragged(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
