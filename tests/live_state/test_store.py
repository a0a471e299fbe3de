"""One contract for both stores."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from common.errors import InputError
from live_state.changes import EXISTS, ON, Change
from live_state.location import store_at
from tests.helpers import ODD_IDS


def using(state, work):
    async def session():
        async with store_at(str(state), None) as store:
            return await work(store)

    return asyncio.run(session())


def test_fields_come_back_exactly_after_reopening(state):
    names = [*ODD_IDS, 'q"uote', "new\nline", "*", "[1]", "back\\slash"]
    fields = [(name, "l" + name, name) for name in names]
    change = Change(records={user: {field: value} for user, field, value in fields})
    assert using(state, lambda store: store.write(change)) is True

    async def check(store):
        records = (await store.read([*names, "nobody"])).records
        assert records == [*({"l" + name: name} for name in names), {}]
        assert (await store.read([])).records == []
        assert {row async for rows in store.all_fields() for row in rows} == set(fields)

    using(state, check)


def test_only_one_of_many_sign_ups_wins(state):
    async def check(store):
        tries = [Change("a", records={"a": {EXISTS: ON, "b": str(n)}}) for n in range(100)]
        assert await asyncio.gather(*map(store.write, tries)) == [True] + [False] * 99
        assert (await store.read(["a"])).records == [{EXISTS: ON, "b": "0"}]

    using(state, check)


def test_concurrent_writes_keep_their_order_and_reads_their_owner(state):
    async def check(store):
        writes = (Change(records={str(n % 10): {"x": str(n)}}) for n in range(200))
        await asyncio.gather(*map(store.write, writes))
        readings = await asyncio.gather(*(store.read([str(n)]) for n in range(10)))
        assert [r.records for r in readings] == [[{"x": str(190 + n)}] for n in range(10)]

    using(state, check)


def test_erasure_reaches_friends_records(state):
    async def check(store):
        change = Change(records={"a": {"lx": ON}, "b": {"lx": ON}})
        change.set_friendship("a", "b", ON)
        await store.write(change)
        await store.write(Change(erase="a"))
        assert (await store.read(["a", "b"])).records == [{}, {"lx": ON}]

    using(state, check)


def test_shared_fields_are_fetched_by_revision(state):
    async def check(store):
        assert await store.shared_since(0) == (0, {})
        await store.write(Change(shared={"ta": "1", "tb": '["2"]'}))
        revision = (await store.read([])).revision
        await store.write(Change(shared={"ta": "3"}))
        assert (await store.shared_since(revision)).fields == {"ta": "3"}
        latest = (await store.read(["a"])).revision
        assert await store.shared_since(0) == (latest, {"ta": "3", "tb": '["2"]'})

    using(state, check)


def test_a_newer_format_is_refused(state, request):
    using(state, lambda store: store.read([]))
    if state.startswith("redis"):
        request.getfixturevalue("redis_server").call("SET", "socialjgcf:format", 99)
    else:
        with closing(sqlite3.connect(state)) as connection:
            connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format version 99"):
        using(state, lambda store: store.read([]))


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    for path in (tmp_path / "notes.txt", tmp_path / "app.db"):
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            using(path, lambda store: store.read([]))
        assert path.read_bytes() == before
