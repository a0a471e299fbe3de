"""`socialjgcf demo`: the real `train` and `serve` commands, on sample data."""

import json
import os
import subprocess
import sys
from pathlib import Path

import click

from app.server import check_port
from training.data.demo import lastfm
from training.data.demo.community import write_demo

_HOST = "127.0.0.1"
_FRIENDS = {"generated": ["jazz-1", "jazz-2", "chess-1"], "lastfm": ["2", "275", "428"]}


def run_demo(
    dataset: str, port: int, folder: Path, lastfm_url: str | None, data_only: bool
) -> None:
    if not data_only:
        check_port(_HOST, port)
    if dataset == "lastfm":
        folder /= "lastfm"
        click.echo(lastfm.TERMS, err=True)
        sources = lastfm.download_lastfm(folder, lastfm_url or lastfm.URL)
    else:
        sources = write_demo(folder)
    click.echo(f"The data is in {folder.resolve()}", err=True)
    if data_only:
        return
    # Settings meant for a real service, above all its state, must not reach the demo.
    environment = {
        name: text for name, text in os.environ.items() if not name.startswith("SOCIALJGCF_")
    }
    command, models = [sys.executable, "-P", "-m", "socialjgcf"], f"--models={folder / 'models'}"
    files = [f"--{name}={getattr(sources, name)}" for name in ("interactions", "friends", "items")]
    if status := subprocess.call([*command, "train", *files, models], env=environment):
        sys.exit(status)
    click.echo(_calls_to_try(f"http://{_HOST}:{port}", _FRIENDS[dataset]))
    serve = [*command, "serve", models, f"--port={port}", "--no-access-log"]
    os.execve(sys.executable, serve, environment)


def _calls_to_try(address: str, friends: list[str]) -> str:
    sign_up = json.dumps({"id": "new", "friends": friends})
    like = json.dumps([{"user": friends[0], "item": "just-out"}])
    return f"""
Open {address}/ in a browser, or try these in another terminal. Ctrl-C stops the demo.

  curl '{address}/users/{friends[0]}/recommendations?k=5'
  curl {address}/users -H 'Content-Type: application/json' -d '{sign_up}'
  curl {address}/interactions -d '{like}'
  curl '{address}/users/new/recommendations?k=10&explain=true'
  curl '{address}/trending?k=5'
"""
