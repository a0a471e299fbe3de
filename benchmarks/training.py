"""The offline commands beside ALS: python -m benchmarks.training [DATASET ...]"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import scipy.sparse
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks.commands import measure, row, train, train_and_evaluate
from benchmarks.data import PUBLIC, WORK, dataset
from benchmarks.replay import timed
from tests.processes import COMMAND, free_port
from training.evaluation import metrics

# The best NDCG@20 reported for this ALS over two settings, picked on test.
ALS_BEST_KNOWN = {"lastfm": 0.2848, "ciao": 0.0531, "epinions": 0.0524}


def als(data):
    """The fit time and test NDCG@20 of `implicit`'s ALS with 256 factors."""
    frames = [pl.read_csv(path).unique().to_numpy() for path in (data.train, data.test)]
    shape = tuple(np.vstack(frames).max(0) + 1)
    likes, test = (scipy.sparse.csr_matrix((np.ones(len(f), "f4"), f.T), shape) for f in frames)
    users = np.flatnonzero(test.getnnz(1))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(256, 100, alpha=20, iterations=15, random_state=0)
        began = time.monotonic()
        model.fit(likes, show_progress=False)
        seconds = time.monotonic() - began
        lists, _ = model.recommend(users, likes[users], N=20)
    return seconds, float(metrics.list_ndcg(lists, scipy.sparse.csr_array(test[users])).mean())


def against_als(data):
    seconds, ndcg = als(data)
    row(
        data.name,
        "ALS, 256 factors",
        f"{seconds:.1f} s",
        ndcg,
        f"best known {ALS_BEST_KNOWN[data.name]}",
    )
    # Like the ALS above, this is one fit with settings given.
    scores, _, manifest = train_and_evaluate(data, tune=False, steps=0, blend=False)
    ours = manifest.seconds["fit"]
    row(
        data.name,
        "The start, untuned and unblended",
        f"{ours:.1f} s",
        scores["all"]["ndcg@20"],
        f"{ours / seconds:.2f} of ALS's time",
    )
    return seconds


def show(data, label, cost, *more):
    row(data.name, label, f"{cost.seconds:.1f} s", f"{cost.peak_gb:.2f} GB", *more)


def main(name):
    data = dataset(name)
    als_seconds = against_als(data) if name in PUBLIC else None
    if name == "lastfm":
        with TemporaryDirectory() as cache:
            show(
                data,
                "train, first run",
                train(data, data.models, env={"NUMBA_CACHE_DIR": cache})[0],
            )
    cost, manifest = train(data, data.models, "--items", data.catalog())
    show(data, "train", cost, manifest.counts, manifest.seconds, manifest.search)
    if als_seconds:
        again = retrain(data)
        show(data, "train again, with 2% more likes", again)
        row(
            name, "Both, in fits of ALS", *(f"{c.seconds / als_seconds:.2f}" for c in (cost, again))
        )
    models = ["--models", data.models]
    if data.test:
        show(data, "evaluate", measure([*COMMAND, "evaluate", "--test", data.test, *models]))
    show(data, "export", measure([*COMMAND, "export", "--out", WORK / "lists.parquet", *models]))
    show(data, "check", measure([*COMMAND, "check", *data.arguments]))
    return cost


def retrain(data):
    """As a schedule would, in a copy of the models folder."""
    with TemporaryDirectory() as folder:
        models, likes = shutil.copytree(data.models, f"{folder}/models"), pl.read_csv(data.train)
        more = pl.read_csv(data.test).sample(len(likes) // 50, seed=0)
        pl.concat([likes, more]).write_csv(grown := f"{folder}/likes.csv")
        inputs = [*data._replace(train=grown).arguments, "--items", data.catalog()]
        return measure([*COMMAND, "train", *inputs, "--models", models])


def with_times(name):
    data, catalog = timed(name.removeprefix("timed-"))
    train(data, data.models, *catalog)  # or the first that is timed would compile the kernels
    with TemporaryDirectory() as folder:
        pl.read_csv(data.train, columns=[0, 1]).write_csv(bare := Path(folder, "likes.csv"))
        without, _ = train(data._replace(train=bare), Path(folder, "models"), *catalog)
    cost, manifest = train(data, data.models, *catalog)
    ratio = f"{cost.seconds / without.seconds:.2f} of the same without times"
    show(data, "train", cost, ratio, manifest.seconds)
    replay = [*COMMAND, "evaluate", "--replay", "--test", data.test, "--models", data.models]
    show(data, "evaluate --replay", measure(replay))


def two_processes(name):
    data = dataset(name)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "socialjgcf"]
    for label, launcher in (("train, one process", COMMAND), ("train, two processes", torchrun)):
        scores, cost, _ = train_and_evaluate(
            data, launcher=launcher, env={"GLOO_SOCKET_IFNAME": "lo"}
        )
        show(data, label, cost, cost.each_gb, scores["all"]["ndcg@20"])


if __name__ == "__main__":
    for name in sys.argv[1:] or PUBLIC:
        (with_times if name.startswith("timed-") else main)(name)
