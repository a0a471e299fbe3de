"""Divides the embedding columns among `torchrun`'s processes. Alone, a process owns them all.

The graph filter treats each column by itself, so propagation needs no traffic at all.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TypeVar, cast

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from common.arrays import Floats
from common.errors import InputError

Value = TypeVar("Value")

_CHUNK_ROWS = 8_192


@dataclass(frozen=True)
class Shard:
    device: torch.device
    rank: int = 0
    size: int = 1

    def even_width(self, width: int) -> int:
        """Rounded up so that every process has as many columns."""
        return width + -width % self.size

    def own(self, whole: Tensor) -> Tensor:
        """This process's columns. They are interleaved, so each has its share of the strongest."""
        return whole[..., self.rank :: self.size].contiguous()

    def total(self, part: Tensor) -> Tensor:
        """The sum over processes. Gradients flow to this process's part."""
        if self.size == 1:
            return part
        whole = part.detach().clone()
        dist.all_reduce(whole)
        return whole + (part - part.detach())

    def agree(self, value: float) -> float:
        """The first process's value, so that all of them take the same branch."""
        return float(
            self.total(torch.tensor(0.0 if self.rank else float(value), device=self.device))
        )

    def from_first(self, value: Value | None) -> Value:
        """The first process's object, in every process."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return cast(Value, box[0])

    def whole(self, part: Tensor, width: int) -> Tensor:
        """All `width` columns of the rows that each process has its own columns of."""
        if self.size == 1:
            return part
        spread = part.new_zeros(len(part), width)
        spread[:, self.rank :: self.size] = part
        return self.total(spread)

    def whole_chunks(self, part: Tensor, width: int) -> Iterator[Tensor]:
        return (self.whole(chunk, width) for chunk in part.split(_CHUNK_ROWS))

    def gram(self, left: Tensor, right: Tensor, width: int) -> Tensor:
        """`left.T @ right` of the whole tables, in double precision."""
        pairs = zip(self.whole_chunks(left, width), right.split(_CHUNK_ROWS), strict=True)
        return self.whole(torch.stack([(a.T @ b).double() for a, b in pairs]).sum(0), width)

    def times(self, part: Tensor, matrix: Tensor) -> Tensor:
        """This process's columns of `whole table @ matrix`."""
        # The first process's matrix, since machines may differ on the signs of eigenvectors.
        mine = self.own(self.total(matrix.float().contiguous() * (self.rank == 0)))
        return torch.cat([chunk @ mine for chunk in self.whole_chunks(part, len(matrix))])

    def collect(self, part: Tensor, width: int) -> Floats:
        """The whole table in the first process's memory. The others get no rows."""
        chunks = (chunk.cpu().numpy() for chunk in self.whole_chunks(part, width))
        return np.concatenate([chunk[: 0 if self.rank else None] for chunk in chunks])

    def random(self, rows: int, width: int, generator: torch.Generator) -> Tensor:
        """This process's columns of a normal table that is the same on every device."""
        sizes = [min(_CHUNK_ROWS, rows - start) for start in range(0, rows, _CHUNK_ROWS)]
        chunks = [self.own(torch.randn(size, width, generator=generator)) for size in sizes]
        return torch.cat(chunks).to(self.device)


@contextmanager
def join(device: str) -> Iterator[Shard]:
    """Pick the device and, under `torchrun`, meet the other processes."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: this build of torch sees no GPU")
    on_gpu = device != "cpu" and torch.cuda.is_available()
    place = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(place)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Shard(place)
        return
    # torch's optimizers import this. Imported later, it would keep the process group alive, and
    # the group's threads would abort the process as it exits.
    import_module("torch._dynamo")
    dist.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield Shard(place, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
