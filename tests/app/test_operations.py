"""Keys, limits, logs, metrics, swaps and stopping."""

import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from common import limits
from model_store.versions import ModelFolder
from tests.helpers import (
    active,
    add_version,
    ids,
    like,
    listed,
    ok,
    problem,
    recommendations,
    rewrite,
    wait_for_version,
)
from tests.processes import RedisServer, Server, environment, run, wait_until

KEY = "a-secret-key"


def test_a_key_guards_all_but_the_health_checks_and_no_secret_is_logged(models, redis_server):
    with Server(models, "--state", redis_server.url, env={"SOCIALJGCF_API_KEY": KEY}) as server:
        http = server.http
        for path in ("/users/jazz-1", "/model", "/metrics", "/", "/docs", "/openapi.json"):
            problem(http.get(path), 401)
            problem(http.get(path, headers={"Authorization": "Bearer wrong"}), 401)
            assert http.get(path, headers={"Authorization": f"Bearer {KEY}"}).status_code == 200
        assert http.get("/healthz").is_success and http.get("/readyz").is_success
        redis_server.kill()
        headers = {"Authorization": f"Bearer {KEY}", "X-Request-ID": "trace-1"}
        reply = http.get(f"/users/jazz-1/recommendations?exclude={KEY}", headers=headers)
        assert (reply.status_code, reply.headers["x-request-id"]) == (503, "trace-1")
        wait_until(lambda: server.log.count("trace-1") == 2)
        assert all("level" in json.loads(line) for line in server.log.splitlines())
        for secret in (KEY, "hunter2", "jazz-1"):
            assert secret not in server.log + reply.text
    for url in (redis_server.url, "redis://:hun/ter2@127.0.0.1", "http://:hunter2@127.0.0.1"):
        done = subprocess.run(
            ["socialjgcf", "serve", "--models", models, "--state", url],
            capture_output=True, text=True, env=environment(), check=False,
        )  # fmt: skip
        assert done.returncode and done.stderr.startswith("error") and "ter2" not in done.stderr


def test_the_read_key_gets_lists_and_metrics_and_nothing_else(models):
    keys = {"SOCIALJGCF_READ_KEY": "reader"}
    assert "SOCIALJGCF_API_KEY" in run("serve", "--models", models, env=keys, status=2).stderr
    with Server(models, env=keys | {"SOCIALJGCF_API_KEY": KEY}) as server:
        http, allowed = server.http, set()
        paths = ok(http.get("/openapi.json", headers={"authorization": f"Bearer {KEY}"}))["paths"]
        http.headers["authorization"] = "Bearer reader"
        for path, methods in paths.items():
            allowed |= {f"{m} {path}" for m in methods if http.request(m, path).status_code != 403}
        problem(http.get("/users/jazz-1%2Frecommendations"), 403)
    assert allowed == {
        "get /users/{id}/recommendations", "get /users/{id}/similar", "get /items/{id}/similar",
        "post /recommendations", "post /recommendations/batch", "get /trending", "get /latest",
        "get /metrics", "get /healthz", "get /readyz",
    }  # fmt: skip


def test_no_key_means_loopback_only(models):
    done = run("serve", "--models", models, "--host", "0.0.0.0", status=2)
    assert "SOCIALJGCF_API_KEY" in done.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example:8000"},
    ],
    ids=str,
)
def test_other_sites_pages_are_refused(reader, headers):
    problem(reader.get("/users/jazz-1", headers=headers), 403)
    problem(reader.post("/users", content='{"id": "planted"}', headers=headers), 403)
    problem(reader.get("/users/planted"), 404)


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        (["--appendonly", "no"], "appendonly yes"),
        (["--maxmemory-policy", "allkeys-lru"], "noeviction"),
        (["--user", "default", "on", "nopass", "~*", "+@all", "-@dangerous"], "denies INFO"),
    ],
)
def test_a_forgetful_redis_is_refused_with_the_fix(needs, models, tmp_path, setting, fix):
    needs("redis-server")
    with RedisServer(tmp_path, *setting) as server:
        error = run("serve", "--models", models, "--state", server.url, status=2).stderr
        assert fix in error and "--allow-data-loss" in error
        with Server(models, "--state", server.url, "--allow-data-loss") as service:
            like(service.http, "a", "b")


def test_limits_hold_in_bounded_memory(models, state):
    with Server(models, "--state", state) as server:
        http, process = server.http, psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**30,) * 2)
        many = [str(n) for n in range(limits.MAX_IDS)]
        row = {"user": "a", "item": "b"}
        for path, body in [
            ("/users", {"id": "x" * (limits.MAX_ID_LENGTH + 1)}),
            ("/users", {"id": "x", "friends": [*many, "more"]}),
            ("/recommendations", {"exclude": [None] * 10**6}),
            ("/recommendations/batch", {"users": many[: limits.MAX_BATCH_USERS + 1]}),
            ("/recommendations/batch", {"users": many[:101], "k": 1000}),
            ("/interactions", [row] * (limits.MAX_INTERACTIONS + 1)),
        ]:
            assert len(problem(http.post(path, json=body), 422)) < 1000
        problem(http.post("/users", content=b" " * (limits.MAX_BODY_BYTES + 1)), 413)
        problem(http.post("/users", content=(b" " * 2**20 for _ in range(9))), 413)
        body = {"id": "x" * limits.MAX_ID_LENGTH, "friends": many[:10_000], "items": many}
        assert len(ok(http.post("/users", json=body), 201)["unknown_items"]) == limits.MAX_IDS
        assert len(listed(http, body["id"])) == 20


def samples(http, name):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return [sample for family in families for sample in family.samples if sample.name == name]


def test_swaps_under_load_fail_and_mix_nothing_and_metrics_add_up(models):
    folder, first = ModelFolder(models), active(models)
    second = add_version(models, score_factor=2.0)
    with Server(models, "--workers", 2) as server, ThreadPoolExecutor(4) as pool:
        wait_until(lambda: server.log.count("serving model") == 2)
        scores = [item["score"] for item in recommendations(server.http, "jazz-1")["items"]]
        expected, stop = {first: scores, second: [2 * s for s in scores]}, threading.Event()

        def load():
            versions, body = [], {"users": ["jazz-1"] * 20}
            with httpx.Client(base_url=server.url, trust_env=False) as http:
                while not stop.is_set():
                    reply = ok(http.post("/recommendations/batch", json=body))
                    versions.append(reply["model_version"])
                    for result in reply["results"]:
                        assert [i["score"] for i in result["items"]] == expected[versions[-1]]
            return versions

        clients = [pool.submit(load) for _ in range(4)]
        try:
            for swap in range(1, 21):
                folder.activate(second) if swap % 2 else folder.rollback()
                wait_until(lambda swap=swap: server.log.count("serving model") == 2 + 2 * swap)
        finally:
            stop.set()
        versions = [version for client in clients for version in client.result()]
        assert set(versions) == {first, second}
        assert sum(s.value for s in samples(server.http, "socialjgcf_lists_total")) == 1 + 20 * len(
            versions
        )
        assert [s.labels for s in samples(server.http, "socialjgcf_model_age_seconds")] == [
            {"version": first}
        ]


def test_paging_repeats_nothing_across_feedback_and_a_swap(http, models):
    first = recommendations(http, "jazz-1")
    like(http, "jazz-1", "film-kit", "film-club")
    ModelFolder(models).activate(add_version(models))
    wait_for_version(http, active(models))
    second = listed(http, "jazz-1", cursor=first["next_cursor"])
    assert second == listed(http, "jazz-1", exclude=ids(first))


def test_replaced_versions_are_let_go_and_leave_no_memory_behind(models):
    def private_memory():
        return sum(mapped.anonymous for mapped in process.memory_maps())

    with Server(models) as server:
        old, process = active(models), psutil.Process(server.process.pid)
        listed(server.http, "jazz-1", category="film", explain=True)
        at_first = private_memory()
        for _ in range(3):
            ModelFolder(models).activate(add_version(models))
            wait_for_version(server.http, active(models))
        wait_until(lambda: not any(old in m.path for m in process.memory_maps()), seconds=10)
        assert private_memory() < at_first + 60e6


def test_a_damaged_version_is_refused_and_the_old_one_serves(models):
    with Server(models) as server:
        good, bad = active(models), add_version(models)
        rewrite(models / bad / "model.tables.item_vectors.npy", lambda data: data[:-4])
        (models / "active.txt").write_text(f"{good}\n{bad}\n")
        assert "item_vectors" in wait_until(lambda: ok(server.http.get("/model"))["refused"])
        assert recommendations(server.http, "jazz-1")["model_version"] == good
        assert samples(server.http, "socialjgcf_model_refused")[0].value == 1
        run("models", "rollback", "--models", models)
        wait_until(lambda: not ok(server.http.get("/model"))["refused"])


def test_readiness_waits_for_a_model(trained, tmp_path):
    with Server(tmp_path / "m", "--wait-for-model", ready="/healthz") as server:
        assert "no model yet" in problem(server.http.get("/readyz"), 503)
        (tmp_path / "m" / active(trained)).symlink_to(trained / active(trained))
        ModelFolder(tmp_path / "m").activate(active(trained))
        wait_until(lambda: server.http.get("/readyz").is_success)


def test_a_stop_lets_a_request_finish(models):
    with (
        Server(models) as server,
        socket.create_connection(("127.0.0.1", server.http.base_url.port)) as client,
    ):
        client.sendall(
            b'POST /users HTTP/1.1\r\nHost: localhost\r\nContent-Length: 11\r\n\r\n{"id"'
        )
        ok(server.http.get("/healthz"))
        server.signal(signal.SIGTERM)
        wait_until(lambda: "Shutting down" in server.log)
        client.sendall(b': "a"}')
        assert client.recv(100).startswith(b"HTTP/1.1 201")
        assert server.process.wait(20) == 0


def test_serving_loads_no_torch_and_help_loads_nothing_heavy(models):
    with Server(models) as server:
        mapped = " ".join(m.path for m in psutil.Process(server.process.pid).memory_maps())
    assert "faiss" in mapped and "libtorch" not in mapped
    command = [sys.executable, "-X", "importtime", "-m", "socialjgcf", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "SOCIALJGCF_INTERACTIONS" in done.stdout
    assert "numpy" not in done.stderr and "pydantic" not in done.stderr
