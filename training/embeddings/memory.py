"""Refuses a fit that would run out of memory."""

import resource
from pathlib import Path

import psutil
import torch

from common.errors import InputError
from training.data.dataset import Dataset, column_counts
from training.embeddings.shard import Shard
from training.settings import Settings

_TABLE_COPIES = 17  # embeddings, gradients, Adam's two, the best so far, and activations
_BYTES_PER_LINK = 200
_BYTES_PER_ITEM = 600
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(dataset: Dataset, settings: Settings, shard: Shard) -> None:
    users, items = dataset.likes.shape
    core = int((column_counts(dataset.likes) >= settings.min_item_likes).sum())
    fitting = (users + core) * settings.embedding_size * 4 * _TABLE_COPIES // shard.size
    width = settings.served_width(items)
    publishing = (8 * users + core + items) * width * 5 + items * _BYTES_PER_ITEM
    graphs = (dataset.likes.nnz + dataset.follows.nnz) * _BYTES_PER_LINK
    if shard.device.type == "cuda":
        _require(fitting + graphs, torch.cuda.mem_get_info(shard.device)[0], "GPU memory")
        fitting = 0
    _require(max(fitting, publishing) + graphs, _free_memory(), "memory")


def _free_memory() -> int:
    used = psutil.Process().memory_info()
    free = [psutil.virtual_memory().available]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        free.append(address_space - used.vms)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        free.append(int(limit) - used.rss)
    return int(min(free))


def _require(needed: int, free: int, what: str) -> None:
    if needed > free:
        raise InputError(
            f"training needs about {needed / 1e9:.1f} GB of {what}, and {free / 1e9:.1f} GB is "
            "free: lower embedding_size, raise min_item_likes, or divide the fit with torchrun"
        )
