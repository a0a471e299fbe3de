"""The training data as sparse matrices, in an order that does not depend on the files'."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse
from numpy.typing import NDArray

from common.arrays import Floats
from common.errors import InputError
from model_store.ragged import Ragged
from training.data.inputs import Inputs

Matrix: TypeAlias = Any  # a scipy.sparse.csr_array of float32
Indices = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Dataset:
    users: list[str]
    items: list[str]
    likes: Matrix  # (users, items)
    seen: Matrix  # (users, items)
    friends: Matrix  # (users, users), symmetric
    titles: list[str]  # one for each item
    categories: list[str]
    item_categories: Matrix  # (items, categories)

    @property
    def counts(self) -> dict[str, int]:
        return {
            "users": len(self.users),
            "items": len(self.items),
            "likes": self.likes.nnz,
            "friendships": self.friends.nnz // 2,
        }


def build_dataset(inputs: Inputs) -> Dataset:
    if inputs.likes.is_empty():
        raise InputError("no likes are left to learn from")

    def vocabulary(*columns: pl.Series) -> pl.Series:
        return pl.concat([column.unique() for column in columns]).unique().sort()

    likes, seen, links, catalog = inputs.likes, inputs.seen, inputs.links, inputs.catalog
    # People without likes come last, so that they do not shift the others' random numbers.
    groups = vocabulary(likes["user"]), vocabulary(seen["user"], links["user"], inputs.others)
    users = pl.concat(groups).unique(maintain_order=True)
    items = vocabulary(likes["item"], seen["item"], catalog["item"])
    labels = catalog.select("item", "categories").explode("categories").drop_nulls()
    categories = vocabulary(labels["categories"])
    titled = items.to_frame("item").join(catalog, "item", "left", maintain_order="left")
    return Dataset(
        users.to_list(),
        items.to_list(),
        pairs_matrix(likes, users, items),
        pairs_matrix(seen, users, items),
        pairs_matrix(links, users, users),
        titled["title"].fill_null("").to_list(),
        categories.to_list(),
        pairs_matrix(labels, items, categories),
    )


def pairs_matrix(pairs: pl.DataFrame, row_ids: pl.Series, column_ids: pl.Series) -> Matrix:
    """Ones at the places that a frame's first two columns name."""

    def places(texts: pl.Series, ids: pl.Series) -> Indices:
        numbered = ids.to_frame("id").with_row_index()
        joined = texts.to_frame("id").join(numbered, "id", "left", maintain_order="left")
        return joined["index"].to_numpy()

    rows, columns = places(pairs.to_series(0), row_ids), places(pairs.to_series(1), column_ids)
    return ones(rows, columns, (len(row_ids), len(column_ids)))


def ones(rows: Indices, columns: Indices, shape: tuple[int, int]) -> Matrix:
    places = (rows.astype(np.int32), columns.astype(np.int32))
    matrix = scipy.sparse.csr_array((np.ones(len(rows), np.float32), places), shape)
    matrix.data[:] = 1
    return matrix


def emptied(matrix: Matrix) -> Matrix:
    return scipy.sparse.csr_array(matrix.shape, dtype=np.float32)


def row_counts(matrix: Matrix) -> Floats:
    return np.asarray(np.diff(matrix.indptr), np.float32)


def column_counts(matrix: Matrix) -> Floats:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float32)


def scaled(matrix: Matrix, by_row: Floats, by_column: Floats) -> Matrix:
    """`diag(by_row) @ matrix @ diag(by_column)`."""
    data = matrix.data * np.repeat(by_row, np.diff(matrix.indptr)) * by_column[matrix.indices]
    parts = (data.astype(np.float32), matrix.indices, matrix.indptr)
    return scipy.sparse.csr_array(parts, matrix.shape)


def ragged(matrix: Matrix) -> Ragged:
    matrix = matrix.tocsr().sorted_indices()
    return Ragged(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
