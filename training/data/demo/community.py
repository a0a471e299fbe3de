"""Generates a community in which friends share tastes, for the demo, tests and benchmarks."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from common.errors import InputError
from training.data.dataset import Indices
from training.data.sources import Sources

_HOBBIES = (
    "jazz baking chess hiking pottery cycling gardening astronomy climbing birding sailing film"
)
_STYLES = ("", "Beginner's", "Advanced", "Weekend", "Classic")
_THINGS = "guide podcast workshop club magazine kit course festival history journal".split()  # noqa: SIM905


@dataclass(frozen=True)
class Shape:
    """Users and items each belong to a circle. A user has a second, lesser one too."""

    users: int = 600
    items: int = 600
    circles: int = 12
    likes: int = 16_000  # drawn with repeats, so somewhat fewer remain
    links: int = 3_000
    skew: float = 0.8  # of item popularity: 0 is flat, 1 is Zipf's law
    spread: float = 0.6  # of users' activity, as the sigma of a log-normal


def generate(shape: Shape, seed: int = 0) -> tuple[Indices, Indices]:
    """(n, 2) arrays of likes and of links. Number `x` is in circle `x % circles`."""
    random, circles = np.random.default_rng(seed), shape.circles
    activity = random.lognormal(0, shape.spread, shape.users)
    second = random.integers(circles, size=shape.users)

    def pairs(count: int, members: int, skew: float, loyalty: float) -> Indices:
        users = random.choice(shape.users, count, p=activity / activity.sum())
        draw = random.random(count)
        elsewhere = np.where(draw < 0.9, second[users], random.integers(circles, size=count))
        circle = np.where(draw < loyalty, users % circles, elsewhere)
        weights = np.arange(1, members // circles + 1) ** -float(skew)
        place = random.choice(len(weights), count, p=weights / weights.sum())
        return np.unique(np.stack([users, place * circles + circle], 1), axis=0)

    likes, links = (
        pairs(shape.likes, shape.items, shape.skew, 0.65),
        pairs(shape.links, shape.users, 0.3, 0.75),
    )
    return likes, links[links[:, 0] != links[:, 1]]


def write_demo(folder: Path) -> Sources:
    """A small community with readable names: user `jazz-1` mostly likes items like `jazz-guide`."""
    shape, hobbies = Shape(), _HOBBIES.split()
    likes, links = generate(shape)
    users = pl.Series(
        f"{hobbies[n % shape.circles]}-{n // shape.circles + 1}" for n in range(shape.users)
    )
    words = list(product(_STYLES, _THINGS, hobbies))
    titles = pl.Series(
        f"{style} {hobby} {thing}".strip().capitalize() for style, thing, hobby in words
    )
    items = titles.str.to_lowercase().str.replace("'s", "").str.replace_all(" ", "-")
    tables: dict[str, dict[str, pl.Series | list[str]]] = {
        "interactions": {"user": users.gather(likes[:, 0]), "item": items.gather(likes[:, 1])},
        "friends": {"user": users.gather(links[:, 0]), "friend": users.gather(links[:, 1])},
        "items": {"item": items, "title": titles, "categories": [f"{h}|{t}" for _, t, h in words]},
    }
    files = {
        folder / f"{n}.csv": pl.DataFrame(table).write_csv().encode() for n, table in tables.items()
    }
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and is not the demo's: pass another --folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    interactions, friends, catalog = files
    return Sources(interactions, friends, catalog)
