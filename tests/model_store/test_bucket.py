"""What only a bucket has: local copies, a lock that runs out, credentials, and outages."""

import json
import os
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import httpx
import psutil
import pytest

from common.errors import BucketError, InputError
from model_store.folders import bucket as bucket_module
from model_store.folders import folder_at
from model_store.folders.folder import POINTER_LOCK
from model_store.versions import ModelFolder
from tests.helpers import (
    QUICK,
    like,
    ok,
    problem,
    recommendations,
    rewrite,
    train,
    wait_for_version,
)
from tests.model_store.helpers import local_copies, publish, raw_store, stage, stored_folders
from tests.processes import Server, run, wait_until


def test_a_machine_keeps_one_private_copy_and_mends_it(bucket, tmp_path):
    first, second, folder = publish(bucket), publish(bucket), ModelFolder(bucket)
    folder.load()
    assert local_copies() == []
    folder.load(second, shared=True)
    folder.load(first, shared=True)
    (copy,) = local_copies()
    assert copy.name == first and copy.parents[1].stat().st_mode & 0o777 == 0o700
    rewrite(copy / "model.seen.rows.npy", lambda data: data[:-1])
    folder.load(first, shared=True)
    raw_store(bucket).delete(f"{first}/model.seen.rows.npy")
    assert folder.load(first, shared=True).manifest.version == first  # so it was not fetched again
    folder.prune(1)
    assert local_copies() == []
    shutil.rmtree(copy.parents[1])
    copy.parents[1].symlink_to(tmp_path)
    with pytest.raises(InputError, match="TMPDIR"):
        folder.load()


def test_a_file_of_several_parts_arrives_whole(bucket):
    folder = ModelFolder(bucket)
    with folder.staging() as staging:
        (staging / "large.npy").write_bytes(os.urandom(2**20) * 65)
        folder.publish(staging, stage(staging))
    folder.load(shared=True)
    assert (local_copies()[0] / "large.npy").stat().st_size == 65 * 2**20


def test_a_stalled_holder_loses_the_lock_and_can_undo_nothing(bucket, monkeypatch):
    monkeypatch.setattr(bucket_module, "LEASE_SECONDS", 0.3)
    first, stalled = publish(bucket), folder_at(bucket)
    with stalled.lock():
        history = stalled.read("active.txt")
        second = publish(bucket)
        for late in (lambda: stalled.write("active.txt", history), lambda: stalled.remove(second)):
            with pytest.raises(BucketError, match="another command"):
                late()
    assert (stalled.versions(), ModelFolder(bucket).active()) == ([first, second], second)


def test_a_write_under_the_lock_renews_it_and_may_wait_longer_than_a_read(bucket, s3_server):
    files, other = folder_at(bucket), folder_at(bucket)
    with files.lock():
        token, _ = other.read(POINTER_LOCK), files.read("tally")
        s3_server.signal(signal.SIGSTOP)
        threading.Timer(5.5, s3_server.signal, [signal.SIGCONT]).start()
        files.write("tally", b"1")
        assert other.read(POINTER_LOCK) not in (token, b"")
    assert (other.read("tally"), other.read(POINTER_LOCK)) == (b"1", b"")


def test_an_upload_that_pruning_took_for_abandoned_is_never_committed(bucket, monkeypatch):
    monkeypatch.setattr(bucket_module, "_ABANDONED_AFTER", timedelta(0))
    files = folder_at(bucket)
    with files.staging() as staging, files.sending(staging, version := stage(staging).version):
        ModelFolder(bucket).prune(1)
        assert stored_folders(bucket) == []
        with files.lock(), pytest.raises(BucketError, match="were deleted"):
            files.commit(staging, version)


def test_mistakes_are_one_line_that_names_the_cause_and_no_secret(bucket, s3_server):
    publish(bucket)
    secret = s3_server.SECRET
    with_password = s3_server.url.replace("//", f"//writer:{secret}@")
    for models, variables, cause in [
        ("s3://no-such-bucket/a", {}, "NoSuchBucket"),
        (f"{bucket}-typo", {}, "there is no models folder"),
        (f"s3://writer:{secret}@models/a", {}, "AWS_* variables"),
        ("gs://models/a", {}, "s3://BUCKET/PREFIX"),
        (bucket, {"AWS_SECRET_ACCESS_KEY": f"{secret}!"}, "SignatureDoesNotMatch"),
        (bucket, {"AWS_ACCESS_KEY_ID": "reader"}, "AccessDenied"),
        (bucket, {"AWS_SESSION_TOKEN": f"{secret}\n"}, "AWS_SESSION_TOKEN must be"),
        (bucket, {"AWS_ENDPOINT_URL": with_password}, "AWS_ENDPOINT_URL must be"),
    ]:
        error = run("models", "prune", "--models", models, env=variables, status=2).stderr
        assert cause in error and secret not in error and error.count("\n") == 1
    assert "pass --state" in run("serve", "--models", bucket, status=2).stderr


def test_a_server_that_starts_in_an_outage_waits(bucket, s3_server, tmp_path):
    version = publish(bucket)
    s3_server.kill()
    assert "connection was refused" in run("models", "list", "--models", bucket, status=1).stderr
    options = "--state", tmp_path / "state.db", "--wait-for-model"
    with Server(bucket, *options, ready="/healthz") as server:
        assert "connection was refused" in problem(server.http.get("/readyz"), 503)
        s3_server.start()
        wait_until(lambda: server.http.get("/readyz").is_success)
        assert ok(server.http.get("/model"))["version"] == version
        s3_server.signal(signal.SIGSTOP)
        like(server.http, "new", "jazz-kit")  # the first write, which leaves the marker
        assert "did not answer" not in server.log  # so it did not wait for a timeout
        s3_server.signal(signal.SIGCONT)
        wait_until(lambda: folder_at(bucket).read("state.json"))
    where, backup = ("--models", bucket, "--state"), tmp_path / "backup.parquet"
    run("state", "export", "--out", backup, *where, tmp_path / "state.db")
    run("state", "import", backup, *where, tmp_path / "restored.db")
    run("state", "accept", *where, tmp_path / "other.db")
    assert b"other.db" in folder_at(bucket).read("state.json")


def keep_busy(server, user, stop):
    """Returns the versions that answered, in order. Any failed request raises."""
    versions = []
    with httpx.Client(base_url=server.url, trust_env=False, timeout=30) as http:
        while not stop.wait(0.02):
            like(http, user, "jazz-kit")
            reply = recommendations(http, user)
            assert len(reply["items"]) == 20 and http.get("/readyz").is_success
            if versions[-1:] != [reply["model_version"]]:
                versions.append(reply["model_version"])
    return versions


def mapped_inodes(server, name):
    """That of this file in each worker that maps it."""
    workers = psutil.Process(server.process.pid).children()
    maps = "".join(Path(f"/proc/{worker.pid}/maps").read_text() for worker in workers)
    return [int(inode) for inode in re.findall(rf"(\d+) +\S+/{name}", maps)]


def test_a_trainer_and_two_servers_share_only_a_bucket_and_a_redis(
    bucket, s3_server, redis_server, demo, tmp_path
):
    where, folder = ("--models", bucket), ModelFolder(bucket)
    state, machines = ("--state", redis_server.url), [tmp_path / "one", tmp_path / "two"]
    (tmp_path / "quick.toml").write_text(QUICK)

    def trained():
        train(demo, bucket, *state, "--config", tmp_path / "quick.toml", "--keep", 2)
        return folder.active()

    def all_serve(version):
        for server, machine in zip(servers, machines, strict=True):
            wait_for_version(server.http, version)
            assert [copy.name for copy in local_copies(machine)] == [version]

    first, servers, stop = trained(), [], threading.Event()
    with ExitStack() as stack:
        for machine, key, workers in zip(machines, ("writer", "reader"), (1, 2), strict=True):
            machine.mkdir()
            variables = {"TMPDIR": str(machine), "AWS_ACCESS_KEY_ID": key}
            server = Server(
                bucket, *state, "--workers", workers, "--no-access-log", env=variables, cwd=machine
            )
            servers.append(stack.enter_context(server))
        wait_until(lambda: servers[1].log.count("serving model") == 2)
        pool = stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(stop.set)
        clients = [pool.submit(keep_busy, s, f"new-{n}", stop) for n, s in enumerate(servers)]
        ok(servers[1].http.delete("/users/film-1"), 204)

        all_serve(second := trained())
        assert folder.load().model.users.row("film-1") is None
        wait_until(lambda: servers[1].log.count("serving model") == 4)
        file = local_copies(machines[1])[0] / "model.tables.item_vectors.npy"
        assert mapped_inodes(servers[1], f"{second}/{file.name}") == [file.stat().st_ino] * 2

        run("models", "rollback", *where)
        all_serve(first)
        assert second in run("models", "prune", "--keep", 1, *where).stdout
        listed = json.loads(run("models", "list", "--json", *where).stdout)
        assert [row["version"] for row in listed] == [first] == stored_folders(bucket)

        s3_server.kill()
        for server in servers:
            wait_until(lambda server=server: f"cannot read {bucket}" in server.log)
        s3_server.start()
        assert json.loads(run("evaluate", "--test", demo.interactions, *where).stdout)["all"]
        export = "export", "--out", tmp_path / "lists.csv", *where
        assert "Pass --state redis" in run(*export, status=2).stderr
        assert "the live state in redis" in run(*export, *state).stdout
        assert folder.files.read("erasures.npy")
        wait_until(lambda: not ok(servers[0].http.get("/model"))["refused"])

        s3_server.signal(signal.SIGSTOP)
        assert bucket in wait_until(lambda: ok(servers[0].http.get("/model"))["refused"], pause=0.2)
        stop.set()
        assert [client.result() for client in clients] == [[first, second, first]] * 2
        for server in servers:
            server.process.terminate()
        for server in servers:
            assert server.process.wait(20) == 0
            assert s3_server.SECRET not in server.log and "Traceback" not in server.log
    assert local_copies() == []  # the commands left none
