"""Fits the ranker's weights: small networks that pick each event's item from its candidates."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from common.arrays import Floats
from training.adam import Adam
from training.progress import bar

FOLDS = 4  # each network leaves out one quarter of the replay, and is scored on it

_UNITS = 12  # in each network's one hidden layer
_STEPS, _BATCH = 400, 128
_RIVALS = 64  # of an event's other candidates, drawn for each step
_LEARNING_RATE = 0.02
_CAUTION = 20.0  # the pull of the hidden layer towards zero, which fades as events grow
_LINEAR_CAUTION = 10.0


class Weights(NamedTuple):
    """As `model_store.model.Ranking` holds them."""

    linear: Floats
    hidden: Floats
    biases: Floats
    outputs: Floats


def fit_networks(
    values: list[Floats], places: list[int], folds: list[int], seed: int
) -> list[Weights]:
    """One network for each fold, fitted on the others.

    Event n has the (values, candidates) array `values[n]`, and its item is candidate `places[n]`.
    """
    generator = torch.Generator().manual_seed(seed)
    table = torch.from_numpy(np.concatenate([each.T for each in values]))
    mean, spread = table.mean(0), table.std(0)
    # A value that never varied here keeps no weight, whatever it does later.
    scale = torch.where(spread > 1e-4, 1 / spread.clamp(min=0.1), 0)
    table.sub_(mean).mul_(scale)
    counts, own, fold = (
        torch.tensor([each.shape[1] for each in values]),
        torch.tensor(places),
        torch.tensor(folds),
    )
    starts, width = counts.cumsum(0) - counts, table.shape[1]

    linear = torch.zeros(FOLDS, width, requires_grad=True)
    hidden = (torch.randn(FOLDS * _UNITS, width, generator=generator) / width**0.5).requires_grad_()
    biases, outputs = (torch.zeros(FOLDS * _UNITS, requires_grad=True) for _ in range(2))
    optimizer = Adam([linear, hidden, biases, outputs])
    by_fold = torch.eye(FOLDS).repeat_interleave(_UNITS, 1)
    for step in bar(range(_STEPS), "step"):
        picked = torch.randint(len(values), (_BATCH,), generator=generator)
        others = (counts[picked] - 1).clamp(min=1)[:, None]
        # Evenly spread from a random start, and never the event's own item.
        draws = (torch.rand(_BATCH, 1, generator=generator) + torch.arange(_RIVALS)) / _RIVALS
        rivals = (own[picked, None] + 1 + (draws * others).long()) % counts[picked, None]
        rows = starts[picked, None] + torch.cat([own[picked, None], rivals], 1)
        # With a column for each candidate, every product and sum runs along long rows.
        batch = table.index_select(0, rows.flatten()).T
        units = torch.addmm(biases[:, None], hidden, batch).relu_()
        scores = torch.addmm(linear @ batch, by_fold * outputs, units).view(FOLDS, _BATCH, -1)
        loss = _loss(scores, others[:, 0] / _RIVALS) * (
            fold[picked] != torch.arange(FOLDS)[:, None]
        )
        penalty = _CAUTION * (hidden.square().sum() + outputs.square().sum())
        (
            loss.mean(1).sum() + (penalty + _LINEAR_CAUTION * linear.square().sum()) / len(values)
        ).backward()
        optimizer.step(_LEARNING_RATE * (1 - 0.98 * step / _STEPS))

    with torch.no_grad():
        parts = (
            part.chunk(FOLDS)
            for part in (hidden * scale, biases - (hidden * scale) @ mean, outputs)
        )
        each = zip(linear * scale, *parts, strict=True)
        return [Weights(*(part.detach().numpy() for part in network)) for network in each]


def _loss(scores: Tensor, stand_for: Tensor) -> Tensor:
    """The softmax loss of the first candidate, where each rival stands for that many."""
    rivals = scores[..., 1:].logsumexp(-1) + stand_for.log()
    return torch.nn.functional.softplus(rivals - scores[..., 0])


def averaged(networks: list[Weights]) -> Weights:
    linear, hidden, biases, outputs = zip(*networks, strict=True)
    share = np.float32(1 / len(networks))
    return Weights(
        share * np.sum(linear, 0), np.vstack(hidden), np.hstack(biases), share * np.hstack(outputs)
    )
