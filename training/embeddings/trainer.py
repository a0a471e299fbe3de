"""Starts a network and takes BPR steps."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from common.allocator import release_memory
from common.arrays import Floats
from common.errors import InputError
from training.adam import Adam
from training.embeddings import spectral
from training.embeddings.graphs import Graphs
from training.embeddings.judge import Judge
from training.embeddings.network import Network, embeddings_for
from training.embeddings.sparse import pair_scores
from training.progress import bar, say
from training.settings import Settings

_RANDOM_START_SCALE = 0.1  # the standard deviation that the paper's authors use

Curve = list[tuple[int, float]]  # steps, and the validation NDCG@20 after them


class Vectors(NamedTuple):
    users: Floats
    items: Floats  # the core items only


class Trainer:
    def __init__(self, graphs: Graphs, settings: Settings, seed: int) -> None:
        self.graphs, self.settings, shard = graphs, settings, graphs.shard
        if settings.start == "spectral":
            embeddings = embeddings_for(spectral.start(graphs, settings, seed), graphs, settings)
        else:
            shape = graphs.users + graphs.items, settings.embedding_size
            embeddings = shard.random(*shape, torch.manual_seed(seed)).mul_(_RANDOM_START_SCALE)
        release_memory()
        self.network = Network(graphs, settings, embeddings)
        self.optimizer = Adam(self.network.parameters())
        # A step mostly waits for memory, so half the bits take little over half the time. Small
        # steps and learned fusions need them all, and a GPU's steps are fast without it.
        is_coarse = settings.recipe == "fast" and settings.fusion == "fixed"
        is_coarse &= settings.model != "sociallgn" and shard.device.type == "cpu"
        self._precision = torch.bfloat16 if is_coarse else torch.float32
        # All processes must draw the same batches. So they draw on the CPU, since one seed gives
        # different numbers on different models of GPU.
        self.sampler = torch.Generator().manual_seed(seed)

    def draw(self, below: int) -> Tensor:
        """A batch of random rows, on the device."""
        rows = torch.randint(below, (self.settings.batch_size,), generator=self.sampler)
        return rows.to(self.graphs.shard.device)

    def step(self) -> Tensor:
        """One BPR step on random likes against random other items. Returns the loss."""
        graphs, network, shard = self.graphs, self.network, self.graphs.shard
        picked = self.draw(len(graphs.pairs[0]))
        likers, others = graphs.pairs[0][picked], self.draw(graphs.items)
        users, left, user_draws = likers.unique(True, True, True)
        both = torch.cat([graphs.pairs[1][picked], others])
        items, right, item_draws = both.unique(True, True, True)
        user_vectors, item_vectors = network(users, items, self._precision)
        scores = pair_scores(user_vectors, item_vectors, left.repeat(2), right).float()
        positive, negative = shard.total(scores).chunk(2)
        # An "other" that the user likes too is rare, but scores so high that it would weigh a lot.
        counted = graphs.strengths[picked] * ~graphs.liked(likers, others)
        loss = (softplus(negative - positive) * counted).mean()
        loss.backward()

        # The penalty is lambda / 2 times the batch's mean squared base embeddings.
        rate = self.settings.regularization / len(picked)
        draws = torch.zeros(len(network.embeddings), 1, device=shard.device)
        draws[users, 0], draws[items + graphs.users, 0] = user_draws.float(), item_draws.float()
        for parameter in network.parameters():
            if parameter.grad is None:
                continue
            if parameter is network.embeddings or parameter is network.social_embeddings:
                parameter.grad.addcmul_(parameter.data, draws[: len(parameter)], value=rate)
            else:
                parameter.grad = shard.total(parameter.grad)  # every process has a copy of it
        self.optimizer.step(self.settings.learning_rate)
        return loss.detach()

    def run(self, steps: int) -> None:
        release_memory()
        # Summed on the device and checked once, to spare a GPU a wait at every step.
        if not math.isfinite(sum(self.step() for _ in bar(range(steps), "step"))):
            raise InputError("the loss is not finite: lower learning_rate, or restore the defaults")

    @torch.no_grad()
    def _final(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """These rows' final vectors, with rare items' shrunk, as those are overfitted."""
        user_vectors, item_vectors = self.network(users, items)
        if shrinkage := self.settings.item_shrinkage:
            likes = self.graphs.tensor(self.graphs.item_likes)[items, None]
            item_vectors *= likes / (likes + shrinkage)
        return user_vectors, item_vectors

    def run_while_improving(self, judge: Judge) -> Curve:
        """Train until validation stops rising, and go back to its best. Returns the curve."""
        settings = self.settings
        curve: Curve = []
        best: dict[str, Tensor] = {}
        for steps in [*range(0, settings.max_steps, settings.check_every), settings.max_steps]:
            self.run(steps - curve[-1][0] if curve else 0)
            scores = judge(*self._final(judge.users, judge.items))
            curve.append((steps, self.graphs.shard.agree(float(scores.mean()))))
            say(f"  step {steps}: NDCG@20 {curve[-1][1]:.4f}")
            if best_steps(curve) == steps:
                best = {name: value.clone() for name, value in self.network.state_dict().items()}
            elif steps - best_steps(curve) >= settings.patience * settings.check_every:
                break
        self.network.load_state_dict(best)
        return curve

    @torch.no_grad()
    def vectors(self) -> Vectors:
        """The final vectors, whole, in the first process. Any later step starts Adam afresh."""
        self.optimizer.forget()  # to make room
        release_memory()
        graphs, shard, size = self.graphs, self.graphs.shard, self.settings.embedding_size
        everyone = (torch.arange(n, device=shard.device) for n in (graphs.users, graphs.items))
        users, items = self._final(*everyone)
        width = size * self.network.bands
        if not shard.agree(bool(shard.total(users.sum() + items.sum()).isfinite())):
            raise InputError("the vectors are not finite: restore the default settings")
        # The two bands are close to parallel, so little is lost by keeping the scores' top
        # singular directions. Where it is asked for, that halves the model and every search.
        user_roots = _square_root(shard.gram(users, users, width))
        item_roots = _square_root(shard.gram(items, items, width))
        left, values, right = torch.linalg.svd(user_roots @ item_roots)
        kept = min(self.settings.served_width(graphs.catalog_size), width)
        scale = torch.where(values > values[0] * 1e-6, values.rsqrt(), 0)[:kept]
        users = shard.times(users, item_roots @ right[:kept].T * scale)
        items = shard.times(items, user_roots @ left[:, :kept] * scale)
        release_memory()
        return Vectors(shard.collect(users, kept), shard.collect(items, kept))


def best_steps(curve: Curve) -> int:
    return max(curve, key=lambda point: point[1])[0]


def _square_root(gram: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(gram)
    root: Tensor = vectors * values.clamp(min=0).sqrt() @ vectors.T
    return root
