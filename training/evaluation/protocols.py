"""The known-user and newcomer protocols, with bootstrap intervals."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from common.events import NO_TIME
from training.data.dataset import Dataset, Indices, Matrix, ones, pairs_matrix, row_counts
from training.evaluation import metrics
from training.evaluation.methods import Asker, Method, known_askers
from training.evaluation.splits import REVEALED, Newcomer, hold_out, remove_users, targets_matrix
from training.weights.replayed import Replayed

OURS, WITHOUT_FRIENDS = "SocialJGCF", "SocialJGCF without friends"
FEWEST_USERS = 30  # for a verdict
ITEMS_REVEALED = (0, 1, 3, 5)

_MOST_NEWCOMERS = 1_200
_MOST_KNOWN_USERS = 25_000
_RESAMPLES = 1_000


class Holdout(NamedTuple):
    train: Matrix
    test: Matrix  # may have more columns than `train`, for items that no model can know
    description: str


def hold_out_fifth(dataset: Dataset, seed: int) -> Holdout:
    """The latest fifth where the likes have times that tell them apart, or else a random one."""
    timeline = dataset.timeline
    if len(timeline):
        late = timeline.filter(pl.col("time") > pl.col("time").quantile(0.8, "lower"))
        if len(late):
            is_late = ones(late["user"].to_numpy(), late["item"].to_numpy(), dataset.likes.shape)
            test = dataset.likes.multiply(is_late).tocsr()
            train = dataset.likes - test
            return Holdout(train, test, "by time: the latest fifth of the likes is held out")
    train, test = hold_out(dataset.likes, 0.2, np.random.default_rng(seed))
    return Holdout(train, test, "at random: a fifth of the likes is held out")


def hold_out_given(dataset: Dataset, test: pl.DataFrame) -> Holdout:
    """`dataset` must list the test file's users."""
    items = pl.concat([pl.Series(dataset.items), test["target"].sort()]).unique(maintain_order=True)
    matrix = pairs_matrix(test, pl.Series(dataset.users), items)
    return Holdout(dataset.likes, matrix, "as given by the test file")


def remove_fifth(dataset: Dataset, seed: int) -> tuple[Matrix, Matrix, list[Newcomer]]:
    """The graphs without the newcomers, and the newcomers, with their earliest likes first."""
    kept, follows, removed = remove_users(
        dataset.likes, dataset.follows, 5, _MOST_NEWCOMERS, np.random.default_rng(seed)
    )
    theirs = dataset.timeline.filter(pl.col("user").is_in([user.row for user in removed]))
    times = {(user, item): time for user, item, time, _ in theirs.iter_rows()}

    def by_time(user: Newcomer) -> Newcomer:
        moments = [times.get((user.row, int(item)), NO_TIME) for item in user.likes]
        return replace(user, likes=user.likes[np.argsort(moments, kind="stable")])

    return kept, follows, [*map(by_time, removed)]


def _interval(sums: metrics.PerUser, counts: Indices | None = None) -> dict[str, float]:
    """A mean and its 95% interval, from each user's score or their sum of `counts` scores."""
    random, counts = np.random.default_rng(0), np.ones(len(sums), int) if counts is None else counts
    draws = (random.choice(len(sums), len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile([sums[d].sum() / counts[d].sum() for d in draws], [2.5, 97.5])
    return {"mean": float(sums.sum() / counts.sum()), "low": float(low), "high": float(high)}


def _group(lists: dict[str, Indices], targets: Matrix, items: int) -> dict[str, Any]:
    """Each method's scores on one group of users, and what friends add, user by user."""
    if not targets.shape[0]:
        return {"users": 0, "methods": {}, "gains": {}, "friends_gain": None}
    wanted = np.diff(targets.indptr)
    hits = {name: metrics.hits(found, targets) for name, found in lists.items()}
    ndcg = {name: metrics.ndcg(hit, wanted) for name, hit in hits.items()}
    methods = {
        name: {
            "ndcg@20": _interval(ndcg[name]),
            "recall@20": metrics.summary(hits[name], wanted)["recall@20"],
            "coverage": len(np.unique(found[found >= 0])) / items,
        }
        for name, found in lists.items()
    }
    gains = {name: _interval(ndcg[OURS] - ndcg[name]) for name in lists if name != OURS}
    return {
        "users": len(wanted),
        "methods": methods,
        "gains": gains,
        "friends_gain": gains[WITHOUT_FRIENDS],
    }


def replay_group(replayed: Replayed) -> dict[str, Any]:
    """As `_group`, with means over events. One user's events are resampled together."""
    _, users = np.unique(replayed.users, return_inverse=True)
    events = np.bincount(users)

    def interval(gains: metrics.PerUser) -> dict[str, float]:
        return _interval(np.bincount(users, gains).astype(float), events)

    names = {"ours": OURS, "trending": "Trending", "friends": "Friends' likes", "next": "Next"}
    each = {names[name]: gains for name, gains in replayed.gains.items()}
    return {
        "users": len(events),
        "events": len(users),
        "methods": {name: {"ndcg@20": interval(gains)} for name, gains in each.items()},
        "gains": {
            name: interval(each[OURS] - gains) for name, gains in each.items() if name != OURS
        },
    }


def known_users(methods: dict[str, Method], holdout: Holdout, follows: Matrix) -> dict[str, Any]:
    users = np.flatnonzero(row_counts(holdout.test))
    users = np.random.default_rng(0).permutation(users)[:_MOST_KNOWN_USERS]
    askers, items = known_askers(holdout.train, follows, users), holdout.train.shape[1]
    lists = {name: method(askers) for name, method in methods.items()}
    cold = row_counts(holdout.train)[users] <= metrics.COLD_LIKES
    return {
        "known": _group(lists, holdout.test[users], items),
        "cold": _group(
            {n: found[cold] for n, found in lists.items()}, holdout.test[users[cold]], items
        ),
    }


def new_users(methods: dict[str, Method], removed: list[Newcomer], items: int) -> dict[str, Any]:
    """Scores by how many items are revealed, always against the items after the fifth."""
    scored = [user for user in removed if len(user.follows) and len(user.likes) > REVEALED]
    targets = targets_matrix([user.likes[REVEALED:] for user in scored], items)
    groups = {}
    for count in ITEMS_REVEALED:
        askers = [Asker(user.likes[:count], user.follows) for user in scored]
        groups[str(count)] = _group(
            {n: rank(askers) for n, rank in methods.items()}, targets, items
        )
    return groups
