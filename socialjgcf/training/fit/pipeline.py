"""The whole fit: choose on a validation split, then fit on everything."""

import time
from dataclasses import dataclass, field

import numpy as np

from socialjgcf.arrays import Floats
from socialjgcf.model_store.files import Scores
from socialjgcf.ranking.scorer import Scorer
from socialjgcf.training import metrics
from socialjgcf.training.dataset import Matrix
from socialjgcf.training.fit import blending
from socialjgcf.training.fit.graphs import Graphs
from socialjgcf.training.fit.judge import Judge
from socialjgcf.training.fit.memory import reusing_memory
from socialjgcf.training.fit.shard import Shard
from socialjgcf.training.fit.trainer import Trainer, best_steps
from socialjgcf.training.fit.tuning import tune_start
from socialjgcf.training.progress import Stopwatch, say
from socialjgcf.training.settings import Settings
from socialjgcf.training.splits import targets_matrix, validation_split
from socialjgcf.training.tables import Assembly, assemble
from socialjgcf.training.threads import rank_all

_FEWEST_VALIDATION_USERS = 20


@dataclass(frozen=True)
class Choice:
    """What validation settled."""

    settings: Settings
    fusion: Floats
    scores: Scores = field(default_factory=Scores)
    curve: list[tuple[int, float]] = field(default_factory=list)


def choose(
    likes: Matrix, friends: Matrix, settings: Settings, seed: int, shard: Shard, watch: Stopwatch
) -> Choice:
    settings = settings.changed(embedding_size=shard.even_width(settings.embedding_size))
    width = settings.embedding_size
    say(f"On {shard.device}, with {width // shard.size} of the {width} embedding columns")
    fusion = blending.prior_fusion() if settings.blend else blending.vector_only_fusion()
    split = validation_split(likes, friends, seed)
    if len(split.users) < _FEWEST_VALIDATION_USERS or not split.likes.nnz:
        guess = 0 if settings.start == "spectral" else min(settings.max_steps, 1_000)
        return Choice(
            settings.changed(steps=guess if settings.steps is None else settings.steps), fusion
        )
    graphs = Graphs(split.likes, split.friends, settings, shard)
    judge = Judge(graphs, split)
    if settings.tune and settings.start == "spectral":
        with watch.stage("tune", "Tuning on held-out likes"), reusing_memory():
            deadline = time.monotonic() + settings.time_budget
            settings = tune_start(graphs, settings, judge, seed, deadline)
    with watch.stage("validate", "Finding where to stop"), reusing_memory():
        trainer, curve, rivals = Trainer(graphs, settings, seed), [], {}
        if settings.steps is None:
            # BPR may only learn what the evidence adds anyway, so the start stays in the running.
            if settings.blend and settings.start == "spectral":
                rivals[0] = trainer.vectors()
            curve = trainer.run_while_improving(judge)
        steps = best_steps(curve) if curve else settings.steps or 0
        trainer.run(0 if curve else steps)
        rivals[steps] = rivals.get(steps) or trainer.vectors()
        del trainer
    results: dict[int, Scores] = {}
    with watch.stage("blend", "Weighing friends against history, on simulated newcomers"):
        for count, vectors in ({} if shard.rank else rivals).items():
            assembly = assemble(split.likes, split.friends, graphs.core, *vectors, fusion)
            known = blending.known_cases(split, assembly)
            if settings.blend and not results:
                cases = known + blending.newcomer_cases(split, assembly, seed)
                fusion = blending.fit_fusion(assembly.tables, cases)
            results[count] = _scores(Scorer(assembly.tables._replace(fusion=fusion)), known)
            say(f"  after {count} steps: NDCG@20 {results[count].ndcg:.4f}")
            del assembly
    steps = int(shard.agree(max(results, key=lambda n: results[n].ndcg or 0, default=0)))
    # The final fit has more likes, and passes over them as often.
    growth = likes.nnz / split.likes.nnz if curve else 1
    return Choice(
        settings.changed(steps=round(steps * growth)),
        fusion,
        results.get(steps, Scores()),
        [(round(count * growth), score) for count, score in curve],
    )


def _scores(scorer: Scorer, cases: list[blending.Case]) -> Scores:
    targets = targets_matrix([case.targets for case in cases], len(scorer.tables.item_norms))
    everything, k = scorer.unfiltered, metrics.DEPTH
    ours, _ = rank_all(lambda case: scorer.rank(case.profile, k, everything), cases, k)
    popular, _ = rank_all(
        lambda case: scorer.popular(k, everything._replace(blocked=case.profile.likes)), cases, k
    )
    return Scores(
        users=len(cases),
        ndcg=float(np.mean(metrics.list_ndcg(ours, targets))),
        popularity_ndcg=float(np.mean(metrics.list_ndcg(popular, targets))),
    )


def fit_all(
    likes: Matrix, friends: Matrix, choice: Choice, seed: int, shard: Shard, watch: Stopwatch
) -> Assembly | None:
    """The model of all the data. Under torchrun, only the first process gets it."""
    with watch.stage("fit", "Fitting on everything"):
        graphs = Graphs(likes, friends, choice.settings, shard)
        with reusing_memory():
            trainer = Trainer(graphs, choice.settings, seed)
            trainer.run(choice.settings.steps or 0)
            vectors = trainer.vectors()
            del trainer
        return (
            None if shard.rank else assemble(likes, friends, graphs.core, *vectors, choice.fusion)
        )
