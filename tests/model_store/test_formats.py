"""What a release stored must open in every later one. Never regenerate tests/formats."""

import json
import shutil

import pytest

from tests.helpers import ROOT, ok
from tests.processes import Server


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/formats").iterdir()), ids=lambda p: p.name)
def test_a_stored_model_and_state_give_the_same_replies(stored, state, request, tmp_path):
    models = shutil.copytree(stored / "models", tmp_path / "models")
    if state.startswith("redis"):
        for command in json.loads((stored / "redis.json").read_text()):
            request.getfixturevalue("redis_server").call(*command)
    else:
        shutil.copy(stored / "state.db", state)

    def recorded_part(reply, expected):
        """Later releases may add fields."""
        if isinstance(expected, dict):
            return {name: recorded_part(reply[name], part) for name, part in expected.items()}
        if isinstance(expected, list):
            return [recorded_part(*pair) for pair in zip(reply, expected, strict=True)]
        return pytest.approx(reply, abs=1e-3) if isinstance(expected, float) else reply

    with Server(models, "--state", state) as server:
        for path, expected in json.loads((stored / "replies.json").read_text()).items():
            reply = ok(server.http.get(path), expected.get("status", 200))
            assert recorded_part(reply, expected) == expected
