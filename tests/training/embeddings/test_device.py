"""The choice of device. No GPU is needed: stand-ins give torch's answers about one."""

import sys
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
import torch

from common.errors import InputError, SocialJGCFError
from tests.processes import Process, free_port
from tests.training.embeddings.test_network import random_graphs
from training.data.dataset import build_dataset
from training.data.inputs import read_inputs
from training.embeddings import memory
from training.embeddings.cgroups import memory_limits
from training.embeddings.graphs import Graphs
from training.embeddings.shard import Shard, join
from training.embeddings.trainer import Trainer
from training.settings import Settings

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpu(monkeypatch):
    """One GPU, with 100 GB free."""
    gpu = Mock()
    gpu.device_count.return_value, gpu.mem_get_info.return_value = 1, (10**11, 10**11)
    for name in ("is_available", "device_count", "set_device", "mem_get_info"):
        monkeypatch.setattr(torch.cuda, name, getattr(gpu, name))
    monkeypatch.setattr(torch, "ones", gpu.kernel)
    return gpu


@pytest.fixture(scope="module")
def dataset(demo):
    return build_dataset(read_inputs(demo))


def device_for(dataset, wanted):
    with join(wanted) as shard:
        return str(memory.with_room_for(dataset, Settings(), shard).device)


def test_a_sound_gpu_is_used_unless_the_cpu_is_asked_for(gpu, dataset):
    assert device_for(dataset, "cpu") == "cpu" and not gpu.mock_calls
    assert device_for(dataset, "auto") == device_for(dataset, "cuda") == "cuda:0"


@pytest.mark.parametrize("cause", [NO_KERNELS, "2 processes need a GPU each", "of GPU memory"])
def test_an_unusable_gpu_means_the_cpu_or_an_error(gpu, dataset, cause, monkeypatch, capsys):
    if cause == NO_KERNELS:
        gpu.kernel.side_effect = torch.AcceleratorError(f"{cause}\nFor debugging, consider")
    elif "processes" in cause:
        monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    else:
        gpu.mem_get_info.return_value = 10**6, 10**11
    assert device_for(dataset, "auto") == "cpu"
    (said,) = capsys.readouterr().err.splitlines()
    assert said.startswith("Using the CPU, because") and cause in said
    with pytest.raises(InputError, match=f"--device cuda: .*{cause}"):
        device_for(dataset, "cuda")


def test_having_no_gpu_is_not_worth_a_word(gpu, dataset, capsys):
    gpu.is_available.return_value = False
    assert device_for(dataset, "auto") == "cpu" and not capsys.readouterr().err
    with pytest.raises(InputError, match="sees no GPU"):
        device_for(dataset, "cuda")


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (torch.OutOfMemoryError, "ran out of memory.*--device cpu"),
        (torch.AcceleratorError, "lost$"),
    ],
)
def test_a_gpu_that_fails_during_the_fit_gives_one_line(gpu, error, told):
    with pytest.raises(SocialJGCFError, match=told), join("auto"):
        raise error("lost\nFor debugging, consider")


def test_if_one_process_has_no_gpu_all_use_the_cpu():
    script = """if True:
        import os, torch
        from training.embeddings import shard
        shard.gpu_obstacle = lambda: "the second has none" if os.environ["RANK"] == "1" else None
        with shard.join("auto") as mine:
            print(mine.device, mine.total(torch.tensor(21)).item())
    """
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2"}
    meeting["GLOO_SOCKET_IFNAME"] = "lo"
    with ExitStack() as stack:
        both = [
            stack.enter_context(Process([sys.executable, "-c", script], meeting | {"RANK": rank}))
            for rank in "01"
        ]
        for one in both:
            assert one.process.wait(120) == 0 and "cpu 42" in one.log, one.log
        assert "Using the CPU, because the second has none" in both[0].log


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_batches_come_from_the_cpus_stream_on_any_device(device):
    settings, stream = Settings(recipe="paper", batch_size=64), torch.Generator().manual_seed(7)
    source = random_graphs(settings)
    graphs = Graphs(source.likes, source.friends, settings, Shard(torch.device(device)))
    trainer = Trainer(graphs, settings, seed=7)
    drawn, expected = trainer.draw(1_000), torch.randint(1_000, (64,), generator=stream)
    assert drawn.device.type == device and (drawn.is_meta or drawn.equal(expected))
    assert trainer.sampler.get_state().equal(stream.get_state())


@pytest.mark.parametrize(
    ("groups", "top", "mount", "files"),
    [
        ("0::/", "/", "cgroup2 none rw", {"memory.max": 500}),
        ("0::/a/b", "/", "cgroup2 none rw", {"a/b/memory.max": "max", "a/memory.max": 500}),
        (
            "5:cpu:/other\n4:memory:/a/b\n0::/",
            "/",
            "cgroup cgroup rw,memory",
            {"a/b/memory.limit_in_bytes": 2**63 - 4096, "a/memory.limit_in_bytes": 500},
        ),
        (
            "4:cpu,memory:/docker/id/job",
            "/docker/id",
            "cgroup cgroup rw,cpu,memory",
            {"job/memory.limit_in_bytes": 500, "memory.limit_in_bytes": 900},
        ),
    ],
    ids=["v2", "v2, nested", "v1, nested", "v1, in a container"],
)
def test_the_tightest_cgroup_limit_is_seen(tmp_path, groups, top, mount, files):
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:9 {top} {tmp_path}/fs rw shared:4 - {mount}\n"
    )
    for name, limit in (files | {"sibling/memory.max": 1}).items():
        (tmp_path / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "fs" / name).write_text(f"{limit}\n")
    assert min(memory_limits(tmp_path)) == 500


def test_a_fit_over_a_cgroups_limit_is_refused(dataset, monkeypatch):
    monkeypatch.setattr(memory, "memory_limits", lambda: [10**12, 10**6])
    with pytest.raises(InputError, match="GB of memory"):
        device_for(dataset, "cpu")
