"""Scores vectors on held-out likes, on the device, fast enough to tune with."""

import torch
from torch import Tensor

from training.embeddings.graphs import Graphs
from training.evaluation import metrics
from training.evaluation.splits import Split

_MOST_ITEMS = 8_000
_BLOCK = 32  # items in each of `_top`'s groups
_CHUNK_SCORES = 2**21  # computed at once, to stay near the processor's cache


class Judge:
    """NDCG@20 of inner products, among the most liked items, where nearly every hit is."""

    def __init__(self, graphs: Graphs, split: Split) -> None:
        self.shard = graphs.shard
        self.users = graphs.tensor(split.users).long()
        self.items = graphs.tensor(range(min(graphs.items, _MOST_ITEMS)))
        head = graphs.core[: len(self.items)]
        # Padded to whole blocks, with columns that count as already liked.
        self.width = max(-(-len(head) // _BLOCK), metrics.DEPTH) * _BLOCK
        self.chunk = max(_CHUNK_SCORES // self.width, 1)
        known = split.likes[split.users][:, head]
        self.known = [
            tuple(
                graphs.tensor(side).long() for side in known[start : start + self.chunk].nonzero()
            )
            for start in range(0, len(split.users), self.chunk)
        ]
        rows, columns = (graphs.tensor(side).long() for side in split.targets[:, head].nonzero())
        self.targets = rows * self.width + columns
        wanted = split.targets.indptr[1:] - split.targets.indptr[:-1]
        self.gains = graphs.tensor(metrics.DISCOUNTS / metrics.ideal_gain(wanted)[:, None])

    def __call__(self, users: Tensor, items: Tensor) -> Tensor:
        """Each user's score, given this process's columns of `self.users` and `self.items`."""
        width = users.shape[1] * self.shard.size
        users, items = self.shard.whole(users, width), self.shard.whole(items, width)
        padded = torch.nn.functional.pad(items, (0, 0, 0, self.width - len(items)))
        lists = []
        for chunk, known in zip(users.split(self.chunk), self.known, strict=True):
            scores = chunk @ padded.T
            scores[known] = scores[:, len(items) :] = -torch.inf
            lists.append(_top(scores))
        keys = (
            torch.cat(lists) + self.width * torch.arange(len(users), device=users.device)[:, None]
        )
        return (torch.isin(keys, self.targets) * self.gains).sum(1)


def _top(scores: Tensor) -> Tensor:
    """`topk`, several times as fast: the top 20 lie in the 20 groups with the highest maxima."""
    groups = scores.view(len(scores), _BLOCK, -1)
    best = groups.amax(1).topk(metrics.DEPTH, sorted=False).indices
    starts = torch.arange(0, scores.shape[1], groups.shape[2], device=scores.device)
    columns = (best[:, :, None] + starts).flatten(1)
    return columns.gather(1, scores.gather(1, columns).topk(metrics.DEPTH).indices)
