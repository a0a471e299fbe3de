"""What a release stored must open in every later one. Never regenerate tests/formats."""

import json
import shutil

import pytest

from tests.helpers import ROOT, ok
from tests.processes import Server, run

FORMATS = ROOT / "tests/formats"


def recorded_part(reply, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        return {name: recorded_part(reply[name], part) for name, part in expected.items()}
    if isinstance(expected, list):
        return [recorded_part(*pair) for pair in zip(reply, expected, strict=True)]
    return pytest.approx(reply, abs=1e-3) if isinstance(expected, float) else reply


def assert_recorded_replies(stored, models, state):
    with Server(models, "--state", state) as server:
        for path, expected in json.loads((stored / "replies.json").read_text()).items():
            reply = ok(server.http.get(path), expected.get("status", 200))
            assert recorded_part(reply, expected) == expected


@pytest.mark.parametrize("stored", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_stored_model_and_state_give_the_same_replies(stored, state, request, tmp_path):
    models = shutil.copytree(stored / "models", tmp_path / "models")
    if state.startswith("redis"):
        for command in json.loads((stored / "redis.json").read_text()):
            request.getfixturevalue("redis_server").call(*command)
    else:
        shutil.copy(stored / "state.db", state)
    assert_recorded_replies(stored, models, state)


@pytest.mark.parametrize(
    "backup", sorted(FORMATS.glob("*/state.parquet")), ids=lambda p: p.parent.name
)
def test_a_stored_backup_gives_the_same_replies(backup, state, tmp_path):
    models = shutil.copytree(backup.parent / "models", tmp_path / "models")
    run("state", "import", backup, "--state", state, "--models", models)
    assert_recorded_replies(backup.parent, models, state)
