"""Generates a community in which friends share tastes, for the demo, tests and benchmarks."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from common.errors import InputError
from training.data.dataset import Indices
from training.data.sources import Sources

_HOBBIES = (
    "jazz baking chess hiking pottery cycling gardening astronomy climbing birding sailing film"
)
_STYLES = ("", "Beginner's", "Advanced", "Weekend", "Classic")
_THINGS = "guide podcast workshop club magazine kit course festival history journal".split()  # noqa: SIM905
_FIRST_SECOND, _DAYS = 1_767_225_600, 90  # from the start of 2026
_DAYS_OF_INTEREST = 10
_RETURNED_FOLLOWS = 0.7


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


def demo_tables() -> dict[str, pl.DataFrame]:
    """A small community with readable names: user `jazz-1` mostly likes items like `jazz-guide`.

    Each item has an author, and is liked most in the days after it comes out. The last few are too
    new to have a like.
    """
    shape, hobbies, random = Shape(), _HOBBIES.split(), np.random.default_rng(0)
    likes, links = generate(shape)
    users = pl.Series(
        f"{hobbies[n % shape.circles]}-{n // shape.circles + 1}" for n in range(shape.users)
    )
    words = [*product(_STYLES, _THINGS, hobbies), *product(["New"], _THINGS[:1], hobbies)]
    titles = pl.Series(
        f"{style} {hobby} {thing}".strip().capitalize() for style, thing, hobby in words
    )
    items = titles.str.to_lowercase().str.replace("'s", "").str.replace_all(" ", "-")

    published = random.uniform(0, _DAYS - 2, len(items))
    published[shape.items :] = _DAYS - random.random(len(hobbies))
    delays = random.exponential(_DAYS_OF_INTEREST, len(likes)) % (_DAYS - published[likes[:, 1]])
    days = published[likes[:, 1]] + delays
    # An author is of the item's circle, and has not liked it.
    authors = random.integers(shape.users // shape.circles, size=len(items)) * shape.circles
    authors += np.arange(len(items)) % shape.circles
    is_own = authors[likes[:, 1]] == likes[:, 0]
    returned = links[random.random(len(links)) < _RETURNED_FOLLOWS]
    links = np.unique(np.vstack([links, returned[:, ::-1]]), axis=0)

    def moments(days: NDArray[np.float64]) -> pl.Series:
        seconds = pl.Series((days * 86_400).astype(int) + _FIRST_SECOND)
        return pl.select(pl.from_epoch(seconds).dt.strftime("%Y-%m-%dT%H:%M:%SZ")).to_series()

    interactions = {
        "user": users.gather(likes[:, 0]),
        "item": items.gather(likes[:, 1]),
        "time": moments(days),
    }
    catalog = {"item": items, "title": titles, "categories": [f"{h}|{t}" for _, t, h in words]}
    return {
        "interactions": pl.DataFrame(interactions).filter(~is_own).sort("time", "user", "item"),
        "friends": pl.DataFrame(
            {"follower": users.gather(links[:, 0]), "followee": users.gather(links[:, 1])}
        ),
        "items": pl.DataFrame(
            catalog | {"author": users.gather(authors), "published": moments(published)}
        ),
    }


def write_demo(folder: Path) -> Sources:
    files = {folder / f"{n}.csv": table.write_csv().encode() for n, table in demo_tables().items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and is not the demo's: pass another --folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    interactions, friends, catalog = files
    return Sources(interactions, friends, catalog)
