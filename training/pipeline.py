"""The whole fit: choose on a validation split, then fit on everything."""

import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from common.allocator import reusing_memory
from common.arrays import Floats
from model_store.manifest import Learned, Validation
from model_store.model import NO_SHORTCUTS, UNFITTED, Tables
from ranking.recommender import Recommender
from ranking.scorer import Scorer
from ranking.search import Ranked
from training.data.dataset import Dataset, Matrix, emptied
from training.data.friend_signal import friend_signal, is_weak
from training.embeddings.graphs import Graphs
from training.embeddings.judge import Judge
from training.embeddings.shard import Shard
from training.embeddings.trainer import Curve, Trainer, Vectors, best_steps
from training.embeddings.tuning import tune_batch, tune_start
from training.evaluation import metrics
from training.evaluation.splits import Split, targets_matrix, validation_split
from training.progress import Stopwatch, say
from training.publish.model import build_model
from training.publish.tables import Assembly, assemble
from training.settings import FRIEND_SETTINGS, Settings
from training.threads import rank_all
from training.weights.cases import Case, known_cases, newcomer_cases
from training.weights.curves import prior_curves, vector_only_curves
from training.weights.fit import fit_curves
from training.weights.replayed import Replayed, fit_ranking, replay_cases, split_by_time

_FEWEST_VALIDATION_USERS = 20
_UNVALIDATED_STEPS = 1_000  # from a random start, where there are too few users to say when to stop


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What validation settled."""

    settings: Settings
    weight_curves: Floats
    friend_signal: float | None
    validation: Validation = field(default_factory=Validation)
    curve: Curve = field(default_factory=list)


def choose(
    likes: Matrix, follows: Matrix, settings: Settings, seed: int, shard: Shard, watch: Stopwatch
) -> Choice:
    settings = settings.changed(embedding_size=shard.even_width(settings.embedding_size))
    width = settings.embedding_size
    say(f"On {shard.device}, with {width // shard.size} of the {width} embedding columns")
    signal = friend_signal(likes, follows)
    weak = is_weak(signal)
    if weak and settings.tune and not settings.model_fields_set & {"model", *FRIEND_SETTINGS}:
        say("The friend graph carries too little signal to learn from")
        settings, follows = settings.changed(model="jgcf"), emptied(follows)
    weight_curves = (prior_curves if settings.blend else vector_only_curves)(weak)
    split = validation_split(likes, follows, seed)
    if len(split.users) < _FEWEST_VALIDATION_USERS or not split.likes.nnz:
        guess = 0 if settings.start == "spectral" else min(settings.max_steps, _UNVALIDATED_STEPS)
        steps = guess if settings.steps is None else settings.steps
        return Choice(
            settings=settings.changed(steps=steps),
            weight_curves=weight_curves,
            friend_signal=signal,
        )
    graphs = Graphs(split.likes, split.follows, settings, shard)
    judge = Judge(graphs, split)
    if settings.tune and settings.start == "spectral":
        with watch.stage("tune", "Tuning on held-out likes"), reusing_memory():
            deadline = time.monotonic() + settings.time_budget
            settings = tune_start(graphs, tune_batch(graphs, settings), judge, seed, deadline)
    with watch.stage("validate", "Finding where to stop"), reusing_memory():
        finalists, curve = _stopping_points(Trainer(graphs, settings, seed), judge)
    steps, scores = 0, Validation()
    with watch.stage("blend", "Weighing friends against history, on simulated newcomers"):
        if not shard.rank:
            steps, assembly = _best_finalist(finalists, split, graphs, weight_curves)
            known = known_cases(split, assembly)
            if settings.blend:
                cases = known + newcomer_cases(split, assembly, seed)
                with reusing_memory():
                    weight_curves = fit_curves(assembly.tables, cases, weak)
            tables = replace(assembly.tables, weight_curves=weight_curves)
            ndcg, popular = _ndcg(tables, known), _ndcg(tables, known, popular=True)
            scores = Validation(users=len(known), ndcg=ndcg, popularity_ndcg=popular)
    # The final fit has more likes, and passes over them as often.
    growth = likes.nnz / split.likes.nnz if curve else 1
    settings = settings.changed(steps=round(shard.agree(steps) * growth))
    curve = [(round(count * growth), score) for count, score in curve]
    return Choice(
        settings=settings,
        weight_curves=weight_curves,
        friend_signal=signal,
        validation=scores,
        curve=curve,
    )


def _stopping_points(trainer: Trainer, judge: Judge) -> tuple[dict[int, Vectors], Curve]:
    """The vectors after each number of steps that may be best, and the validation curve."""
    settings = trainer.settings
    if settings.steps is not None:
        trainer.run(settings.steps)
        return {settings.steps: trainer.vectors()}, []
    # BPR may only learn what the boosts add anyway, so the start stays in the running.
    finalists = {0: trainer.vectors()} if settings.blend and settings.start == "spectral" else {}
    curve = trainer.run_while_improving(judge)
    if best_steps(curve) not in finalists:
        finalists[best_steps(curve)] = trainer.vectors()
    return finalists, curve


def _best_finalist(
    finalists: dict[int, Vectors], split: Split, graphs: Graphs, prior: Floats
) -> tuple[int, Assembly]:
    """The steps that rank best beside the boosts, under weights that are fitted to neither."""

    @lru_cache(1)  # the last is the usual winner, and keeping all would take much memory
    def assembled(steps: int) -> Assembly:
        return assemble(split.likes, split.follows, graphs.core, *finalists[steps], prior)

    def score(steps: int) -> float:
        assembled.cache_clear()
        return _ndcg(assembled(steps).tables, known_cases(split, assembled(steps)))

    steps = max(finalists, key=score) if len(finalists) > 1 else max(finalists)
    return steps, assembled(steps)


def _ndcg(tables: Tables, cases: list[Case], popular: bool = False) -> float:
    scorer, k = Scorer(tables), metrics.DEPTH

    def rank(case: Case) -> Ranked:
        if popular:
            return scorer.popular(k, scorer.unfiltered._replace(excluded=case.profile.likes))
        return scorer.rank(case.profile, k, scorer.unfiltered)

    targets = targets_matrix([case.targets for case in cases], len(tables.item_norms))
    return float(np.mean(metrics.list_ndcg(rank_all(rank, cases, k)[0], targets)))


class Rewound(NamedTuple):
    """A model without the latest likes, and those likes."""

    recommender: Recommender
    rows: pl.DataFrame


def rewind(
    dataset: Dataset, choice: Choice, seed: int, shard: Shard, watch: Stopwatch
) -> Rewound | None:
    """Where the data has times. Under torchrun, only the first process gets it."""
    if not choice.settings.blend or (split := split_by_time(dataset)) is None:
        return None
    before, rows = split
    with watch.stage("rewind", "Fitting without the latest likes"):
        if (assembly := _fit(before.likes, before.follows, choice, seed, shard)) is None:
            return None
        model = build_model(before, assembly, UNFITTED)
        return Rewound(Recommender(model, NO_SHORTCUTS, Learned()), rows)


def replay(rewound: Rewound, seed: int, watch: Stopwatch) -> Replayed:
    """Fits the ranker."""
    with watch.stage("replay", "Replaying the latest likes, to weigh trends against taste"):
        cases = replay_cases(*rewound)
        with reusing_memory():
            return fit_ranking(cases, rewound.rows, seed)


def fit_all(
    likes: Matrix, follows: Matrix, choice: Choice, seed: int, shard: Shard, watch: Stopwatch
) -> Assembly | None:
    """The model of all the data. Under torchrun, only the first process gets it."""
    with watch.stage("fit", "Fitting on everything"):
        return _fit(likes, follows, choice, seed, shard)


def _fit(
    likes: Matrix, follows: Matrix, choice: Choice, seed: int, shard: Shard
) -> Assembly | None:
    graphs = Graphs(likes, follows, choice.settings, shard)
    with reusing_memory():
        trainer = Trainer(graphs, choice.settings, seed)
        trainer.run(choice.settings.steps or 0)
        vectors = trainer.vectors()
        del trainer
    return (
        None
        if shard.rank
        else assemble(likes, follows, graphs.core, *vectors, choice.weight_curves)
    )
