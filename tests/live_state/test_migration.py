"""State of format 1 opens whole, however often its migration is killed."""

import shutil
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from random import Random

import pytest
import redis

from live_state.events import SHARED
from tests.helpers import ROOT
from tests.live_state.test_store import said, using
from tests.processes import Process, wait_until

OPEN = """
import asyncio, pathlib, sys
from live_state.location import store_at
async def main():
    store = store_at(sys.argv[1], pathlib.Path("no-models"))
    print("opening", flush=True)
    async with store:
        pass
asyncio.run(main())
"""
USERS = [f"user {n}" for n in range(3_000)]
FIELDS = [
    (user, field, value)
    for user in USERS
    for field, value in (("u", "1"), ("la", "1"), ("sb", "0"))
]
FIELDS += [("user 0", f"f{user}", "1") for user in USERS] + [("user 1", "b", "digest")]
SHARED_FIELDS = {"egone": "1", "euser 2": "1", "ta": "A", "ca": '["x"]', "hb": "1"}
EVENTS = {
    (kind, user, *rest) for user in USERS for kind, *rest in (("l", "a", "1"), ("c", "b", "0"))
}
EVENTS |= {("f", "user 0", user, "1") for user in USERS}
EVENTS |= {("u", SHARED, user, "digest" if user == "user 1" else "") for user in USERS}
EVENTS |= {("e", SHARED, "gone", "1"), ("e", SHARED, "user 2", "0"), ("h", SHARED, "b", "1")}
EVENTS |= {("t", SHARED, "a", "A"), ("g", SHARED, "a", '["x"]')}


def write_format_1(state):
    if state.startswith("redis"):
        with redis.Redis.from_url(state) as client, client.pipeline() as commands:
            commands.flushdb().set("socialjgcf:format", 1).hset(
                "socialjgcf:shared", mapping=SHARED_FIELDS
            )
            for user, field, value in FIELDS:
                commands.hset(f"socialjgcf:user:{user}", field, value)
            commands.execute()
        return
    shutil.copy(ROOT / "tests/formats/1/state.db", state)
    with closing(sqlite3.connect(state)) as connection, connection:
        connection.executescript("DELETE FROM user_fields; DELETE FROM shared_fields")
        connection.executemany("INSERT INTO user_fields VALUES (?, ?, ?)", FIELDS)
        connection.executemany("INSERT INTO shared_fields VALUES (?, ?, 1)", SHARED_FIELDS.items())


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 10))]
)
def test_a_migration_survives_kills_and_company(state, seed):
    random, command = Random(seed), [sys.executable, "-c", OPEN, state]
    write_format_1(state)
    for _ in range(4):
        with Process(command) as victim:
            wait_until(lambda victim=victim: "opening" in victim.log, pause=0.002)
            time.sleep(random.random() / 10)
    with ExitStack() as stack:
        together = [stack.enter_context(Process(command)) for _ in range(3)]
        assert [each.process.wait() for each in together] == [0] * 3, [
            each.log for each in together
        ]
    assert using(state, said) == EVENTS
    if state.startswith("redis"):
        with redis.Redis.from_url(state) as client:
            assert not client.keys("socialjgcf:user:*")
