"""The recommenders that are compared. Each ranks items for known users and for newcomers."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from common.arrays import NO_ROWS, Floats, Rows
from ranking.profile import Profile
from ranking.scorer import Scorer
from training.data.dataset import Indices, Matrix, column_counts, ragged
from training.embeddings.shard import Shard
from training.evaluation import metrics
from training.evaluation.splits import targets_matrix, validation_split
from training.pipeline import Choice, choose, fit_all
from training.progress import Stopwatch
from training.settings import Settings
from training.threads import rank_all

_ALS_REGULARIZATIONS = (10, 100)
_CHUNK_SCORES = 20_000_000


class Asker(NamedTuple):
    """Someone who wants a list, in the dataset's numbers."""

    likes: Rows
    follows: Rows
    user: int = -1  # -1 for a newcomer


Method = Callable[[Sequence[Asker]], Indices]  # (askers, 20) items, padded with -1


def ours(
    likes: Matrix, follows: Matrix, settings: Settings, seed: int, shard: Shard
) -> tuple[Method, Choice]:
    """With no friendships to learn from, it is not told askers' friends either."""
    choice = choose(likes, follows, settings, seed, shard, Stopwatch())
    assembly = fit_all(likes, follows, choice, seed, shard, Stopwatch())
    assert assembly is not None
    scorer, order = Scorer(assembly.tables), assembly.order
    rows = np.argsort(order).astype(np.int32)

    def method(askers: Sequence[Asker]) -> Indices:
        profiles = [
            scorer.trained_profile(a.user)
            if a.user >= 0
            else Profile(np.sort(rows[a.likes]), np.sort(a.follows) if follows.nnz else NO_ROWS)
            for a in askers
        ]
        k = metrics.DEPTH
        found, _ = rank_all(lambda profile: scorer.rank(profile, k, scorer.unfiltered), profiles, k)
        return np.where(found >= 0, order[found], -1)

    return method, choice


def _by_scores(scores: Callable[[Sequence[Asker]], Floats], items: int) -> Method:
    def method(askers: Sequence[Asker]) -> Indices:
        lists = np.full((len(askers), metrics.DEPTH), -1)
        chunk, depth = max(_CHUNK_SCORES // items, 1), min(metrics.DEPTH, items)
        for start in range(0, len(askers), chunk):
            some = askers[start : start + chunk]
            table = torch.from_numpy(scores(some))
            table[targets_matrix([a.likes for a in some], items).nonzero()] = -torch.inf
            best, rows = table.topk(depth)
            lists[start : start + chunk, :depth] = rows.masked_fill(best.isinf(), -1).numpy()
        return lists

    return method


def popularity(likes: Matrix) -> Method:
    counts = column_counts(likes)
    return _by_scores(lambda askers: np.tile(counts, (len(askers), 1)), len(counts))


def friend_count(likes: Matrix) -> Method:
    """Items by how many of the asker's friends like them, with ties broken by popularity."""
    counts = column_counts(likes)
    ties = counts / (counts.max() + 1)

    def scores(askers: Sequence[Asker]) -> Floats:
        follows = targets_matrix([a.follows for a in askers], likes.shape[0])
        return np.asarray((follows @ likes).toarray() + ties)

    return _by_scores(scores, len(counts))


def _als(likes: Matrix, regularization: float, seed: int) -> Method:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(64, regularization, alpha=20, random_state=seed)
        model.fit(scipy.sparse.csr_matrix(likes), show_progress=False)
    counts = column_counts(likes)

    def scores(askers: Sequence[Asker]) -> Floats:
        users = np.array([a.user for a in askers])
        vectors = model.user_factors[users]
        if (users < 0).any():
            given = targets_matrix([a.likes for a in askers if a.user < 0], len(counts))
            with threadpool_limits(1, "blas"):
                vectors[users < 0] = model.recalculate_user(
                    users[users < 0], scipy.sparse.csr_matrix(given)
                )
        table: Floats = vectors @ model.item_factors.T
        table[[not len(a.likes) for a in askers]] = counts  # it has nothing else to go on
        return table

    return _by_scores(scores, len(counts))


def als(likes: Matrix, follows: Matrix, seed: int) -> Method:
    """`implicit`'s ALS with 64 factors, its regularization chosen on our own validation split."""
    split = validation_split(likes, follows, seed)
    askers = known_askers(split.likes, split.follows, split.users)

    def score(regularization: float) -> float:
        lists = _als(split.likes, regularization, seed)(askers)
        return float(metrics.list_ndcg(lists, split.targets).sum())

    return _als(likes, max(_ALS_REGULARIZATIONS, key=score), seed)


def known_askers(likes: Matrix, follows: Matrix, users: Indices) -> list[Asker]:
    by_user, linked = ragged(likes), ragged(follows)
    return [Asker(by_user[user], linked[user], user) for user in users]
