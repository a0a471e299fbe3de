"""Replay scores on a test file: the baselines', and ours with each signal left out.

A signal that is left out has its values set to zero, and the ranker is fitted again without them.
The candidates stay the same. `benchmarks.replay` runs this.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from model_store.manifest import Learned
from model_store.model import NO_SHORTCUTS, UNFITTED
from model_store.versions import ModelFolder
from ranking.ranker import fitted_scores
from ranking.recommender import Recommender
from ranking.signals import SIGNALS, VALUES
from training.data.dataset import build_dataset
from training.data.inputs import read_feedback_rows, read_inputs
from training.data.sources import ReadOptions, Sources
from training.embeddings.shard import join
from training.pipeline import Choice, fit_all
from training.progress import Stopwatch
from training.publish.model import build_model
from training.settings import Settings
from training.weights.replayed import fit_ranking, replay_cases, split_by_time


def without(name, cases):
    kept = np.array([[not value.startswith(f"{name}.")] for value in VALUES], np.float32)
    return [case._replace(values=case.values * kept) for case in cases]


def main(train, friends, test, models, items=None):
    version = ModelFolder(Path(models)).load()
    settings = {name: value for name, value in version.manifest.settings.items() if name != "seed"}
    curves, seed = version.model.tables.weight_curves, version.manifest.settings["seed"]
    choice = Choice(settings=Settings(**settings), weight_curves=curves, friend_signal=None)
    before, rows = split_by_time(build_dataset(read_inputs(Sources(train, friends, items))))
    with join("cpu") as shard:
        assembly = fit_all(before.likes, before.follows, choice, seed, shard, Stopwatch())
    cases = replay_cases(
        Recommender(build_model(before, assembly, UNFITTED), NO_SHORTCUTS, Learned()), rows
    )
    test_rows = read_feedback_rows(Path(test), ReadOptions()).with_columns(is_scored=pl.lit(True))
    test_cases = replay_cases(Recommender(version.model, version.shortcuts, Learned()), test_rows)
    test_cases = [case for case in test_cases if not case.is_simulated]

    scores = fit_ranking(test_cases, test_rows, seed).scores.model_dump(exclude={"events", "ndcg"})
    for name in ("nothing", *(signal.name for signal in SIGNALS)):
        ranking = fit_ranking(without(name, cases), rows, seed).ranking
        assert len(ranking.linear), f"without {name}, the fit was no better than cautious weights"
        gains = (
            c.gain(fitted_scores(ranking, c.values), with_introductions=True) for c in test_cases
        )
        scores[f"without {name}"] = sum(gains) / len(test_rows)
    print({name: round(score, 4) for name, score in scores.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
