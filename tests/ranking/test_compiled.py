"""Kernels in a read-only install, for a user with no home folder."""

import json
import os
import subprocess
import sys

import pytest
from llvmlite.binding import get_host_cpu_features

from tests.helpers import ROOT
from tests.processes import environment

PROGRAM = """
import json
from ranking.compiled import kernel

@kernel
def double(number):
    return 2 * number

assert double(21) == 42
_, cpu, _ = double.targetctx.codegen().magic_tuple()
print(json.dumps({"compiled": bool(double.stats.cache_misses), "cpu": cpu}))
"""


@pytest.fixture
def launch(needs, tmp_path):
    install, scratch = tmp_path / "install", tmp_path / "scratch"
    install.mkdir(), scratch.mkdir()
    (install / "program.py").write_text(PROGRAM)
    install.chmod(0o555)
    # Root ignores a file's mode, until it gives that power up.
    plain = [] if os.geteuid() else [needs("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    unset = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": f"{install}/home", "HOME": f"{install}/home"}

    def launch(**variables):
        env = environment(PYTHONPATH=str(ROOT), TMPDIR=str(scratch), **unset | variables)
        output = subprocess.check_output([*plain, sys.executable, install / "program.py"], env=env)
        assert not any(scratch.iterdir()) and len([*install.iterdir()]) == 1
        return json.loads(output)

    return launch


def test_kernels_run_with_nowhere_to_keep_them(launch):
    assert launch()["compiled"]


def test_a_read_only_cache_is_used_as_in_the_image(launch, tmp_path):
    cache = tmp_path / "kernels"
    image = {"NUMBA_CACHE_DIR": str(cache), "PORTABLE_KERNELS": "1"}
    built = launch(**image)
    assert built["compiled"]
    assert (built["cpu"] == "x86-64-v3") == get_host_cpu_features().get("avx2", False)
    subprocess.run(["chmod", "-R", "a-w", cache], check=True)
    assert not launch(**image)["compiled"]
