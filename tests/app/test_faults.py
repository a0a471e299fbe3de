"""Real processes, killed, hung and starved."""

import resource
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from random import Random

import httpx
import pytest

from model_store.versions import ModelFolder
from tests.helpers import (
    QUICK,
    active,
    add_version,
    held,
    like,
    listed,
    ok,
    problem,
    rewrite,
    train,
    train_arguments,
)
from tests.processes import COMMAND, Process, Server, run, wait_until

ROUNDS = [2, pytest.param(50, marks=pytest.mark.slow)]
ITEMS = sorted(f"item-{n}" for n in range(30))


def kill_under_writes(server, victim, rounds):
    """Each batch gives two new users the same 30 items. It must land whole or not at all."""
    random, numbers = Random(0), count()

    def write(acknowledged):
        with (
            httpx.Client(base_url=server.url, trust_env=False) as http,
            suppress(httpx.TransportError),
        ):
            for number in numbers:
                acknowledged[number] = False
                rows = [{"user": f"{side}{number}", "item": i} for i in ITEMS for side in "ab"]
                if not http.post("/interactions", json=rows).is_success:
                    return
                acknowledged[number] = True

    for round_ in range(rounds):
        acknowledged = {}
        with ThreadPoolExecutor(6) as pool:
            writers = [pool.submit(write, acknowledged) for _ in range(6)]
            wait_until(lambda batches=acknowledged: len(batches) > 20)
            ok(server.http.post("/users", json={"id": f"last{round_}"}), 201)
            time.sleep(random.random() / 20)
            victim.kill()
        [writer.result() for writer in writers]
        victim.start()
        wait_until(server.is_ready)
        ok(server.http.get(f"/users/last{round_}"))
        for number, promised in acknowledged.items():
            stored = [
                server.http.get(f"/users/{side}{number}").json().get("items") for side in "ab"
            ]
            assert stored == [ITEMS, ITEMS] or (stored == [None, None] and not promised)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_killing_the_server_loses_no_acknowledged_write(models, state, rounds):
    with Server(models, "--state", state) as server:
        kill_under_writes(server, server, rounds)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_killing_redis_loses_no_acknowledged_write(models, redis_server, rounds):
    with Server(models, "--state", redis_server.url) as server:
        kill_under_writes(server, redis_server, rounds)


def test_a_hung_redis_is_a_503_and_then_recovers(models, redis_server):
    with Server(models, "--state", redis_server.url) as server, ThreadPoolExecutor(4) as pool:
        redis_server.signal(signal.SIGSTOP)
        paths = ["/users/jazz-1/recommendations", "/readyz"] * 2
        for reply in pool.map(server.http.get, paths):
            problem(reply, 503)
        problem(server.http.post("/interactions", json=[{"user": "a", "item": "b"}]), 503)
        assert "no reply within 1.5 s" in server.log
        assert "socialjgcf_state_errors_total 5.0" in server.http.get("/metrics").text
        ok(server.http.get("/healthz"))
        redis_server.signal(signal.SIGCONT)
        assert len(listed(server.http, "jazz-1")) == 20


def test_a_lost_redis_reply_and_a_retry_write_once(models, redis_server):
    lose = threading.Event()

    def pipe(source, target, from_redis):
        with suppress(OSError):
            while (data := source.recv(65536)) and not (
                from_redis and lose.is_set() and b"created" in data
            ):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()

    def relay(listener):
        with suppress(OSError):
            while client := listener.accept()[0]:
                upstream = socket.create_connection(("127.0.0.1", redis_server.port))
                for ends in ((client, upstream, False), (upstream, client, True)):
                    threading.Thread(target=pipe, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        url = redis_server.url.replace(str(redis_server.port), str(listener.getsockname()[1]))
        with Server(models, "--state", url) as server:
            body = {"id": "new", "friends": ["jazz-1"], "items": ["jazz-kit"]}
            lose.set()
            problem(server.http.post("/users", json=body), 503)
            lose.clear()
            ok(server.http.post("/users", json=body), 200)
            assert ok(server.http.get("/users/new")) == held(
                "new", friends=["jazz-1"], items=["jazz-kit"]
            )
            assert ok(server.http.get("/users/jazz-1"))["friends"].count("new") == 1


def assert_untouched(models, version):
    assert ModelFolder(models).load().manifest.version == version


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name
)
@pytest.mark.parametrize(
    "stage",
    [
        "Indexing",
        *(
            pytest.param(s, marks=pytest.mark.slow)
            for s in ("Reading", "Tuning", "Finding", "Weighing", "Fitting")
        ),
    ],
)
def test_a_stopped_train_leaves_the_active_model_whole(demo, models, how, stage):
    before = active(models)
    with Process([*COMMAND, *train_arguments(demo, models), "--retune"]) as trainer:
        wait_until(lambda: stage in trainer.log, pause=0.002)
        trainer.signal(how)
        assert trainer.process.wait(30) != 0 and "Traceback" not in trainer.log
    assert_untouched(models, before)
    if how == signal.SIGKILL:
        run("models", "prune", "--models", models)
    assert not list(models.glob(".tmp-*"))


def test_a_full_disk_leaves_the_active_model_whole(demo, models):
    def cap_files():  # writes past this size fail, as they do on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000,) * 2)

    before = active(models)
    done = train(demo, models, config=QUICK, status=1, preexec_fn=cap_files)
    assert "cannot write" in done.stderr
    assert_untouched(models, before)
    assert not list(models.glob(".tmp-*"))


def test_a_second_train_is_refused_and_the_next_clears_leftovers(demo, models):
    with Process([*COMMAND, *train_arguments(demo, models), "--retune"]) as first:
        wait_until(lambda: "Tuning" in first.log)
        first.signal(signal.SIGSTOP)
        assert "another `train`" in train(demo, models, status=2).stderr
        run("models", "prune", "--models", models)
    assert list(models.glob(".tmp-*"))
    train(demo, models, config=QUICK)
    assert not list(models.glob(".tmp-*"))


def test_pruning_the_served_version_fails_no_request(models):
    with Server(models) as server:
        before = listed(server.http, "jazz-1", k=300)
        server.signal(signal.SIGSTOP)
        ModelFolder(models).activate(add_version(models))
        run("models", "prune", "--keep", 1, "--models", models)
        server.signal(signal.SIGCONT)
        for _ in range(50):
            assert listed(server.http, "jazz-1", k=300) == before
        like(server.http, "jazz-1", before[0])


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.tables.user_vectors.npy", lambda data: data[:1000], "user_vectors.npy"),
        ("model.users.ids.utf8.npy", lambda data: data[:-1] + b"!", "utf8.npy"),
        ("manifest.json", lambda data: data[:50], "manifest.json"),
        ("manifest.json", lambda data: data.replace(b"600", b"601"), "manifest.json"),
        (
            "manifest.json",
            lambda data: data.replace(b'_version": ', b'_version": 70'),
            "version 70",
        ),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(models, name, change, cause):
    version = active(models)
    rewrite(models / version / name, change)
    for command in (["serve"], ["models", "activate", version]):
        error = run(*command, "--models", models, status=2, timeout=60).stderr
        assert cause in error and version in error
