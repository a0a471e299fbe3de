"""Runs and measures `socialjgcf` commands."""

import json
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from model_store.storage import read_manifest
from model_store.versions import ModelFolder
from tests.processes import COMMAND, Process, run


class Cost(NamedTuple):
    seconds: float
    peak_gb: float  # of all its processes together, sampled 20 times a second
    each_gb: list[float]  # each process's own peak, largest first


def measure(command, env=None):
    began, peak, each = time.monotonic(), 0, Counter()
    with Process(command, env) as running:
        root = psutil.Process(running.process.pid)
        while running.process.poll() is None:
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                now = Counter({member.pid: member.memory_info().rss for member in family})
                peak, each = max(peak, now.total()), each | now
            time.sleep(0.05)
        assert running.process.returncode == 0, running.log
    return Cost(
        time.monotonic() - began, peak / 1e9, [round(n / 1e9, 2) for _, n in each.most_common(3)]
    )


def train(data, models, *arguments, launcher=COMMAND, env=None, **settings):
    """Train into an emptied folder. Returns the cost and the manifest."""
    shutil.rmtree(models, ignore_errors=True)
    models.mkdir(parents=True)
    config = models / "settings.toml"
    config.write_text("".join(f"{name} = {json.dumps(v)}\n" for name, v in settings.items()))
    command = [*launcher, "train", *data.arguments, "--models", models, "--config", config]
    cost = measure([*command, *arguments], env)
    return cost, read_manifest(models / ModelFolder(models).active())


def train_and_evaluate(data, *arguments, **settings):
    with TemporaryDirectory() as folder:
        cost, manifest = train(data, Path(folder), *arguments, **settings)
        scores = json.loads(run("evaluate", "--test", data.test, "--models", folder).stdout)
    return scores, cost, manifest


def row(*cells):
    """Print a row of a Markdown table."""
    texts = (f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
