"""The commands. Each imports what it needs only when it runs."""

import atexit
import gc
import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from common.limits import MAX_K
from socialjgcf import options
from socialjgcf.exits import HELD_BACK, one_line_errors
from socialjgcf.models import models_group
from socialjgcf.options import PATH, option
from socialjgcf.state import state_group


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="socialjgcf")
def cli() -> None:
    """Recommendations for apps whose users have friends. Start with `socialjgcf demo`."""


cli.add_command(models_group)
cli.add_command(state_group)


@cli.command()
@option(
    "--dataset",
    type=click.Choice(["generated", "lastfm"]),
    default="generated",
    help="`generated` needs no network. `lastfm` is a download, for non-commercial use.",
)
@options.port
@option("--folder", type=PATH, default="demo", metavar="DIR", help="Where its data and models go.")
@option("--lastfm-url", metavar="URL", help="A mirror of the Last.fm zip.")
@option("--data-only", is_flag=True, help="Write the data files and stop.")
def demo(dataset: str, port: int, folder: Path, lastfm_url: str | None, data_only: bool) -> None:
    """Get data, train, serve, and print calls to try."""
    options.require_train_extra(*options.FOR_READING, *(() if data_only else options.FOR_FITTING))
    from socialjgcf.demo import run_demo

    run_demo(dataset, port, folder, lastfm_url, data_only)


@cli.command()
@options.input_files()
@options.models
@options.state
@options.fitting
@option(
    "--every", type=options.duration, metavar="TIME", help="Train again this often, such as 6h."
)
@option(
    "--complete-until",
    type=options.time_or_age,
    metavar="TIME|AGE",
    help="The inputs hold everything up to this time, so older API writes give way to them. An "
    "age, such as 2h, counts back from when the oldest input was changed, or the database read.",
)
@option("--retune", is_flag=True, help="Tune again, even if the data has changed little.")
@option("--keep", type=click.IntRange(1), help="Afterwards, prune to this many versions.")
def train(every: float | None, **given: Any) -> None:
    """Fit, check and publish a new model version, from the inputs and the live state.

    Exit status 3 means that the version was kept, but looks too wrong to activate.
    """
    from socialjgcf.schedule import repeat

    options.require_train_extra(*options.FOR_READING, *options.FOR_FITTING)
    if every:
        repeat(_train, given, every)
    _train(given)


def _train(given: dict[str, Any]) -> None:
    from training.settings import read_settings

    settings = read_settings(given["config"])
    from training.job import Job, train
    from training.learning import Completeness

    complete = given["complete_until"]
    job = Job(
        sources=options.sources(given),
        models=given["models"],
        complete=Completeness(*complete) if complete else None,
        retune=given["retune"],
        keep=given["keep"],
        state=given["state"],
        settings=settings,
        seed=given["seed"],
        device=given["device"],
    )
    if outcome := train(job):
        click.echo(outcome.summary)
        if not outcome.activated:
            sys.exit(HELD_BACK)


@cli.command()
@option("--test", type=PATH, required=True, metavar="F", help="Held-out interactions.")
@options.models
@options.as_json
@options.reading
@option(
    "--replay",
    is_flag=True,
    help="Go through the test in time order, telling each row after its list.",
)
def evaluate(test: Path, replay: bool, models: str, as_json: bool, **given: Any) -> None:
    """Score the active model on held-out likes, for all users and for cold ones."""
    options.require_train_extra(*options.FOR_READING)
    from training.evaluation.evaluate import evaluate, evaluate_replay

    scores = (evaluate_replay if replay else evaluate)(test, options.read_options(given), models)
    click.echo(json.dumps(scores, indent=None if as_json else 2))


@cli.command(
    epilog="Set SOCIALJGCF_API_KEY to require `Authorization: Bearer <key>`, "
    "and SOCIALJGCF_READ_KEY for a second key that only gets lists and metrics."
)
@options.models
@options.state
@option("--host", default="127.0.0.1", help="Any but a loopback address needs an API key.")
@options.port
@option("--root-path", default="", metavar="/PREFIX", help="The path that a proxy strips off.")
@option("--workers", type=click.IntRange(1), default=1, help="Processes; they share the model.")
@option("--allow-keyless", is_flag=True, help="Listen beyond loopback without an API key.")
@option(
    "--allowed-host",
    "allowed_hosts",
    multiple=True,
    help="A dotted name to answer to without a key.",
)
@option(
    "--allow-data-loss",
    is_flag=True,
    help="Use a Redis that cannot show that it keeps its data. A restart may then "
    "lose writes and erasures.",
)
@option(
    "--request-timeout",
    type=click.FloatRange(0.1),
    default=30,
    help="Seconds for a request to arrive whole.",
)
@option("--wait-for-model", is_flag=True, help="Start without a model, and be unready until then.")
@option("--access-log/--no-access-log", default=True, help="Log one JSON line for each request.")
def serve(**given: Any) -> None:
    """Serve the HTTP API and the explorer page, following the active version."""
    # Read when numpy and FAISS load. Requests are small, so pools would only fight the workers.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # scratch space is large and barely used
    from app.config import Config
    from app.server import serve

    # Never options, since other users of the machine can read a command line.
    keys = {
        name: os.environ.get(f"SOCIALJGCF_{name.upper()}", "").strip() or None
        for name in ("api_key", "read_key")
    }
    serve(Config.model_validate(keys | given))


@cli.command()
@option("--out", type=PATH, required=True, metavar="F", help="A .parquet or .csv file.")
@option("--k", type=click.IntRange(1, MAX_K), default=20, help="Items in each list.")
@option("--vectors", is_flag=True, help="Write the user and item vectors instead.")
@options.models
@options.state
def export(out: Path, k: int, vectors: bool, models: str, state: str | None) -> None:
    """Write every user's list, or the vectors, as Parquet or CSV."""
    options.require_train_extra(*options.FOR_READING)
    from training.publish.export import export

    click.echo(export(out, k, vectors, models, state))


@cli.command()
@options.input_files()
@options.as_json
def check(as_json: bool, **given: Any) -> None:
    """Say how the files are read, and whether the friend graph carries any signal."""
    options.require_train_extra(*options.FOR_READING)
    from training.data.check import check, describe_sources

    found = check(options.sources(given))
    text = f"{describe_sources(found['files'])}\n{found['verdict']}"
    click.echo(json.dumps(found) if as_json else text)


@cli.command()
@options.input_files(friends_required=True)
@option(
    "--test",
    type=PATH,
    metavar="F",
    help="Held-out interactions. By default, the latest or a random fifth.",
)
@option(
    "--out", type=PATH, required=True, metavar="DIR", help="Where report.html and report.json go."
)
@options.fitting
def compare(
    test: Path | None, out: Path, config: Path | None, seed: int, device: str, **given: Any
) -> None:
    """Compare with popularity, friend count and ALS on your own files, and write a report."""
    options.require_train_extra(
        *options.FOR_READING, *options.FOR_FITTING, "implicit", "jinja2", "matplotlib"
    )
    from training.evaluation.compare import compare
    from training.settings import read_settings

    click.echo(compare(options.sources(given), test, out, read_settings(config), seed, device))


def main() -> None:
    atexit.register(gc.freeze)  # or the exit would spend a second collecting what torch imported
    with one_line_errors():
        sys.exit(cli.main(prog_name="socialjgcf", standalone_mode=False))
