"""What the user has told us to read, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options that settle an ambiguous table."""

    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by input, then role
    means: Sequence[tuple[str, str]] = ()  # a value in an event or status column, and its meaning
    links: Literal["mutual", "follows"] | None = None
    min_rating: float | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    id_spaces: Literal["keep", "strip"] | None = None


@dataclass(frozen=True)
class Sources:
    """Each input is a path or, with a `database`, a table's name or a query."""

    interactions: Path | str
    friends: Path | str | None = None
    items: Path | str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    database: str | None = field(default=None, repr=False)  # a URL, which may hold a password
