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
from socialjgcf.training.fit.allocator import reusing_memory
from socialjgcf.training.fit.graphs import Graphs
from socialjgcf.training.fit.judge import Judge
from socialjgcf.training.fit.shard import Shard
from socialjgcf.training.fit.trainer import Curve, Trainer, Vectors, best_steps
from socialjgcf.training.fit.tuning import tune_start
from socialjgcf.training.progress import Stopwatch, say
from socialjgcf.training.settings import Settings
from socialjgcf.training.splits import Split, targets_matrix, validation_split
from socialjgcf.training.tables import Assembly, assemble
from socialjgcf.training.threads import rank_all

_FEWEST_VALIDATION_USERS = 20


@dataclass(frozen=True)
class Choice:
    """What validation settled."""

    settings: Settings
    fusion: Floats
    scores: Scores = field(default_factory=Scores)
    curve: Curve = field(default_factory=list)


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
        rivals, curve = _stopping_points(Trainer(graphs, settings, seed), judge)

    def assembled(steps: int) -> Assembly:
        return assemble(split.likes, split.friends, graphs.core, *rivals[steps], fusion)

    steps, scores = max(rivals), Scores()
    with watch.stage("blend", "Weighing friends against history, on simulated newcomers"):
        if not shard.rank:
            if len(rivals) > 1:  # under the prior's weights, since fitted ones would favour one
                steps = max(rivals, key=lambda count: _ndcg(assembled(count), split))
            assembly = assembled(steps)
            known = blending.known_cases(split, assembly)
            if settings.blend:
                cases = known + blending.newcomer_cases(split, assembly, seed)
                fusion = blending.fit_fusion(assembly.tables, cases)
            scores = _scores(Scorer(assembly.tables._replace(fusion=fusion)), known)
    # The final fit has more likes, and passes over them as often.
    growth = likes.nnz / split.likes.nnz if curve else 1
    settings = settings.changed(steps=round(shard.agree(steps) * growth))
    return Choice(settings, fusion, scores, [(round(n * growth), ndcg) for n, ndcg in curve])


def _stopping_points(trainer: Trainer, judge: Judge) -> tuple[dict[int, Vectors], Curve]:
    """The vectors after each number of steps that may be best, and the validation curve."""
    settings = trainer.settings
    if settings.steps is not None:
        trainer.run(settings.steps)
        return {settings.steps: trainer.vectors()}, []
    # BPR may only learn what the evidence adds anyway, so the start stays in the running.
    rivals = {0: trainer.vectors()} if settings.blend and settings.start == "spectral" else {}
    curve = trainer.run_while_improving(judge)
    if best_steps(curve) not in rivals:
        rivals[best_steps(curve)] = trainer.vectors()
    return rivals, curve


def _ndcg(assembly: Assembly, split: Split) -> float:
    return _scores(Scorer(assembly.tables), blending.known_cases(split, assembly)).ndcg or 0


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
