"""Refuses a fit that would run out of memory."""

import resource

import psutil
import torch

from common.errors import InputError
from training.data.dataset import Dataset, column_counts
from training.embeddings.cgroups import memory_limits
from training.embeddings.shard import Shard
from training.settings import Settings

_TABLE_COPIES = 17  # embeddings, gradients, Adam's two, the best so far, and activations
_BYTES_PER_LINK = 200
_BYTES_PER_ITEM = 600


def with_room_for(dataset: Dataset, settings: Settings, shard: Shard) -> Shard:
    """`shard`, or one on the CPU if its GPU is too small for the fit."""
    users, items = dataset.likes.shape
    core = int((column_counts(dataset.likes) >= settings.min_item_likes).sum())
    fitting = (users + core) * settings.embedding_size * 4 * _TABLE_COPIES // shard.size
    width = settings.served_width(items)
    publishing = (8 * users + core + items) * width * 5 + items * _BYTES_PER_ITEM
    graphs = (dataset.likes.nnz + dataset.follows.nnz) * _BYTES_PER_LINK
    if shard.device.type == "cuda":
        free = torch.cuda.mem_get_info(shard.device)[0]
        shard = shard.unless(_shortage(fitting + graphs, free, "GPU memory"))
    needed = max(fitting if shard.device.type == "cpu" else 0, publishing) + graphs
    if shortage := _shortage(needed, _free_memory(), "memory"):
        raise InputError(shortage)
    return shard


def _free_memory() -> int:
    used = psutil.Process().memory_info()
    free = [psutil.virtual_memory().available]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        free.append(address_space - used.vms)
    free += [limit - used.rss for limit in memory_limits()]
    return int(min(free))


def _shortage(needed: int, free: int, what: str) -> str | None:
    if needed <= free:
        return None
    return (
        f"training needs about {needed / 1e9:.1f} GB of {what}, and {free / 1e9:.1f} GB is "
        "free: lower embedding_size, raise min_item_likes, or divide the fit with torchrun"
    )
