"""Runs docs/home-feed.md: its tables, its commands and its backend."""

import re
import subprocess
from types import ModuleType

import httpx
import polars as pl
import pytest

from tests.helpers import QUICK, ROOT, active, listed, ok, wait_for_version
from tests.processes import HttpProcess, environment, free_port
from tests.training.data.test_database import postgres  # noqa: F401
from training.data.demo.community import demo_tables

PAGE = (ROOT / "docs/home-feed.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def database_url(request):
    return request.getfixturevalue("postgres").url


@pytest.fixture
def db(request):
    """The page's tables, with the demo's community, a block, and an idle account."""
    demo = demo_tables()
    likes, links, posts = demo["interactions"], demo["friends"], demo["items"]
    links = links.with_columns(kind=pl.lit("follow"), time=pl.lit(likes["time"].min()))
    named = [likes["user"], links["follower"], links["followee"], posts["author"]]
    users = pl.concat([*named, pl.Series(["lurker"])]).unique().to_frame()
    with request.getfixturevalue("postgres").connect() as db:
        db.execute(*blocks("sql"))
        for table, rows in {"users": users, "posts": posts, "likes": likes, "links": links}.items():
            with db.cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as copy:
                copy.write(rows.write_csv())
        db.execute("INSERT INTO links VALUES ('chess-2', 'jazz-9', 'block')")
        yield db


def test_the_page_takes_a_backend_to_a_home_feed(
    needs, db, database_url, tmp_path, monkeypatch, caplog
):
    needs("psql")
    port, (nightly, serve) = free_port(), blocks("sh")
    (tmp_path / "quick.toml").write_text(QUICK)
    variables = {"SOCIALJGCF_PORT": str(port), "SOCIALJGCF_API_KEY": "key"}
    variables |= {"SOCIALJGCF_CONFIG": "quick.toml", "DATABASE_URL": database_url}
    monkeypatch.setenv("SOCIALJGCF_API_KEY", "key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    backend = ModuleType("backend")
    exec("\n".join(blocks("python")).replace(":8000", f":{port}"), vars(backend))
    backend.service.timeout = 60  # a first call may wait for a kernel to compile

    def train():
        subprocess.run(nightly, shell=True, cwd=tmp_path, env=environment(**variables), check=True)

    def whole_feed(user):
        posts, cursor = backend.home_feed(db, user)
        while cursor:
            page, cursor = backend.home_feed(db, user, cursor)
            posts += page
        return [post for post, _ in posts]

    def column(query):
        return [value for (value,) in db.execute(query)]

    def held(user):
        return ok(backend.service.get(backend.path("users", user)))

    train()
    server = HttpProcess(["sh", "-c", serve], port, env=variables, cwd=tmp_path)
    with server, backend.service as http:
        assert held("chess-2")["blocks"] == ["jazz-9"]
        backend.sign_up(db, "a/b", ["jazz-1", "jazz-2", "jazz-3"])
        first, _ = backend.home_feed(db, "a/b")
        assert [post for post, _ in first] == listed(http, "a/b") != listed(http, "chess-1")
        assert sum("jazz" in title.lower() for _, title in first) >= 5

        backend.publish(db, "fresh", "jazz-1", "A new tune", ["jazz"])
        backend.publish(db, "regretted", "jazz-2", "Oops", [])
        backend.delete_post(db, "regretted")
        backend.like(db, "a/b", "jazz-guide")
        backend.like(db, "a/b", "chess-guide")
        backend.unlike(db, "a/b", "chess-guide")
        backend.unfollow(db, "a/b", "jazz-3")
        feed = whole_feed("a/b")
        assert sorted(feed) == sorted(column("SELECT id FROM posts WHERE id != 'jazz-guide'"))
        assert "regretted" not in listed(http, "a/b", k=1000)

        assert len(backend.home_feed(db, "lurker")[0]) == 20
        backend.follow(db, "lurker", "chess-1")
        backend.block(db, "lurker", "jazz-1")
        assert "fresh" not in listed(http, "lurker", k=1000)
        backend.unblock(db, "lurker", "jazz-1")
        assert "fresh" in whole_feed("lurker")
        backend.block(db, "a/b", "jazz-1")

        backend.publish(db, "last-words", "pottery-1", "Goodbye", [])
        backend.erase(db, "pottery-1")
        assert not caplog.messages

        server.kill()
        backend.like(db, "a/b", "pottery-guide")
        newest, cursor = backend.home_feed(db, "a/b")
        assert newest and "fresh" not in dict(newest) and cursor is None
        with pytest.raises(httpx.TransportError):
            backend.erase(db, "lurker")
        assert "lurker" in column("SELECT id FROM users")
        server.start()

        train()
        wait_for_version(http, active(tmp_path / "models"))
        assert held("a/b")["items"] == ["jazz-guide", "pottery-guide"]
        assert (held("a/b")["follows"], held("a/b")["blocks"]) == (["jazz-2"], ["jazz-1"])
        assert (held("lurker")["follows"], held("lurker")["blocks"]) == (["chess-1"], [])
        assert http.get("/users/pottery-1").status_code == 404
        assert not {"fresh", "last-words", "regretted"} & {*listed(http, "a/b", k=1000)}
