"""A start that is already a good model, from the eigenvectors of a user-user similarity.

The similarity is `G / |G| + friend_weight * S + mutual_friend_weight * S²`, where `G` counts
shared likes with damping and `S` is the normalized friend graph. With eigenvectors `V` and
weights `w`, the start's scores are `V diag(w) Vᵀ R`: each user's likes, smoothed over people
like them.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from training.embeddings.graphs import Graphs
from training.embeddings.sparse import pair_scores
from training.settings import Settings

SIMILARITY_SETTINGS = ("user_damping", "item_damping", "friend_weight", "mutual_friend_weight")
_SPARE_VECTORS = 32  # the last few of a subspace converge slowly
_ROUNDS_FROM_RANDOM, _ROUNDS_FROM_NEAR = 10, 3  # of subspace iteration
_POWER_ROUNDS = 10  # to find the largest eigenvalue
_LENGTH_DAMPING = 0.15
_SAMPLED_LIKES = 20_000  # to measure the typical score of a like
_USER_LENGTH = 2.5  # over the items'. Adam's steps are of one size, so longer vectors move less
_LIKE_SCORE = 4.0  # where BPR's sigmoid is neither flat nor saturated


class Spectrum(NamedTuple):
    values: Tensor  # (width,), falling
    vectors: Tensor  # (users, this process's share of width)


def spectrum(
    graphs: Graphs, settings: Settings, seed: int, near: Spectrum | None = None
) -> Spectrum:
    """The top eigenpairs by subspace iteration. Starting `near` an answer takes fewer rounds."""
    shard, width = graphs.shard, settings.embedding_size + _SPARE_VECTORS
    by_user = graphs.tensor(graphs.user_likes.clip(1) ** -settings.user_damping)[:, None]
    by_item = graphs.tensor((graphs.item_likes + 1) ** (-2 * settings.item_damping))[:, None]

    def shared_likes(table: Tensor) -> Tensor:
        return (graphs.by_user @ (graphs.by_item @ (table * by_user)).mul_(by_item)).mul_(by_user)

    probe = torch.ones_like(by_user)
    for _ in range(_POWER_ROUNDS):
        probe = shared_likes(probe / probe.norm().clamp(min=1e-12))
    largest = probe.norm().clamp(min=1e-12)

    # A user's likeness to themself is mostly noise, which would give heavy users eigenvectors
    # of their own. Taking out all of it would bring in large negative eigenvalues.
    squared = replace(graphs.by_user, values=graphs.by_user.values.square())
    diagonal = (squared @ by_item) * by_user.square()

    def similarity(table: Tensor) -> Tensor:
        result = shared_likes(table).addcmul_(table, diagonal, value=-0.5).div_(largest)
        if graphs.friends.nnz and (settings.friend_weight or settings.mutual_friend_weight):
            one_hop = graphs.social @ table
            result.add_(one_hop, alpha=settings.friend_weight)
            if settings.mutual_friend_weight:
                result.add_(graphs.social @ one_hop, alpha=settings.mutual_friend_weight)
        return result

    def orthonormal(table: Tensor) -> Tensor:
        # Directions with no length become zeros, as with fewer users than columns.
        squares, directions = torch.linalg.eigh(shard.gram(table, table, width))
        scale = torch.where(squares > squares[-1] * 1e-7, squares.rsqrt(), 0)
        return shard.times(table, directions * scale)

    basis = near.vectors if near else shard.random(graphs.users, width, torch.manual_seed(seed))
    for _ in range(_ROUNDS_FROM_NEAR if near else _ROUNDS_FROM_RANDOM):
        basis = orthonormal(similarity(basis))
    values, rotation = torch.linalg.eigh(shard.gram(basis, similarity(basis), width))
    return Spectrum(values.flip(0).float(), shard.times(basis, rotation.flip(1)))


def factors(graphs: Graphs, settings: Settings, found: Spectrum) -> tuple[Tensor, Tensor]:
    """User and item factors whose products are the start's scores."""
    shard, size = graphs.shard, settings.embedding_size
    values = found.values[:size].clamp(min=1e-9)
    # With little data the knee moves up, so that the start smooths likes and does not copy them.
    knee = min(settings.knee, size, max(int((values > 1e-6).sum()) // 2, 1))
    weights = shard.own(torch.sigmoid(settings.sharpness * (values / values[knee - 1]).log()))
    vectors = found.vectors[:, : len(weights)]
    by_item = graphs.tensor(graphs.item_likes.clip(1) ** -settings.popularity_damping)[:, None]
    users = vectors * weights
    # An item's factor is a sum over its users. Those with long vectors would dominate it, so each
    # user's part is scaled down by a small power of their squared length.
    squares = shard.total(users.square().sum(1, keepdim=True)).clamp(min=1e-8)
    return users, (graphs.by_item @ (vectors * squares**-_LENGTH_DAMPING)).mul_(by_item)


def start(graphs: Graphs, settings: Settings, seed: int) -> Tensor:
    """Both factors in one table, with a set ratio of column lengths and a set score for likes."""
    users, items = factors(graphs, settings, spectrum(graphs, settings, seed))
    balance = (items.norm(dim=0).clamp(min=1e-9) / users.norm(dim=0).clamp(min=1e-9)).sqrt()
    balance *= _USER_LENGTH**0.5
    users, items = users.mul_(balance), items.div_(balance)
    left, right = (side[:: max(len(side) // _SAMPLED_LIKES, 1)] for side in graphs.pairs)
    typical = graphs.shard.total(pair_scores(users, items, left, right).mean())
    return torch.cat([users, items]).mul_((_LIKE_SCORE / typical.clamp(min=1e-9)).sqrt())
