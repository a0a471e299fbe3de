"""Checks and times the CUDA path: python -m benchmarks.gpu [DATASET [DEVICE]]"""

import sys
import time
from unittest.mock import patch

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


def plain_propagate(table, graph, coefficients):
    """The same filter, left to `torch.sparse` and autograd."""
    matrix, result = torch.sparse_csr_tensor(*graph, (len(table),) * 2), table * coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = torch.sparse.mm(matrix, result) + coefficient * table
    return result


def plain_pair_scores(users, items, left, right):
    return (users[left] * items[right]).sum(1)


def steps_per_second(trainer):
    trainer.run(3)
    began = time.monotonic()
    trainer.run(STEPS)  # which waits for the device, to check the losses
    return STEPS / (time.monotonic() - began)


def main(name="epinions", device="cuda"):
    data, trainers = dataset(name), []
    graph = build_dataset(read_inputs(Sources(data.train, data.friends)))
    for place in ("cpu", device):
        with join(place) as shard:
            trainers.append(
                Trainer(Graphs(graph.likes, graph.follows, Settings(), shard), Settings(), 0)
            )
    expected, found = (v.users[:500] @ v.items[:5000].T for v in (t.vectors() for t in trainers))
    difference = abs(found - expected).mean() / abs(expected).mean()
    row("Starting scores, difference from the CPU's", float(difference))
    assert difference < 0.01

    ours = steps_per_second(trainers[1])
    with (
        patch("training.embeddings.network.propagate", plain_propagate),
        patch("training.embeddings.trainer.pair_scores", plain_pair_scores),
    ):
        plain = steps_per_second(trainers[1])
    row("Steps/s", f"{ours:.1f}", f"plain torch.sparse {plain:.1f}", f"{ours / plain:.1f}x")

    scores = []
    for place in ("cpu", device):
        found, _, manifest = train_and_evaluate(data, "--device", place)
        scores.append(found["all"]["ndcg@20"])
        row(place, scores[-1], manifest.seconds)
    assert abs(scores[1] / scores[0] - 1) < 0.02


if __name__ == "__main__":
    main(*sys.argv[1:])
