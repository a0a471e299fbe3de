import shutil
from pathlib import Path
from urllib.parse import quote

import numpy as np

from model_store.storage import read_checksums, read_manifest, seal
from model_store.versions import ModelFolder, new_version_name
from tests.processes import run, wait_until

ROOT = Path(__file__).parent.parent
QUICK = "tune = false\nsteps = 0\nblend = false\nembedding_size = 16\n"
ODD_IDS = [
    "007",
    "7",
    "NA",
    "null",
    "1e5",
    str(2**63 + 1),
    "a/b",
    "50%",
    "a b",
    "José",
    "🎷",
    "%2F",
]


def train_arguments(sources, models, config=None):
    arguments = ["train", "--models", models]
    for name in ("interactions", "friends", "items"):
        if path := getattr(sources, name):
            arguments += [f"--{name}", path]
    if config:
        models.mkdir(exist_ok=True)
        (models / "settings.toml").write_text(config)
        arguments += ["--config", models / "settings.toml"]
    return arguments


def train(sources, models, *arguments, config=None, **options):
    return run(*train_arguments(sources, models, config), *arguments, **options)


def active(models):
    return ModelFolder(models).active()


def checksums(models):
    return read_checksums(models / active(models))


def add_version(models, score_factor=1.0):
    """A valid, inactive copy of the active version, whose stored scores are scaled."""
    name, old = new_version_name(), models / active(models)
    ignore = shutil.ignore_patterns("manifest*")
    new = shutil.copytree(old, models / name, ignore=ignore, copy_function=shutil.copyfile)
    np.save(new / "index.top_scores.npy", np.load(old / "index.top_scores.npy") * score_factor)
    seal(new, read_manifest(old).model_copy(update={"version": name}))
    return name


def rewrite(path, change):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(change(content))


def wait_for_version(http, version, seconds=20):
    wait_until(lambda: http.get("/model").json()["version"] == version, seconds, pause=0.05)


def path_of(*parts):
    return "".join(f"/{quote(part, safe='')}" for part in parts)


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json() if reply.content else None


def recommendations(http, user, **query):
    return ok(http.get(path_of("users", user, "recommendations"), params=query))


def ids(reply):
    return [item["id"] for item in reply["items"]]


def listed(http, user, **query):
    return ids(recommendations(http, user, **query))


def held(user, **lists):
    """What `GET /users/{id}` gives for someone with only these."""
    names = "friends", "follows", "blocks", "items", "views", "seen", "dislikes"
    return {"id": user} | {name: sorted(lists.get(name, ())) for name in names}


def like(http, user, *items, **fields):
    rows = [{"user": user, "item": item, **fields} for item in items]
    return ok(http.post("/interactions", json=rows))


def problem(reply, status):
    assert reply.headers["content-type"] == "application/problem+json"
    content = ok(reply, status)
    assert content["status"] == status
    return content["detail"]
