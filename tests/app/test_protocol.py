"""HTTP as real clients speak it."""

import gzip
import json
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from tests.helpers import ok, problem
from tests.processes import Server


@pytest.mark.parametrize("extra", [[], ["-H", "Transfer-Encoding: chunked"]], ids=str)
def test_a_client_that_offers_http2_can_post(needs, reader, extra):
    body, url = {"k": 2, "exclude": [str(n) for n in range(9_000)]}, reader.base_url
    command = [needs("curl"), "--http2", "--fail", "--data-binary", "@-", *extra]
    done = subprocess.run(
        [*command, f"{url}/recommendations"], input=json.dumps(body).encode(), capture_output=True
    )
    assert json.loads(done.stdout) == ok(reader.post("/recommendations", json=body))


def test_the_body_of_an_upgrade_request_is_never_read_as_a_request(reader):
    head = "POST /users HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n"
    body = "GET /model HTTP/1.1\r\nHost: x\r\n\r\n"
    last = "GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
    with socket.create_connection(("127.0.0.1", reader.base_url.port)) as client:
        client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}{last}".encode())
        with client.makefile("rb") as replies:
            statuses = [reply[:3] for reply in replies.read().split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"422", b"200"]


def test_every_call_names_a_parameter_that_it_does_not_take(reader):
    for template, methods in ok(reader.get("/openapi.json"))["paths"].items():
        path = template.replace("{", "").replace("}", "")
        for method in methods:
            assert "query.offset" in problem(reader.request(method, f"{path}?offset=1"), 422)


def test_a_path_that_is_not_utf8_is_refused(reader):
    assert problem(reader.get("/users/%ff"), 422).startswith("path")


def test_a_root_path_is_in_the_document_and_leaves_the_health_checks_open(models):
    with Server(models, "--root-path", "/users", env={"SOCIALJGCF_API_KEY": "key"}) as server:
        server.http.headers["authorization"] = "Bearer key"
        assert ok(server.http.get("/openapi.json"))["servers"] == [{"url": "/users"}]
        assert ok(server.http.get("/users/jazz%2D1"))["id"] == "jazz-1"


def test_stalled_and_idle_connections_are_dropped_but_not_one_between_requests(models):
    with Server(models, "--request-timeout", 1) as server, ExitStack() as stack:
        address = "127.0.0.1", server.http.base_url.port
        idle, stalled, waiting = (
            stack.enter_context(socket.create_connection(address, 20)) for _ in range(3)
        )
        stalled.sendall(b"POST /users HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
        request = b"HEAD /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
        waiting.sendall(request)
        assert waiting.recv(999).startswith(b"HTTP/1.1 200")
        assert idle.recv(1) == stalled.recv(1) == b""
        time.sleep(1.2)
        waiting.sendall(request)
        assert waiting.recv(999).startswith(b"HTTP/1.1 200")


def test_a_compressed_body_is_a_415(reader):
    problem(
        reader.post("/users", content=gzip.compress(b"{}"), headers={"content-encoding": "gzip"}),
        415,
    )


def keys(count, value="0"):
    return "{" + ",".join(f'"{n:x}":{value}' for n in range(count)) + "}"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda: keys(650_000), "Too many"),
        (lambda: keys(20_000, '{"a":0}'), "at most 100 keys"),
        (lambda: f'[{{"user":"a\\\\"}},{keys(20_000)}]', "at most 100 keys"),
        (lambda: '{"items":[' + "[[[[]]]]," * 800_000 + "0]}", "Too many"),
    ],
    ids=["keys", "keys between objects", "keys in a row", "nested lists"],
)
def test_every_call_refuses_a_costly_body_before_validating_it(reader, body, cause):
    paths, content = ok(reader.get("/openapi.json"))["paths"], body()
    calls = [
        (m, path) for path in paths for m, call in paths[path].items() if "requestBody" in call
    ]
    assert len(calls) >= 6
    for method, path in calls:
        assert cause in problem(reader.request(method, path, content=content), 422)


@pytest.mark.parametrize(
    ("path", "name"), [("/latest", "exclude"), ("/trending", "exclude"), ("/latest", "category")]
)
def test_a_repeated_parameter_is_refused_at_its_first_fault(reader, path, name):
    assert problem(reader.get(path, params={name: [""] * 900}), 422).count("query.") == 1


def test_the_fullest_valid_body_is_taken_whatever_its_strings_hold(models):
    title = '\\"{[:' * 30 + "\\"
    row = {"title": title, "categories": ["{"], "hidden": False, "author": ":", "published": 1}
    with Server(models) as server:
        rows = [row | {"id": n} for n in range(10_000)]
        assert ok(server.http.put("/items", json=rows)) == {"accepted": 10_000}
        assert ok(server.http.get("/items/9999"))["title"] == title
