"""The two graphs as the fit sees them."""

from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from training.data.dataset import (
    Matrix,
    column_counts,
    column_sums,
    emptied,
    friendships,
    row_sums,
    with_mean_one,
)
from training.embeddings.shard import Shard
from training.embeddings.sparse import Sparse
from training.settings import Settings

_FEWEST_CORE_ITEMS = 100  # so that a tiny data set still has something to fit


class Graphs:
    """The likes of the core items, most liked first, and the friendships.

    Most items have one like or none. They teach the fit nothing, so it leaves them out.
    The graph filter needs a symmetric graph. Making follows mutual would let strangers move a
    user's vector by following them, so it takes only the follows that are returned.
    """

    def __init__(self, likes: Matrix, follows: Matrix, settings: Settings, shard: Shard) -> None:
        likes, counts = with_mean_one(likes), column_counts(likes)
        wanted = max(int((counts >= settings.min_item_likes).sum()), _FEWEST_CORE_ITEMS)
        self.core = np.argsort(-counts, kind="stable")[:wanted]
        self.likes = likes[:, self.core]
        self.user_likes, self.item_likes = row_sums(likes), column_sums(self.likes)
        self.catalog_size = likes.shape[1]
        self.users, self.items = self.likes.shape
        self.friends = friendships(follows) if settings.uses_friends else emptied(follows)
        self.shard = shard

    def tensor(self, array: object) -> Tensor:
        return torch.as_tensor(array, device=self.shard.device)

    @cached_property
    def interaction(self) -> Sparse:
        """The normalized user-item graph. Its nodes are the users and then the items."""
        blocks = [[None, self.likes], [self.likes.T, None]]
        return Sparse.normalized(scipy.sparse.block_array(blocks, format="csr"), self.shard.device)

    @cached_property
    def social(self) -> Sparse:
        return Sparse.normalized(self.friends, self.shard.device)

    @cached_property
    def by_user(self) -> Sparse:
        return Sparse.of(self.likes, self.shard.device)

    @cached_property
    def by_item(self) -> Sparse:
        return Sparse.of(self.likes.T, self.shard.device)

    @cached_property
    def pairs(self) -> tuple[Tensor, Tensor]:
        """The user and the item of every like."""
        pairs = self.likes.tocoo()
        return self.tensor(pairs.row).long(), self.tensor(pairs.col).long()

    @cached_property
    def strengths(self) -> Tensor:
        """How much each of `pairs` counts."""
        return self.tensor(self.likes.tocoo().data)

    @cached_property
    def _pair_keys(self) -> Tensor:
        return torch.sort(self.pairs[0] * self.items + self.pairs[1]).values

    def liked(self, users: Tensor, items: Tensor) -> Tensor:
        """Whether `users[n]` likes `items[n]`, for each n."""
        keys = users * self.items + items
        return torch.eq(keys, self._pair_keys[torch.searchsorted(self._pair_keys[:-1], keys)])
