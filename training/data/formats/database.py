"""Tables and queries in PostgreSQL or SQLite, read in one read-only transaction."""

import io
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import polars as pl

from common.errors import InputError, SocialJGCFError
from training.data.formats.grid import Grid

Reader = Callable[[str], Grid]  # takes a table's name or a query

_CHUNK_ROWS = 100_000
_CONNECT_SECONDS = 10


def open_database(url: str) -> AbstractContextManager[Reader]:
    """Everything that the reader returns is of one instant. No message holds the password."""
    scheme, is_url, rest = url.partition("://")
    kind = scheme.partition("+")[0]  # SQLAlchemy's URLs name a driver there
    if kind in ("postgres", "postgresql") and is_url:
        return _postgresql(f"postgresql://{rest}")
    if kind == "sqlite" and is_url:
        return _sqlite(Path(rest.removeprefix("/")))
    if not is_url and Path(url).is_file():
        return _sqlite(Path(url))
    raise InputError("--database takes postgresql://USER@HOST/NAME, or sqlite:///FILE")


def _query(source: str) -> str:
    """A query that can stand inside brackets."""
    if re.match(r"\s*(\(|--|/\*|(select|with|table|values)\s)", source, re.IGNORECASE):
        return source.strip().rstrip(";") + "\n"
    parts = (part.strip('"').replace('"', '""') for part in source.split("."))
    return "SELECT * FROM " + ".".join(f'"{part}"' for part in parts)


def _grid(names: list[str], frame: pl.DataFrame, format: str) -> Grid:
    return Grid(format=format, names=names, frame=frame.lazy().with_row_index("line", 1))


@contextmanager
def _postgresql(url: str) -> Iterator[Reader]:
    import psycopg  # only its users pay for the import

    try:
        # After a stray / or @ in a password, the rest would be shown as the host or the database.
        if re.search(r"[@/].*@", url.partition("://")[2]):
            raise ValueError
        settings = psycopg.conninfo.conninfo_to_dict(url)
    except (ValueError, psycopg.Error):
        raise InputError(
            "--database is not a valid URL: percent-encode any @, /, ? or % in its password"
        ) from None
    settings = {"connect_timeout": _CONNECT_SECONDS} | settings | {"client_encoding": "utf8"}
    try:
        connection = psycopg.connect(psycopg.conninfo.make_conninfo(**settings))  # type: ignore[arg-type]
    except psycopg.Error as error:
        raise SocialJGCFError(f"cannot connect to the database: {error}") from None

    def read(source: str) -> Grid:
        query, data = _query(source), io.BytesIO()
        try:
            # A prepared statement cannot be several, so nothing can end the transaction early.
            found = connection.execute(f"SELECT * FROM ({query}) q LIMIT 0".encode(), prepare=True)
            names = [column.name for column in found.description or ()]
            with connection.cursor().copy(
                f"COPY ({query}) TO STDOUT (FORMAT csv)".encode()
            ) as rows:
                data.writelines(rows)
        except psycopg.OperationalError as error:
            raise SocialJGCFError(f"the database failed: {error}") from None
        except psycopg.Error as error:
            raise InputError(error.diag.message_primary or str(error)) from None
        schema = dict.fromkeys(map(str, range(len(names))), pl.String)
        frame = pl.read_csv(data.getvalue(), has_header=False, schema=schema, raise_if_empty=False)
        return _grid(names, frame, "PostgreSQL")

    with closing(connection):
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("SET LOCAL DateStyle = ISO")
        yield read


@contextmanager
def _sqlite(path: Path) -> Iterator[Reader]:
    def read(source: str) -> Grid:
        query = _query(source)
        try:
            found = connection.execute(f"SELECT * FROM ({query}) LIMIT 0")
            names = [column[0] for column in found.description]
            schema = dict.fromkeys(map(str, range(len(names))), pl.String)
            numbers = [f'"{name}"' for name in schema]
            texts = ", ".join(_SQLITE_TEXT.format(number) for number in numbers)
            rows = connection.execute(
                f"WITH _input({', '.join(numbers)}) AS ({query}) SELECT {texts} FROM _input"
            )
            chunks = iter(lambda: rows.fetchmany(_CHUNK_ROWS), [])
            frames = [pl.DataFrame(chunk, schema, orient="row") for chunk in chunks]
        except sqlite3.Error as error:
            raise InputError(str(error)) from None
        return _grid(names, pl.concat([pl.DataFrame(schema=schema), *frames]), "SQLite")

    if not path.is_file():
        raise InputError(f"there is no database at {path}")
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        connection.execute("BEGIN")
        yield read


# Any value as text. A blob of 16 bytes is a UUID, and other blobs are shown as hex too.
_SQLITE_TEXT = """CASE WHEN typeof({0}) != 'blob' THEN CAST({0} AS TEXT)
    WHEN length({0}) != 16 THEN lower(hex({0}))
    ELSE lower(printf('%s-%s-%s-%s-%s', hex(substr({0}, 1, 4)), hex(substr({0}, 5, 2)),
        hex(substr({0}, 7, 2)), hex(substr({0}, 9, 2)), hex(substr({0}, 11)))) END"""
