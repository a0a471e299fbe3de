"""Tells whether this process can fit on a GPU."""

import os

import torch

NO_GPU = "this build of torch sees no GPU"


def own_gpu() -> torch.device:
    """Under `torchrun`, a machine's processes take its GPUs in order."""
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def gpu_obstacle() -> str | None:
    """Why `own_gpu` cannot be used. If it can, it becomes torch's current GPU."""
    if not torch.cuda.is_available():
        return NO_GPU
    processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
    if processes > gpus:
        return (
            f"{processes} processes need a GPU each, and their machine has {gpus}: "
            "lower --nproc-per-node"
        )
    try:
        # Only running a kernel shows a GPU that is too old for this build, full, or taken.
        torch.cuda.set_device(own_gpu())
        torch.ones(1, device=own_gpu()).item()
    except RuntimeError as error:
        return f"torch cannot run on {own_gpu()}: {first_line(error)}"
    return None


def first_line(error: Exception) -> str:
    """CUDA's errors go on with several lines of advice on debugging."""
    return str(error).partition("\n")[0]
