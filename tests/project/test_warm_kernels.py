"""The image's build step that compiles the kernels."""

import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT
from tests.processes import environment


@pytest.mark.slow
def test_running_the_demo_compiles_every_kernel(tmp_path):
    variables = environment(NUMBA_CACHE_DIR=str(tmp_path), PORTABLE_KERNELS="1")
    subprocess.run([sys.executable, ROOT / "deploy/warm_kernels.py"], env=variables, check=True)
    declared = {
        f"{file.stem}.{name}"
        for package in ("ranking", "training")
        for file in (ROOT / package).rglob("*.py")
        for name in re.findall(r"@(?:kernel|leaf)\ndef (\w+)", file.read_text())
    }
    cached = {re.sub(r"(_[0-9a-f]{8})?-.*", "", file.name) for file in tmp_path.rglob("*.nbi")}
    assert declared == cached != set()
