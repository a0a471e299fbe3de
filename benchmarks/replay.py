"""The replay protocol on data with times: python -m benchmarks.replay [DATASET ...]"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import row, train
from benchmarks.data import WORK, Data
from tests.processes import run

TIMED = ("twitter", "gowalla", "lastfm", "ciao")
SEEDS = (0, 1, 2)


def timed(name):
    """The first nine tenths to train on, and the last tenth; and the options for its catalog."""
    source, folder = Path(os.environ["SOCIALJGCF_DATA"], "timed", name), WORK / f"timed-{name}"
    data = Data(folder.name, folder / "train.csv", source / "friends.csv.gz", folder / "test.csv")
    if not data.test.exists():
        rows = pl.read_csv(source / "interactions.csv.gz")
        folder.mkdir(parents=True, exist_ok=True)
        rows.head(len(rows) * 9 // 10).write_csv(data.train)
        rows.slice(len(rows) * 9 // 10).write_csv(data.test)
    # Last.fm's tags are from all time, and so would tell of the future.
    return data, ["--items", source / "items.csv.gz"] if name == "ciao" else []


def ablations(data, catalog):
    """With the last seed's model, in another process: this one must not load torch beside FAISS."""
    command = [
        sys.executable,
        "-m",
        "benchmarks.ablation",
        data.train,
        data.friends,
        data.test,
        data.models,
        *catalog[1:],
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def main(name):
    (data, catalog), scores = timed(name), []
    for seed in SEEDS:
        cost, manifest = train(data, data.models, *catalog, "--seed", seed)
        found = run("evaluate", "--replay", "--test", data.test, "--models", data.models).stdout
        scores.append(json.loads(found)["replay"]["ndcg@20"])
        row(name, f"seed {seed}", scores[-1], f"{cost.seconds:.0f} s", manifest.replay)
    row(name, "mean", float(np.mean(scores)))
    row(name, "the baselines, and ours without each signal", ablations(data, catalog))


if __name__ == "__main__":
    for name in sys.argv[1:] or TIMED:
        main(name)
