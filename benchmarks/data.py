"""The public data sets, and generated ones of other shapes."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from training.data.demo.community import Shape, generate

WORK = Path(__file__).parent / "work"
PUBLIC = ("lastfm", "ciao", "epinions")

SHAPES = {
    "ten-x": Shape(220_000, 10_000_000, 400, 10_200_000, 2_400_000, skew=1.0, spread=1.1),
    "flat": Shape(22_000, 300_000, 100, 1_800_000, 240_000, skew=0.0, spread=0.0),
    "heavy": Shape(60_000, 100_000, 40, 700_000, 240_000),
}
HEAVY = 50_000  # in "heavy", user 0 has this many items, and user 1 this many friends


class Data(NamedTuple):
    name: str
    train: Path
    friends: Path
    test: Path | None

    @property
    def arguments(self):
        return ["--interactions", self.train, "--friends", self.friends]

    @property
    def models(self):
        return WORK / self.name / "models"

    def catalog(self):
        """A file that gives every item a title, and one of 20 categories at random."""
        path = WORK / self.name / "items.csv"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            items = pl.read_csv(self.train, infer_schema=False)["item"].unique().sort()
            category = np.random.default_rng(0).integers(20, size=len(items))
            titles = "The title of item " + items
            pl.DataFrame({"item": items, "title": titles, "category": category}).write_csv(path)
        return path


def dataset(name, friends="friends"):
    if name in PUBLIC:
        folder = Path(os.environ["SOCIALJGCF_DATA"], name)
        files = (next(folder.glob(f"{part}.csv*")) for part in ("train", friends, "test"))
        return Data(name, *files)
    data = Data(name, WORK / name / "train.csv", WORK / name / "friends.csv", None)
    if not data.friends.exists():
        likes, links = generate(SHAPES[name])
        if name == "heavy":
            many = np.arange(2, HEAVY + 2)
            likes = np.vstack([likes, np.column_stack([many * 0, many])])
            links = np.vstack([links, np.column_stack([many * 0 + 1, many])])
        data.train.parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(likes, ["user", "item"]).write_csv(data.train)
        pl.DataFrame(links, ["user", "friend"]).write_csv(data.friends)
    return data
