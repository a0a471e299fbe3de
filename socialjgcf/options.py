"""Options that several commands share. Nothing heavy is imported here, to keep --help quick."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from common.errors import InputError

if TYPE_CHECKING:
    from training.data.sources import ReadOptions, Sources

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path, readable=False)
# What the `train` extra brings.
FOR_READING = ("polars", "scipy", "bs4", "dateutil", "fastexcel", "tqdm")
FOR_FITTING = ("torch", "psutil")
_DURATION = r"(\d+(?:\.\d+)?)([smhd])"
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def option(name: str, *names: str, **settings: Any) -> Decorator:
    """An option that can also be set by its SOCIALJGCF_* variable."""
    variable = "SOCIALJGCF_" + name.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(
        name, *names, envvar=variable, show_envvar=True, show_default=True, **settings
    )


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def column_names(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(sign for _, sign, _ in pairs):
        raise ValueError("write ROLE=NAME pairs, such as user=who,item=what")
    return {role.strip(): name.strip() for role, _, name in pairs}


def meaning(text: str) -> tuple[str, str]:
    value, sign, kind = text.rpartition("=")
    if not sign:
        raise ValueError("write VALUE=KIND, such as purchase=like")
    return value, kind.strip().lower()


def duration(text: str) -> float:
    found = re.fullmatch(_DURATION, text)
    if not found or not float(found[1]):
        raise ValueError("write a number and a unit, such as 90s, 30m, 6h or 1d")
    return float(found[1]) * _SECONDS[found[2]]


def time_or_age(text: str) -> tuple[int, bool]:
    """Milliseconds, and whether they are an age."""
    if found := re.fullmatch(_DURATION, text):
        return round(float(found[1]) * _SECONDS[found[2]] * 1_000), True
    try:
        if re.fullmatch(r"\d{9,}(\.\d*)?", text):
            return round(float(text) * 1_000), False
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            "write a time such as 2027-01-04T02:00:00Z, or an age such as 2h"
        ) from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1_000), False


def _columns(kind: str, roles: str) -> Decorator:
    text = f"Which columns are {roles}: by header or, in a file without one, by number."
    return option(f"--{kind}-columns", type=column_names, metavar="ROLE=NAME,...", help=text)


models = option(
    "--models",
    default="models",
    metavar="DIR|URL",
    help="The models folder: a path, or s3://BUCKET/PREFIX.",
)
state = option(
    "--state",
    metavar="URL",
    help="The live state: a SQLite file or a redis:// URL. By default, state.db in --models, "
    "unless that is a bucket.",
)
as_json = option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
port = option("--port", type=click.IntRange(1, 65_535), default=8000, help="The port to listen on.")
reading = together(
    _columns("interaction", "user, item, weight, event, status, deleted and time"),
    option(
        "--means",
        type=meaning,
        multiple=True,
        metavar="VALUE=KIND",
        help="What a value in an event or status column means: like, view, seen, dislike, undo or "
        "ignore; for links, friend, follow, block, unfriend, unfollow or ignore. Repeatable.",
    ),
    option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2026."),
    option(
        "--min-rating",
        type=float,
        help="The lowest rating that is a like. By default, the middle of the scale.",
    ),
    option(
        "--decimal", type=click.Choice(".,"), help="The decimal mark, if weights are ambiguous."
    ),
    option(
        "--id-spaces",
        type=click.Choice(["keep", "strip"]),
        help="What to do with spaces around ids.",
    ),
)
fitting = together(
    option(
        "--seed",
        type=click.IntRange(0, 2**32),
        default=0,
        help="The same seed gives the same model.",
    ),
    option(
        "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where to fit."
    ),
    option("--config", type=PATH, metavar="F.toml", help="Settings to fix. The others are tuned."),
)


def input_files(friends_required: bool = False) -> Decorator:
    return together(
        option("--interactions", required=True, metavar="F", help="Who likes what."),
        option("--friends", required=friends_required, metavar="F", help="Who knows whom."),
        option("--items", metavar="F", help="The catalog."),
        option(
            "--database",
            metavar="URL",
            help="A postgresql:// or sqlite:/// URL. The inputs are then tables or queries.",
        ),
        option(
            "--links",
            type=click.Choice(["mutual", "follows"]),
            help="How to read --friends. By default its header says.",
        ),
        reading,
        _columns("friend", "user, friend, weight, event, status, deleted and time"),
        _columns("item", "item, title, categories, author and published"),
    )


def read_options(given: dict[str, Any]) -> "ReadOptions":
    from training.data.sources import ReadOptions

    kinds = {"interactions": "interaction", "friends": "friend", "items": "item"}
    columns = {kind: given.get(f"{name}_columns") or {} for kind, name in kinds.items()}
    named = {
        name: given[name] for name in ("means", "min_rating", "decimal", "date_order", "id_spaces")
    }
    return ReadOptions(columns=columns, links=given.get("links"), **named)


def sources(given: dict[str, Any]) -> "Sources":
    from training.data.sources import Sources

    return Sources(
        given["interactions"],
        given["friends"],
        given["items"],
        read_options(given),
        given["database"],
    )


def require_train_extra(*modules: str) -> None:
    if missing := [name for name in modules if not find_spec(name)]:
        raise InputError(
            f"this needs {missing[0]}, which a serving-only install lacks: "
            'run `pip install ".[train]"` in the socialjgcf checkout'
        )
