"""Accuracy with the default settings: python -m benchmarks.accuracy [DATASET ...]"""

import json
import sys

import numpy as np
import polars as pl

from benchmarks.commands import row, train_and_evaluate
from benchmarks.data import PUBLIC, WORK, dataset
from tests.processes import run

SEEDS = (0, 1, 2)


def mean_ndcg(data, seeds=SEEDS):
    runs = [train_and_evaluate(data, "--seed", seed)[0] for seed in seeds]
    return [float(np.mean([r[group]["ndcg@20"] for r in runs])) for group in ("all", "cold")]


def with_links(data, label, links):
    path = WORK / data.name / f"{label}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    links.write_csv(path)
    return data._replace(friends=path)


def known_users(data):
    links = pl.read_csv(data.friends)
    ids = np.random.default_rng(0).permutation(links.to_numpy().max() + 1)
    shuffled = pl.DataFrame(ids[links.to_numpy()], links.columns)
    row(data.name, "all users, cold users", *mean_ndcg(data))
    seeds = SEEDS if len(links) < 100_000 else SEEDS[:1]  # many users leave little noise
    row(data.name, "no friends", *mean_ndcg(with_links(data, "none", links.clear()), seeds))
    row(data.name, "shuffled friends", *mean_ndcg(with_links(data, "shuffled", shuffled), seeds))


def newcomers(data):
    out = WORK / data.name / "report"
    run("compare", *data.arguments, "--test", data.test, "--out", out)
    groups = [g["methods"] for g in json.loads((out / "report.json").read_text())["new"].values()]
    for name in groups[0]:
        row(data.name, f"newcomers: {name}", *(g[name]["ndcg@20"]["mean"] for g in groups))


if __name__ == "__main__":
    for name in sys.argv[1:] or PUBLIC:
        known_users(dataset(name))
        newcomers(dataset(name))
