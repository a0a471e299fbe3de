"""Checks and times the CUDA path: python -m benchmarks.gpu [DATASET [DEVICE]]"""

import sys
import time
import warnings
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.commands import row, train_and_evaluate
from benchmarks.data import dataset
from training.data.dataset import build_dataset
from training.data.inputs import read_inputs
from training.data.sources import Sources
from training.embeddings.graphs import Graphs
from training.embeddings.shard import join
from training.embeddings.trainer import Trainer
from training.settings import Settings

STEPS = 30
MODELS = [{"model": name} for name in ("bpr", "lightgcn", "jgcf", "sociallgn", "socialjgcf")]
MODELS += [{"fusion": "graphsage"}, {"fusion": "sociallgn"}, {"user_tables": 2}]


def plain_propagate(table, graph, coefficients):
    """The same filter, left to `torch.sparse` and autograd."""
    parts, shape = (graph.offsets, graph.columns, graph.values), (len(table),) * 2
    matrix = torch.sparse_csr_tensor(*parts, shape, check_invariants=False)
    result = table * coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = torch.sparse.mm(matrix, result) + coefficient * table
    return result


def plain_pair_scores(users, items, left, right):
    return (users[left] * items[right]).sum(1)


def start(graph, settings, device):
    with join(device) as shard:
        return Trainer(Graphs(graph.likes, graph.follows, settings, shard), settings, 0)


def scores_after(steps, trainer):
    trainer.run(steps)
    vectors = trainer.vectors()
    return vectors.users[:500] @ vectors.items[:5000].T


def check_scores(name, graph, settings, steps, device):
    """The device's scores are close to the CPU's, and the very same a second time."""
    expected, found, again = (
        scores_after(steps, start(graph, settings, place)) for place in ("cpu", device, device)
    )
    difference = abs(found - expected).mean() / abs(expected).mean()
    row(name, f"{difference:.1e} from the CPU's scores")
    assert difference < 0.01
    assert np.array_equal(found, again)


def steps_per_second(trainer):
    trainer.run(3)
    began = time.monotonic()
    trainer.run(STEPS)  # which waits for the device, to check the losses
    return STEPS / (time.monotonic() - began)


def time_steps(graph, device):
    on_cpu, ours = (steps_per_second(start(graph, Settings(), place)) for place in ("cpu", device))
    with (
        patch("training.embeddings.network.propagate", plain_propagate),
        patch("training.embeddings.trainer.pair_scores", plain_pair_scores),
        warnings.catch_warnings(action="ignore"),  # that torch.sparse is in beta
    ):
        trainer = start(graph, Settings(), device)
        trainer._precision = torch.float32  # a CPU's torch.sparse has no bfloat16
        plain = steps_per_second(trainer)
    row("Steps/s", f"cpu {on_cpu:.1f}", f"{device} {ours:.1f}", f"plain torch.sparse {plain:.1f}")


def compare_trainings(data, device):
    scores = []
    for place in ("cpu", device):
        found, cost, manifest = train_and_evaluate(data, "--device", place)
        scores.append(found["all"]["ndcg@20"])
        row(place, scores[-1], f"{cost.seconds:.1f} s", manifest.seconds)
    assert abs(scores[1] / scores[0] - 1) < 0.02


def main(name="epinions", device="cuda"):
    data = dataset(name)
    graph = build_dataset(read_inputs(Sources(data.train, data.friends)))
    time_steps(graph, device)
    if data.test:  # generated data has none, and is only timed
        check_scores("The spectral start", graph, Settings(), 0, device)
        # From a random start, since devices may differ on the signs of eigenvectors.
        for change in MODELS:
            check_scores(change, graph, Settings(recipe="paper", **change), 10, device)
        compare_trainings(data, device)


if __name__ == "__main__":
    main(*sys.argv[1:])
