import polars as pl

from model_store.storage import read_manifest
from tests.helpers import active
from training.data.sources import Sources


def sources(folder, likes, links=None):
    pl.DataFrame(likes, ["user", "item"], orient="row").write_csv(folder / "likes.csv")
    if links:
        pl.DataFrame(links, ["user", "friend"], orient="row").write_csv(folder / "links.csv")
    return Sources(folder / "likes.csv", folder / "links.csv" if links else None)


def manifest(models):
    return read_manifest(models / active(models))
