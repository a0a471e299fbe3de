"""Divides the embedding columns among `torchrun`'s processes. Alone, a process owns them all.

The graph filter treats each column by itself, so propagation needs no traffic at all.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from importlib import import_module
from typing import Self, cast

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from common.arrays import Floats
from common.errors import InputError, SocialJGCFError
from training.embeddings.device import NO_GPU, first_line, gpu_obstacle, own_gpu
from training.progress import say

_CHUNK_ROWS = 8_192
# The others wait while the first process reads the inputs and fits the weights. With large inputs
# that outlasts torch's defaults, which are 10 minutes for NCCL and 30 for gloo.
_LONGEST_WAIT = timedelta(hours=12)


@dataclass(frozen=True)
class Shard:
    device: torch.device
    rank: int = 0
    size: int = 1
    needs_gpu: bool = False  # as with `--device cuda`
    gpu_group: dist.ProcessGroup | None = None  # NCCL's. All else travels by gloo, on the CPU

    def unless(self, obstacle: str | None) -> Self:
        """This shard or, if any process has an obstacle to using its GPU, one on the CPU."""
        obstacles = [obstacle] * self.size
        if self.size > 1:
            dist.all_gather_object(obstacles, obstacle)
        if not (cause := next(filter(None, obstacles), None)):
            return self
        if self.needs_gpu:
            raise InputError(f"--device cuda: {cause}")
        if set(obstacles) != {NO_GPU}:
            say(f"Using the CPU, because {cause}")
        return replace(self, device=torch.device("cpu"), gpu_group=None)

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
        dist.all_reduce(whole, group=self.gpu_group)
        return whole + (part - part.detach())

    def agree(self, value: float) -> float:
        """The first process's value, so that all of them take the same branch."""
        return float(
            self.total(torch.tensor(0.0 if self.rank else float(value), device=self.device))
        )

    def from_first[Value](self, value: Value | None) -> Value:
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
    """Under `torchrun`, meet the other processes. Then pick one kind of device for all of them."""
    with _process_group() as (rank, size):
        if device == "cpu":
            shard = Shard(torch.device("cpu"), rank, size)
        else:
            shard = Shard(own_gpu(), rank, size, needs_gpu=device == "cuda").unless(gpu_obstacle())
        if shard.device.type == "cuda" and size > 1:
            group = dist.new_group(backend="nccl", timeout=_LONGEST_WAIT)
            shard = replace(shard, gpu_group=cast(dist.ProcessGroup, group))
        try:
            yield shard
        except torch.OutOfMemoryError as error:
            raise SocialJGCFError(
                "the GPU ran out of memory: lower embedding_size or batch_size, divide the fit "
                "among more GPUs with torchrun, or pass --device cpu"
            ) from error
        except torch.AcceleratorError as error:
            raise SocialJGCFError(f"the GPU failed: {first_line(error)}") from error


@contextmanager
def _process_group() -> Iterator[tuple[int, int]]:
    """This process's rank, and how many there are."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield 0, 1
        return
    # Parts of torch import this. Imported later, it would keep the process group alive, and
    # the group's threads would abort the process as it exits.
    import_module("torch._dynamo")
    dist.init_process_group("gloo", timeout=_LONGEST_WAIT)
    try:
        yield dist.get_rank(), dist.get_world_size()
    finally:
        dist.destroy_process_group()
