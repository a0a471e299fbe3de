"""One contract for both stores."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from common.errors import InputError
from live_state.events import SHARED, Change, Cursor, Event, Range, SignUp, Statement
from live_state.location import store_at
from live_state.store import PIECE
from tests.helpers import ODD_IDS


def using(state, work):
    async def session():
        async with store_at(str(state), Path("no-models")) as store:
            return await work(store)

    return asyncio.run(session())


async def everything(store):
    return sorted(
        [Event(*row) async for rows in store.all_events() for row in rows], key=lambda e: e.sequence
    )


async def said(store):
    return {
        (event.kind, event.user, event.target, event.value) for event in await everything(store)
    }


def likes(user, *items, time=None):
    return Change([Statement("l", user, item, "1", time) for item in items])


def test_events_come_back_exactly_after_reopening(state):
    names = [*ODD_IDS, 'q"uote', "new\nline", "*", "[1]", "back\\slash"]
    using(state, lambda store: store.write(Change([Statement("l", n, n, n, -5) for n in names])))

    async def check(store):
        _, records = await store.read([Range(name, "l", 0, 9) for name in [*names, "nobody"]])
        assert [[e[2:6] for e in record] for record in records] == [
            *([(n, n, n, -5)] for n in names),
            [],
        ]
        found = await store.look_up([("l", name, name) for name in [*names, "nobody"]])
        assert found == [*await everything(store), None]

    using(state, check)


def test_the_latest_time_stands_in_any_order_of_arrival(state):
    async def check(store):
        times = Random(0).sample(range(200), 200)
        changes = [Change([Statement("c", str(t % 10), "x", str(t), t)]) for t in times]
        await asyncio.gather(*map(store.write, changes))
        await store.write(Change([Statement("c", "0", "x", "tie", 190)]))
        assert await said(store) == {
            ("c", str(n), "x", str(190 + n) if n else "tie") for n in range(10)
        }

    using(state, check)


def test_only_one_of_many_sign_ups_wins(state):
    async def check(store):
        tries = [
            Change(likes("a", str(n)).statements, SignUp("a", f"d{n % 50}", False))
            for n in range(100)
        ]
        outcomes = [receipt.sign_up for receipt in await asyncio.gather(*map(store.write, tries))]
        assert outcomes == ["created", *["conflict"] * 49, "repeated", *["conflict"] * 49]
        assert await said(store) == {("u", SHARED, "a", "d0"), ("l", "a", "0", "1")}

    using(state, check)


def test_erasure_leaves_only_the_id_even_in_a_race(state):
    async def check(store):
        changes = [likes("a", "x"), likes("b", "x"), Change(erase="a")]
        for link in ("friend", "follow", "block", "unfollow"):
            for sides in (("a", link), (link + "er", "a")):
                changes.append(Change())
                changes[-1].add_link(*sides, link)
        for order in (changes[::-1], changes):
            await asyncio.gather(*map(store.write, order))
            assert await said(store) == {("e", SHARED, "a", "1"), ("l", "b", "x", "1")}
        assert [row[2] for row in (await store.news(Cursor(0, 0, 0), 99)).activity] == ["b"]

    using(state, check)


def test_a_record_is_read_whole_and_in_pieces(state):
    async def check(store):
        await store.write(likes("a", "old"))
        after = (await store.head()).sequence
        sizes = {"b": 1, "c": PIECE * 2, "f": 0, "l": PIECE + 1}
        await store.write(
            Change([Statement(k, "a", str(n), "1") for k in sizes for n in range(sizes[k])])
        )
        asked = Range("a", "bcfl", after, PIECE)
        _, (first, latest) = await store.read([asked, Range("a", "l", after, 2, newest_first=True)])
        assert len(first) == PIECE and [e.target for e in latest] == [str(PIECE), str(PIECE - 1)]
        assert await store.whole(asked, first) == (await everything(store))[1:]

    using(state, check)


def test_news_follows_shared_events_and_activity_but_not_sightings(state):
    async def check(store):
        change = likes("a", "x", "y", "x")
        change.add_feedback("a", "z", "seen")
        change.add_feedback("a", "y", "undo")
        for title in ("old", "new"):
            change.add_shared("t", "x", title)
        await store.write(change)
        head, rewound, shared, activity = await store.news(Cursor(0, 0, 0), 9)
        assert [Event(*row).value for row in shared] == ["new"] and not rewound
        assert [(*row[3:5], *row[6:]) for row in activity] == [
            ("x", "1", 3, 1),
            ("y", "0", 4, 2),
            ("y", "0", 5, 0),
        ]
        assert (head.shared_sequence, head.position, head.tick) == (shared[0][1], 5, 2)
        assert (await store.news(Cursor(head.sequence, head.shared_sequence, 5), 9))[1:] == (
            False,
            [],
            [],
        )
        assert (await store.news(Cursor(head.sequence - 1, 0, 0), 9)).rewound
        await store.write(Change())
        assert await store.head() == head

    using(state, check)


def test_deleting_spares_an_event_that_has_been_replaced(state):
    async def check(store):
        await store.write(likes("a", "x", "y"))
        doomed = await everything(store)
        await store.write(likes("a", "y"))
        await store.delete(doomed)
        assert await said(store) == {("l", "a", "y", "1")}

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


@pytest.mark.parametrize("ending", ["/staging", "/0/1", "/-1", "?db=x", "/1?db=2"])
def test_a_redis_url_must_name_its_database_properly(ending):
    with pytest.raises(InputError, match="--state"):
        store_at(f"redis://127.0.0.1:1{ending}", Path("no-models"))


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    for path in (tmp_path / "notes.txt", tmp_path / "app.db"):
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            using(path, lambda store: store.read([]))
        assert path.read_bytes() == before
