"""A state that is lost, mistaken, restored or moved never passes in silence."""

import shutil
import signal
from pathlib import Path

import psutil
import pytest
import redis

from tests.helpers import QUICK, held, like, listed, ok, problem, train
from tests.processes import RedisServer, Server, free_port, run, wait_until


@pytest.fixture
def wipe(state, request):
    if state.startswith("redis"):
        return lambda: request.getfixturevalue("redis_server").call("FLUSHALL")
    return Path(state).unlink


def write_some(http):
    ok(http.post("/users", json={"id": "new", "follows": ["jazz-1"], "items": ["jazz-kit"]}), 201)
    ok(http.delete("/users/film-1"), 204)


def assert_has_those_writes(http):
    wait_until(lambda: http.get("/readyz").is_success)
    assert ok(http.get("/users/new")) == held("new", follows=["jazz-1"], items=["jazz-kit"])
    problem(http.get("/users/film-1"), 404)


def test_commands_refuse_any_state_but_the_services(demo, models, redis_server, tmp_path):
    with Server(models, "--state", f"{redis_server.url}/1") as server:
        write_some(server.http)
    for wrong in ([], ["--state", f"{redis_server.url}/2"]):
        error = run(
            "export", "--out", tmp_path / "x.csv", "--models", models, *wrong, status=2
        ).stderr
        assert (
            f"--state redis://127.0.0.1:{redis_server.port}/1" in error and "hunter2" not in error
        )
    assert "Pass --state" in train(demo, models, config=QUICK, status=2).stderr


def test_a_lost_state_is_a_503_until_it_is_restored_or_accepted(models, state, wipe, tmp_path):
    where, backup = ["--models", models, "--state", state], tmp_path / "backup.parquet"
    with Server(models, "--state", state) as server:
        http = server.http
        write_some(http)
        run("state", "export", "--out", backup, *where)
        assert "holds a state already" in run("state", "import", backup, *where, status=2).stderr
        wipe()
        problem(http.post("/interactions", json=[{"user": "a", "item": "b"}]), 503)
        for path in ("/readyz", "/users/film-1/recommendations"):
            problem(http.get(path), 503)
        assert "state accept" in server.log
        run("state", "import", backup, *where)
        assert_has_those_writes(http)
        wipe()
    with Server(models, "--state", state, ready="/healthz") as server:
        problem(server.http.get("/readyz"), 503)
        run("state", "accept", *where)
        wait_until(lambda: server.http.get("/readyz").is_success)
        like(server.http, "a", "b")
        problem(server.http.get("/users/new"), 404)
    run("export", "--out", tmp_path / "lists.csv", *where)


def test_training_refuses_a_backup_that_lacks_an_erasure(demo, models, tmp_path):
    backup, restored = tmp_path / "backup.parquet", ["--state", tmp_path / "restored.db"]
    with Server(models) as server:
        ok(server.http.delete("/users/film-2"), 204)
        run("state", "export", "--out", backup, "--models", models)
        write_some(server.http)
    train(demo, models, config=QUICK)
    run("state", "import", backup, "--models", models, *restored)
    with Server(models, *restored) as server:
        ok(server.http.delete("/users/film-3"), 204)
    assert "lacks 1 of the erasures" in train(demo, models, *restored, status=2).stderr


def test_the_move_from_sqlite_to_redis(models, redis_server, tmp_path):
    with Server(models) as server:
        write_some(server.http)
        before = listed(server.http, "new")
    run("state", "export", "--out", tmp_path / "all.parquet", "--models", models)
    run(
        "state",
        "import",
        tmp_path / "all.parquet",
        "--state",
        redis_server.url,
        cwd=tmp_path.parent,
    )
    with Server(models, "--state", redis_server.url) as server:
        assert_has_those_writes(server.http)
        assert listed(server.http, "new") == before
    assert (
        "Pass --state redis" in run("export", "--out", "x.csv", "--models", models, status=2).stderr
    )


def test_after_a_restore_no_erasure_is_skipped_or_forgotten(models, redis_server, tmp_path):
    files, backup = tmp_path / "appendonlydir", tmp_path / "backup"
    with Server(models, "--state", redis_server.url) as old:
        like(old.http, "new", "jazz-kit")
        shutil.copytree(files, backup)
        ok(old.http.delete("/users/film-1"), 204)
        ok(old.http.post("/users", json={"id": "film-1"}), 201)
        ok(old.http.delete("/items/jazz-kit"), 204)
        assert ok(old.http.get("/items/jazz-kit"))["hidden"]
        old.signal(signal.SIGSTOP)
        redis_server.kill()
        shutil.copytree(backup, files, dirs_exist_ok=True)
        redis_server.start()
        with Server(models, "--state", redis_server.url) as fresh:
            for user in ("film-2", "film-3", "film-4"):
                ok(fresh.http.delete(f"/users/{user}"), 204)
            old.signal(signal.SIGCONT)
            wait_until(old.is_ready)
            problem(old.http.get("/users/film-2"), 404)
            wait_until(lambda: fresh.http.get("/users/film-1").status_code == 404)
            wait_until(lambda: not ok(old.http.get("/items/jazz-kit"))["hidden"])
            assert "gone back" in old.log


def test_a_worker_remembers_no_sighting_that_a_restore_has_lost(models, redis_server, tmp_path):
    files, backup = tmp_path / "appendonlydir", tmp_path / "backup"
    with Server(models, "--state", redis_server.url) as server:
        like(server.http, "new", "jazz-kit")
        first = listed(server.http, "new")[0]
        shutil.copytree(files, backup)
        like(server.http, "new", first, kind="seen")
        assert first not in listed(server.http, "new")
        redis_server.kill()
        shutil.copytree(backup, files, dirs_exist_ok=True)
        redis_server.start()
        wait_until(server.is_ready)
        wait_until(lambda: first in listed(server.http, "new"), 10)


def test_writes_and_readiness_follow_a_failover(needs, models, tmp_path):
    needs("redis-server")
    (tmp_path / "a").mkdir()
    (tmp_path / "b").mkdir()
    with (
        RedisServer(tmp_path / "a", "--repl-diskless-sync-delay", 0) as first,
        RedisServer(tmp_path / "b", "--replicaof", "127.0.0.1", first.port) as second,
        Server(models, "--state", first.url) as server,
    ):
        write_some(server.http)
        wait_until(
            lambda: second.call("GET", "socialjgcf:head") == first.call("GET", "socialjgcf:head")
        )
        second.call("REPLICAOF", "NO", "ONE")
        first.call("REPLICAOF", "127.0.0.1", second.port)
        problem(server.http.get("/readyz"), 503)
        # The address moves to the new primary, and the old one keeps its open connections.
        with redis.Redis.from_url(second.url) as client:
            first.call("CONFIG", "SET", "port", free_port())
            client.config_set("port", first.port)
        assert_has_those_writes(server.http)


def test_a_worker_that_restarts_in_an_outage_waits(models, redis_server):
    with Server(models, "--state", redis_server.url, "--workers", 2) as server:
        wait_until(lambda: server.log.count("serving model") == 2)
        redis_server.kill()
        workers = psutil.Process(server.process.pid).children()
        max(workers, key=lambda worker: worker.memory_info().rss).kill()
        wait_until(lambda: server.log.count("Application startup complete") == 3)
        redis_server.start()
        wait_until(lambda: server.log.count("serving model") == 3)
        assert server.process.poll() is None
