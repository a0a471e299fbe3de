"""`socialjgcf evaluate`: the known-user and replay protocols, through the service's ranking."""

from pathlib import Path

import numpy as np
import polars as pl

from common.arrays import NO_ROWS
from common.errors import InputError
from common.events import NO_TIME
from model_store.versions import ModelFolder
from ranking.loading import recommender_of
from ranking.profile import Profile
from training.data.inputs import read_feedback_rows, read_test
from training.data.sources import ReadOptions
from training.evaluation import metrics
from training.evaluation.replay import gain, turns
from training.evaluation.splits import targets_matrix
from training.threads import rank_all


def evaluate(test: Path, options: ReadOptions, models: str) -> dict[str, dict[str, float]]:
    """Means over every user with a test row. Unknown users get the popular list."""
    grouped = read_test(test, options).wanted.group_by("user").agg(item="target").sort("user")
    users, wanted = grouped["user"].to_list(), grouped["item"].to_list()
    recommender = recommender_of(ModelFolder(models).load())
    people = [recommender.people.resolve(user, ()) for user in users]
    if not any(people):
        raise InputError(
            f"the ids don't match: the model has no user of {test}, such as {users[0]!r}"
        )
    profiles = [person.profile if person else Profile(NO_ROWS, NO_ROWS) for person in people]
    k, filters, items = metrics.DEPTH, recommender.catalog_filters(), recommender.model.items
    lists, _ = rank_all(lambda profile: recommender.ranker.rank(profile, k, filters), profiles, k)
    hit = metrics.hits(lists, targets_matrix([items.known_rows(ids) for ids in wanted], len(items)))
    counts = np.array([len(ids) for ids in wanted])
    cold = np.array([len(profile.likes) <= metrics.COLD_LIKES for profile in profiles])
    return {"all": metrics.summary(hit, counts), "cold": metrics.summary(hit[cold], counts[cold])}


def evaluate_replay(test: Path, options: ReadOptions, models: str) -> dict[str, dict[str, float]]:
    """Means over the test's likes, or its views if it has none. Its other rows are only told."""
    rows = read_feedback_rows(test, options)
    if rows.is_empty() or (rows["time"] == NO_TIME).any():
        raise InputError(f"--replay needs a time on every row of {test}")
    scored = "like" if (rows["meaning"] == "like").any() else "view"
    rows = rows.sort("time", maintain_order=True).with_columns(
        is_scored=pl.col("meaning") == scored
    )
    recommender = recommender_of(ModelFolder(models).load())
    rank, filters = recommender.ranker.rank, recommender.catalog_filters()
    gains = np.array(
        [
            0 if row is None else gain(rank(profile, metrics.DEPTH, filters).rows, row)
            for profile, row in turns(recommender, rows)
        ]
    )
    count = max(len(gains), 1)
    means = {"ndcg@20": float(gains.sum() / count), "recall@20": np.count_nonzero(gains) / count}
    return {"replay": {"events": len(gains), **means}}
