"""Options that several commands share. Nothing heavy is imported here, to keep --help quick."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from common.errors import InputError

if TYPE_CHECKING:
    from training.data.inputs import Sources
    from training.data.table import ReadOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path, readable=False)
# What the `train` extra brings.
FOR_READING = ("polars", "scipy", "bs4", "dateutil", "tqdm")
FOR_FITTING = ("torch", "psutil")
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


def duration(text: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", text)
    if not found or not float(found[1]):
        raise ValueError("write a number and a unit, such as 90s, 30m, 6h or 1d")
    return float(found[1]) * _SECONDS[found[2]]


def _columns(kind: str, roles: str) -> Decorator:
    text = f"Which columns are {roles}: by header or, in a file without one, by number."
    return option(f"--{kind}-columns", type=column_names, metavar="ROLE=NAME,...", help=text)


models = option("--models", type=PATH, default="models", metavar="DIR", help="The models folder.")
state = option(
    "--state",
    metavar="URL",
    help="The live state: a SQLite file or a redis:// URL. By default, state.db in --models.",
)
as_json = option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
port = option("--port", type=click.IntRange(1, 65_535), default=8000, help="The port to listen on.")
reading = together(
    _columns("interaction", "user, item, weight and time"),
    option("--min-rating", type=float, help="Lower ratings count as seen but not liked."),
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
        option("--interactions", type=PATH, required=True, metavar="F", help="Who likes what."),
        option(
            "--friends", type=PATH, required=friends_required, metavar="F", help="Who knows whom."
        ),
        option("--items", type=PATH, metavar="F", help="Items' titles and categories."),
        reading,
        _columns("friend", "user, friend and weight"),
        _columns("item", "item, title and categories"),
    )


def read_options(given: dict[str, Any]) -> "ReadOptions":
    from training.data.table import ReadOptions

    kinds = {"interactions": "interaction", "friends": "friend", "items": "item"}
    columns = {kind: given.get(f"{name}_columns") or {} for kind, name in kinds.items()}
    order = given.get("date_order")
    return ReadOptions(columns, given["min_rating"], given["decimal"], order, given["id_spaces"])


def sources(given: dict[str, Any]) -> "Sources":
    from training.data.inputs import Sources

    return Sources(given["interactions"], given["friends"], given["items"], read_options(given))


def require_train_extra(*modules: str) -> None:
    if missing := [name for name in modules if not find_spec(name)]:
        raise InputError(
            f"this needs {missing[0]}, which a serving-only install lacks: "
            'run `pip install ".[train]"` in the socialjgcf checkout'
        )
