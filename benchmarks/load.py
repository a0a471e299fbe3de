"""Loads a local server with wrk."""

import json
import signal
import subprocess
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple


class Load(NamedTuple):
    per_second: float
    p50_ms: float
    p99_ms: float


def get(path):
    return f"GET\t{path}\t"


def post(path, body, method="POST"):
    return f"{method}\t{path}\t{json.dumps(body)}"


def wrk(server, requests, seconds=2, connections=16, during=None):
    """Any failed request is an error. With `during`, the load ends when that function returns."""
    with NamedTemporaryFile("w") as file:
        print(*requests, sep="\n", file=file, flush=True)
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s"]
        command += [Path(__file__).with_name("requests.lua"), server.url, "--", file.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
            if during:
                during()
                load.send_signal(signal.SIGINT)
            output = load.communicate()[0]
    *figures, errors = map(float, output.rpartition("RESULT")[2].split())
    assert not errors, output
    return Load(*figures)
