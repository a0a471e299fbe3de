"""`socialjgcf train`: from files to a published model version."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple

from common.errors import SocialJGCFError
from common.events import NO_TIME
from model_store.manifest import Manifest, Search, Tuning
from model_store.model import UNFITTED
from model_store.storage import write_arrays
from model_store.versions import ModelFolder, new_version_name
from training.data.check import describe_sources
from training.data.dataset import Dataset, build_dataset
from training.data.friend_signal import verdict
from training.data.sources import Sources
from training.embeddings.memory import with_room_for
from training.embeddings.shard import Shard, join
from training.learning import Completeness, compact, learned_by, read_lesson
from training.pipeline import Choice, choose, fit_all, replay, rewind
from training.progress import Stopwatch, say
from training.publish.model import build_model
from training.reuse import Tuned, premises, reusable
from training.settings import Settings
from training.weights.replayed import Replayed


@dataclass(frozen=True, kw_only=True)
class Job:
    sources: Sources
    models: str
    state: str | None
    complete: Completeness | None
    retune: bool
    keep: int | None  # how many versions to prune to
    settings: Settings
    seed: int
    device: str


class Outcome(NamedTuple):
    summary: str
    activated: bool


def train(job: Job) -> Outcome | None:
    """Under torchrun, only the first process has an outcome."""
    folder, watch = ModelFolder(job.models), Stopwatch()
    with join(job.device) as shard, ExitStack() as stack:
        with watch.stage("read", "Reading the inputs"):
            # One process reads, so that all of them see the live state at the same instant.
            dataset = None
            if not shard.rank:
                inputs, learned, given_way = read_lesson(
                    job.sources, job.complete, job.state, job.models
                )
                dataset, accounts = build_dataset(inputs), inputs.accounts
                del inputs
            dataset = shard.from_first(dataset)
        shard = with_room_for(dataset, job.settings, shard)
        if not shard.rank:
            staging = stack.enter_context(folder.staging())
            start_indexing = stack.enter_context(_indexer())
        given = premises(dataset, job.settings, job.seed, shard.size)
        tuned = _kept_tuning(job, folder, dataset, given, shard)
        likes, follows = dataset.likes, dataset.follows
        choice = (
            tuned.choice if tuned else choose(likes, follows, job.settings, job.seed, shard, watch)
        )
        if assembly := fit_all(likes, follows, choice, job.seed, shard, watch):
            with watch.stage("write", "Writing the model"):
                write_arrays(build_model(dataset, assembly, UNFITTED), staging, "model")
        del assembly
        rewound = None if tuned else rewind(dataset, choice, job.seed, shard, watch)
        if shard.rank:
            return None
        indexing = start_indexing(staging)  # beside the replay, which leaves a core idle
        replayed = replay(rewound, job.seed, watch) if rewound else None
        tuned = tuned or _new_tuning(choice, replayed, given)
        del rewound
        write_arrays(tuned.ranking, staging, "model.ranking")
        with watch.stage("index", "Indexing"):
            search = indexing.result()
        manifest = Manifest(
            version=new_version_name(),
            created=datetime.now(UTC),
            counts=dataset.counts,
            settings=choice.settings.model_dump() | {"seed": job.seed},
            validation=choice.validation,
            replay=tuned.replay,
            tuning=tuned.tuning,
            friend_signal=choice.friend_signal,
            seconds=watch.seconds,
            search=search,
            learned=learned.model_copy(
                update={"latest_time": dataset.timed["time"].max() or NO_TIME}
            ),
        )
        served = learned_by(folder, folder.active())
        objection = folder.publish(staging, manifest)
    summary = [describe_sources(accounts), *_summary(manifest, objection, job.models)]
    if job.keep:
        folder.prune(job.keep)
    if not objection and (deleted := compact(given_way, learned, served, job.state, job.models)):
        summary.insert(-2, f"Deleted {deleted:,} events that no kept version needs.")
    return Outcome("\n".join(summary), activated=objection is None)


def _kept_tuning(
    job: Job, folder: ModelFolder, dataset: Dataset, given: dict[str, Any], shard: Shard
) -> Tuned | None:
    reused = None
    if not (job.retune or shard.rank):
        reused = reusable(folder, dataset, given)
    if reused := shard.from_first(reused):
        say(
            f"Keeping the tuning of {reused.tuning.made:%Y-%m-%d %H:%M} UTC, and its scores, since "
            f"only {reused.tuning.change:.0%} of the data has changed. --retune tunes again."
        )
    return reused


def _new_tuning(choice: Choice, replayed: Replayed | None, given: dict[str, Any]) -> Tuned:
    return Tuned(
        choice=choice,
        ranking=replayed.ranking if replayed else UNFITTED,
        replay=replayed.scores if replayed else None,
        tuning=Tuning(made=datetime.now(UTC), premises=given),
    )


@contextmanager
def _indexer() -> Iterator[Callable[[Path], Future[Search]]]:
    command = [sys.executable, "-P", "-m", "training.publish.indexer"]
    # With this process's search path, it finds our `training` package and not the user's.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    environment["TQDM_POSITION"] = "1"  # below the replay's progress bar
    with (
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment) as process,
        ThreadPoolExecutor(1) as waiter,
    ):

        def build(staging: Path) -> Search:
            # Its answer is its last line, since libraries may print too.
            output = process.communicate(bytes(staging))[0].rstrip().rpartition(b"\n")[2]
            if process.returncode:
                cause = output.decode().strip() or f"exit status {process.returncode}"
                raise SocialJGCFError(f"indexing failed: {cause}")
            return Search.model_validate_json(output)

        try:
            yield lambda staging: waiter.submit(build, staging)
        finally:
            process.kill()


def _summary(manifest: Manifest, objection: str | None, models: str) -> Iterator[str]:
    scores = manifest.validation
    yield (
        "Trained on " + ", ".join(f"{n:,} {what}" for what, n in manifest.counts.items() if n) + "."
    )
    if manifest.counts["friendships"] or manifest.counts["follows"]:
        yield verdict(manifest.friend_signal)
    if replayed := manifest.replay:
        yield (
            f"Replaying the latest {replayed.events:,} likes in order, NDCG@20 is "
            f"{replayed.ndcg:.4f}, against {replayed.trending_ndcg:.4f} for trending, "
            f"{replayed.friends_ndcg:.4f} for friends' likes and "
            f"{replayed.next_ndcg:.4f} for what others liked next."
        )
    elif scores.ndcg is None:
        yield "There are too few likes for a validation score, so the default settings were used."
    else:
        yield (
            f"Validation NDCG@20: {scores.ndcg:.4f}, against {scores.popularity_ndcg:.4f} "
            f"for popularity ({scores.users:,} users)."
        )
    where = f"--models {shlex.quote(models)}"
    if objection:
        yield f"Version {manifest.version} was kept but not activated: {objection}."
        yield f"To use it anyway: socialjgcf models activate {manifest.version} {where}"
    else:
        yield f"Version {manifest.version} is active."
        yield f"Next: socialjgcf serve {where}"
