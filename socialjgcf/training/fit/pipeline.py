"""The whole fit: choose on a validation split, then fit on everything."""

import time
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from socialjgcf.arrays import Floats
from socialjgcf.model_store.files import Scores
from socialjgcf.model_store.model import Tables
from socialjgcf.ranking.scorer import Scorer
from socialjgcf.ranking.search import Ranked
from socialjgcf.training import metrics
from socialjgcf.training.dataset import Matrix, emptied
from socialjgcf.training.fit import blending
from socialjgcf.training.fit.allocator import reusing_memory
from socialjgcf.training.fit.graphs import Graphs
from socialjgcf.training.fit.judge import Judge
from socialjgcf.training.fit.shard import Shard
from socialjgcf.training.fit.trainer import Curve, Trainer, Vectors, best_steps
from socialjgcf.training.fit.tuning import tune_batch, tune_start
from socialjgcf.training.progress import Stopwatch, say
from socialjgcf.training.settings import FRIEND_SETTINGS, Settings
from socialjgcf.training.signal import friend_signal, is_weak
from socialjgcf.training.splits import Split, targets_matrix, validation_split
from socialjgcf.training.tables import Assembly, assemble
from socialjgcf.training.threads import rank_all

_FEWEST_VALIDATION_USERS = 20


@dataclass(frozen=True)
class Choice:
    """What validation settled."""

    settings: Settings
    fusion: Floats
    friend_signal: float | None
    scores: Scores = field(default_factory=Scores)
    curve: Curve = field(default_factory=list)


def choose(
    likes: Matrix, friends: Matrix, settings: Settings, seed: int, shard: Shard, watch: Stopwatch
) -> Choice:
    settings = settings.changed(embedding_size=shard.even_width(settings.embedding_size))
    width = settings.embedding_size
    say(f"On {shard.device}, with {width // shard.size} of the {width} embedding columns")
    signal = friend_signal(likes, friends)
    weak = is_weak(signal)
    if weak and settings.tune and not settings.model_fields_set & {"model", *FRIEND_SETTINGS}:
        say("The friend graph carries too little signal to learn from")
        settings, friends = settings.changed(model="jgcf"), emptied(friends)
    fusion = (blending.prior_fusion if settings.blend else blending.vector_only_fusion)(weak)
    split = validation_split(likes, friends, seed)
    if len(split.users) < _FEWEST_VALIDATION_USERS or not split.likes.nnz:
        guess = 0 if settings.start == "spectral" else min(settings.max_steps, 1_000)
        steps = guess if settings.steps is None else settings.steps
        return Choice(settings.changed(steps=steps), fusion, signal)
    graphs = Graphs(split.likes, split.friends, settings, shard)
    judge = Judge(graphs, split)
    if settings.tune and settings.start == "spectral":
        with watch.stage("tune", "Tuning on held-out likes"), reusing_memory():
            deadline = time.monotonic() + settings.time_budget
            settings = tune_start(graphs, tune_batch(graphs, settings), judge, seed, deadline)
    with watch.stage("validate", "Finding where to stop"), reusing_memory():
        finalists, curve = _stopping_points(Trainer(graphs, settings, seed), judge)
    steps, scores = 0, Scores()
    with watch.stage("blend", "Weighing friends against history, on simulated newcomers"):
        if not shard.rank:
            steps, assembly = _best_finalist(finalists, split, graphs, fusion)
            known = blending.known_cases(split, assembly)
            if settings.blend:
                cases = known + blending.newcomer_cases(split, assembly, seed)
                with reusing_memory():
                    fusion = blending.fit_fusion(assembly.tables, cases, weak)
            tables = assembly.tables._replace(fusion=fusion)
            ndcg, popular = _ndcg(tables, known), _ndcg(tables, known, popular=True)
            scores = Scores(users=len(known), ndcg=ndcg, popularity_ndcg=popular)
    # The final fit has more likes, and passes over them as often.
    growth = likes.nnz / split.likes.nnz if curve else 1
    settings = settings.changed(steps=round(shard.agree(steps) * growth))
    curve = [(round(count * growth), score) for count, score in curve]
    return Choice(settings, fusion, signal, scores, curve)


def _stopping_points(trainer: Trainer, judge: Judge) -> tuple[dict[int, Vectors], Curve]:
    """The vectors after each number of steps that may be best, and the validation curve."""
    settings = trainer.settings
    if settings.steps is not None:
        trainer.run(settings.steps)
        return {settings.steps: trainer.vectors()}, []
    # BPR may only learn what the evidence adds anyway, so the start stays in the running.
    finalists = {0: trainer.vectors()} if settings.blend and settings.start == "spectral" else {}
    curve = trainer.run_while_improving(judge)
    if best_steps(curve) not in finalists:
        finalists[best_steps(curve)] = trainer.vectors()
    return finalists, curve


def _best_finalist(
    finalists: dict[int, Vectors], split: Split, graphs: Graphs, prior: Floats
) -> tuple[int, Assembly]:
    """The steps that rank best beside the evidence, under weights that are fitted to neither."""

    @lru_cache(1)  # the last is the usual winner, and keeping all would take much memory
    def assembled(steps: int) -> Assembly:
        return assemble(split.likes, split.friends, graphs.core, *finalists[steps], prior)

    def score(steps: int) -> float:
        assembled.cache_clear()
        return _ndcg(assembled(steps).tables, blending.known_cases(split, assembled(steps)))

    steps = max(finalists, key=score) if len(finalists) > 1 else max(finalists)
    return steps, assembled(steps)


def _ndcg(tables: Tables, cases: list[blending.Case], popular: bool = False) -> float:
    scorer, k = Scorer(tables), metrics.DEPTH

    def rank(case: blending.Case) -> Ranked:
        if popular:
            return scorer.popular(k, scorer.unfiltered._replace(blocked=case.profile.likes))
        return scorer.rank(case.profile, k, scorer.unfiltered)

    targets = targets_matrix([case.targets for case in cases], len(tables.item_norms))
    return float(np.mean(metrics.list_ndcg(rank_all(rank, cases, k)[0], targets)))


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
