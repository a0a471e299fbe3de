"""Holds out likes and whole users, to stand in for the future."""

from dataclasses import dataclass

import numpy as np

from common.arrays import Mask, Rows
from training.data.dataset import Indices, Matrix, ones, row_counts, scaled

REVEALED = 5  # a newcomer's targets are always the items after these
# Validation ranks these users many times over, so their numbers are bounded.
_MOST_NEWCOMERS, _MOST_KNOWN_USERS = 2_000, 8_000


@dataclass(frozen=True)
class Newcomer:
    """A user who was removed before training."""

    row: int
    follows: Rows  # those who remain, shuffled
    likes: Rows  # shuffled


@dataclass(frozen=True)
class Split:
    """What a model may learn from, and what it is scored on."""

    likes: Matrix
    follows: Matrix
    users: Indices  # known users to score
    targets: Matrix  # their held-out likes, a row each
    newcomers: list[Newcomer]


def hold_out(likes: Matrix, share: float, random: np.random.Generator) -> tuple[Matrix, Matrix]:
    """Two matrices that add up to `likes`, the second with about `share` of them."""
    return divided(likes, random.random(likes.nnz) < share)


def divided(likes: Matrix, held: Mask) -> tuple[Matrix, Matrix]:
    """The likes that are not marked in `held`, which goes with `likes.data`, and those that are."""
    parts = likes.copy(), likes.copy()
    for part, left_out in zip(parts, (held, ~held), strict=True):
        part.data[left_out] = 0
        part.eliminate_zeros()
    return parts


def remove_users(
    likes: Matrix, follows: Matrix, one_in: int, most: int, random: np.random.Generator
) -> tuple[Matrix, Matrix, list[Newcomer]]:
    """Both graphs without any row or link of a share of the users with likes, and those users."""
    likers = np.flatnonzero(row_counts(likes))
    removed = random.permutation(likers)[: min(len(likers) // one_in, most)]
    stays = np.ones(likes.shape[0], np.float32)
    stays[removed] = 0

    def shuffled(matrix: Matrix, user: int) -> Rows:
        rows = matrix.indices[matrix.indptr[user] : matrix.indptr[user + 1]]
        return np.asarray(random.permutation(rows), np.int32)

    newcomers = []
    for user in removed:
        linked = shuffled(follows, user)
        newcomers.append(Newcomer(int(user), linked[stays[linked] > 0], shuffled(likes, user)))
    likes = scaled(likes, stays, np.ones(likes.shape[1], np.float32)).copy()
    follows = scaled(follows, stays, stays).copy()
    likes.eliminate_zeros()
    follows.eliminate_zeros()
    return likes, follows, newcomers


def targets_matrix(lists: list[Rows], items: int) -> Matrix:
    users = np.repeat(np.arange(len(lists)), [len(rows) for rows in lists])
    return ones(users, np.concatenate([*lists, np.empty(0, np.int32)]), (len(lists), items))


def validation_split(likes: Matrix, follows: Matrix, seed: int) -> Split:
    """A tenth of the users are removed, and a tenth of the others' likes are held out."""
    # Two streams, so that the same likes are split the same way whatever the friend graph.
    removing, random = np.random.default_rng(seed).spawn(2)
    likes, follows, newcomers = remove_users(likes, follows, 10, _MOST_NEWCOMERS, removing)
    kept, held = hold_out(likes, 0.1, random)
    users = np.sort(random.permutation(np.flatnonzero(row_counts(held)))[:_MOST_KNOWN_USERS])
    return Split(kept, follows, users, held[users], newcomers)
