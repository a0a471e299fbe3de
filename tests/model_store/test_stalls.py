"""A named pipe stands in for a file on a hung mount: reading it never returns."""

import os

import psutil

from tests.helpers import active, like, listed, ok, problem
from tests.processes import Server, wait_until


def stall(path):
    os.mkfifo(pipe := path.with_name("pipe"))
    pipe.replace(path)


def assert_stops(server):
    server.process.terminate()
    assert server.process.wait(20) == 0


def test_a_stalled_folder_holds_up_no_request_no_start_and_no_stop(models, tmp_path):
    version, state = active(models), ("--state", tmp_path / "state.db")
    with Server(models, *state) as running:
        stall(models / "active.txt")
        with Server(models, *state, "--wait-for-model", ready="/healthz") as starting:
            assert f"still waiting for {models}" in problem(starting.http.get("/readyz"), 503)
            assert_stops(starting)
        stall(models / "state.json")
        like(running.http, "new", "jazz-kit")
        assert len(listed(running.http, "new")) == 20 and running.is_ready()
        assert str(models) in wait_until(lambda: ok(running.http.get("/model"))["refused"])
        assert ok(running.http.get("/model"))["version"] == version
        mapped = psutil.Process(running.process.pid).memory_maps()
        assert not any("obstore" in part.path for part in mapped)  # only a bucket loads it
        assert_stops(running)
