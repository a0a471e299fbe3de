"""--database, against a real PostgreSQL and SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from common.errors import InputError
from tests.helpers import QUICK, checksums, train
from tests.processes import PostgresServer, run
from tests.training.data.helpers import feedback, titles
from training.data.formats.database import open_database
from training.data.inputs import read_inputs
from training.data.sources import Sources

PASSWORD = "hunter2"


@pytest.fixture(scope="module")
def postgres():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not found:
        pytest.skip("PostgreSQL is not installed")
    with PostgresServer(found[-1], PASSWORD) as server:
        yield server


@pytest.fixture(params=["postgresql", "sqlite"])
def database(request, tmp_path):
    """A URL, and a connection that can write."""
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
            yield f"sqlite:///{tmp_path}/app.db", connection
        return
    server = request.getfixturevalue("postgres")
    with server.connect() as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        yield server.url, connection


def test_postgresql_gives_the_model_that_csv_does_and_no_password_is_kept(postgres, demo, tmp_path):
    with postgres.connect() as connection:
        for name in ("interactions", "friends", "items"):
            path = getattr(demo, name)
            columns = ", ".join(f'"{column}" text' for column in pl.read_csv(path).columns)
            connection.execute(f"CREATE TABLE {name} ({columns})")
            with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(path.read_bytes())
    train(demo, tmp_path / "csv", config=QUICK)
    tables = Sources("public.interactions", "SELECT * FROM friends;", "items")
    done = train(tables, tmp_path / "sql", "--database", postgres.url, config=QUICK)
    assert checksums(tmp_path / "sql") == checksums(tmp_path / "csv")
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("sql/*/*"))
    assert PASSWORD not in done.stdout + done.stderr + kept.decode("latin-1")
    for url, status in (
        (postgres.url.replace(PASSWORD, "xhunter2"), 1),
        (postgres.url.replace(PASSWORD, "a@hunter2"), 2),
        (postgres.url.replace(PASSWORD, "%hunter2"), 2),
        (postgres.url.replace("postgresql", "mysql"), 2),
    ):
        done = run("check", "--database", url, "--interactions", "likes", status=status)
        assert "unter2" not in done.stderr


def test_typed_columns_read_as_their_text(database):
    url, connection = database
    connection.execute(
        'CREATE TABLE "Like" (user_id bigint, item_id numeric, liked bool, ts timestamptz)'
    )
    connection.execute(
        """INSERT INTO "Like" VALUES (9007199254740993, 1, true, '2024-03-01 21:00:00+09'),
        (2, 1, false, NULL), (NULL, 1, true, NULL)"""
    )
    items = "SELECT 1 AS id, 'Say \"a, b\"' AS title, '{x,\"y, z\"}' AS tags -- the catalog"
    found = read_inputs(Sources("Like", items=items, database=url))
    assert feedback(found) == {("9007199254740993", "1"): "like", ("2", "1"): "dislike"}
    assert found.likes["time"].item() == 1_709_294_400_000
    ((_, title, tags),) = titles(found)
    assert (title, sorted(tags)) == ('Say "a, b"', ["x", "y, z"])


def test_reading_is_of_one_instant_and_changes_nothing(database):
    url, connection = database
    connection.execute("CREATE TABLE likes AS SELECT 'a' AS user_id, 'x' AS item_id")
    with open_database(url) as read:
        assert len(read("likes").frame.collect()) == 1
        connection.execute("INSERT INTO likes VALUES ('b', 'y')")
        assert len(read("likes").frame.collect()) == 1
    for query in (
        "missing",
        "WITH d AS (DELETE FROM likes RETURNING *) SELECT * FROM d",
        "SELECT 1) q; COMMIT; DELETE FROM likes; SELECT * FROM (SELECT 1",
    ):
        with pytest.raises(InputError), open_database(url) as read:
            read(query)
    assert connection.execute("SELECT count(*) FROM likes").fetchone() == (2,)
