"""Precision, recall and NDCG for each user, from where their lists hit."""

import numpy as np
from numpy.typing import NDArray

from common.arrays import Mask
from training.data.dataset import Indices, Matrix

PerUser = NDArray[np.float64]

DEPTH = 20
COLD_LIKES = 20  # a user with at most this many training likes is cold
DISCOUNTS = 1 / np.log2(np.arange(DEPTH) + 2)


def hits(lists: Indices, targets: Matrix) -> Mask:
    """Which places of (users, k) lists, padded with -1, hold one of that user's targets."""
    if not lists.size:
        return np.zeros(lists.shape, np.bool_)
    users = np.repeat(np.arange(len(lists)), lists.shape[1])
    found = targets[users, lists.ravel().clip(0)].reshape(lists.shape)
    return np.asarray((found > 0) & (lists >= 0))


def ideal_gain(wanted: Indices, k: int = DEPTH) -> PerUser:
    return np.asarray(np.cumsum(DISCOUNTS)[np.clip(wanted, 1, k) - 1])


def ndcg(hit: Mask, wanted: Indices, k: int = DEPTH) -> PerUser:
    """`wanted` counts each user's targets, including those that no list could hold."""
    top = hit[:, :k]
    return np.asarray((top * DISCOUNTS[: top.shape[1]]).sum(1) / ideal_gain(wanted, k))


def list_ndcg(lists: Indices, targets: Matrix) -> PerUser:
    return ndcg(hits(lists, targets), np.diff(targets.indptr))


def summary(hit: Mask, wanted: Indices) -> dict[str, float]:
    """Means over users at 10 and 20. With no users, they are 0."""
    means: dict[str, float] = {"users": len(wanted)}
    for k in (10, DEPTH):
        found = hit[:, :k].sum(1)
        each = {"precision": found / k, "recall": found / wanted, "ndcg": ndcg(hit, wanted, k)}
        for name, values in each.items():
            means[f"{name}@{k}"] = float(values.sum() / max(len(wanted), 1))
    return means
