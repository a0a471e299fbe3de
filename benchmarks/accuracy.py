"""Accuracy with the default settings: python -m benchmarks.accuracy [DATASET ...]"""

import json
import sys

import numpy as np
import polars as pl

from benchmarks.commands import row, train_and_evaluate
from benchmarks.data import PUBLIC, WORK, dataset
from tests.processes import run

SEEDS = (0, 1, 2)


def mean_ndcg(data):
    runs = [train_and_evaluate(data, "--seed", seed)[0] for seed in SEEDS]
    means = [float(np.mean([r[group]["ndcg@20"] for r in runs])) for group in ("all", "cold")]
    return *means, " ".join(f"{r['all']['ndcg@20']:.4f}" for r in runs)


def saved(data, label, frame):
    path = WORK / data.name / f"{label}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.write_csv(path)
    return path


def known_users(data):
    links = pl.read_csv(data.friends)
    ids = np.random.default_rng(0).permutation(links.to_numpy().max() + 1)
    shuffled = pl.DataFrame(ids[links.to_numpy()], links.columns)
    row(data.name, "all users, cold users, each seed", *mean_ndcg(data))
    for label, others in (("no friends", links.clear()), ("shuffled friends", shuffled)):
        row(data.name, label, *mean_ndcg(data._replace(friends=saved(data, label, others))))


def newcomers(data):
    """On every like, since the users that are removed are this protocol's test set."""
    likes = pl.concat(pl.read_csv(path) for path in (data.train, data.test))
    whole, out = data._replace(train=saved(data, "all likes", likes)), WORK / data.name / "report"
    reports = []
    for seed in SEEDS if len(likes) < 500_000 else SEEDS[:1]:  # to keep the run short
        run("compare", *whole.arguments, "--seed", seed, "--out", out)
        reports.append(json.loads((out / "report.json").read_text())["new"].values())
    for name in next(iter(reports[0]))["methods"]:
        scores = [[group["methods"][name]["ndcg@20"]["mean"] for group in r] for r in reports]
        row(data.name, f"newcomers: {name}", *np.mean(scores, 0), np.round(scores, 4)[:, 0])


if __name__ == "__main__":
    for name in sys.argv[1:] or PUBLIC:
        known_users(dataset(name))
        newcomers(dataset(name))
