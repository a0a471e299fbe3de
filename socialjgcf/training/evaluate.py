"""`socialjgcf evaluate`: the known-user protocol, through the service's ranking."""

from pathlib import Path

import numpy as np

from socialjgcf.arrays import NO_ROWS
from socialjgcf.errors import InputError
from socialjgcf.model_store.versions import ModelFolder
from socialjgcf.ranking.recommender import Recommender
from socialjgcf.ranking.scorer import Profile
from socialjgcf.training import metrics
from socialjgcf.training.files.inputs import read_test_likes
from socialjgcf.training.files.table import ReadOptions
from socialjgcf.training.splits import targets_matrix
from socialjgcf.training.threads import rank_all


def evaluate(test: Path, options: ReadOptions, models: Path) -> dict[str, dict[str, float]]:
    """Means over every user with a test row. Unknown users get the popular list."""
    grouped = read_test_likes(test, options).group_by("user").agg("item").sort("user")
    users, wanted = grouped["user"].to_list(), grouped["item"].to_list()
    recommender = Recommender(ModelFolder(models).load(), store=None)
    people = [recommender.people.resolve(user, {}) for user in users]
    if not any(people):
        raise InputError(
            f"the ids don't match: the model has no user of {test}, such as {users[0]!r}"
        )
    profiles = [person.profile if person else Profile(NO_ROWS, NO_ROWS) for person in people]
    k, filters, items = metrics.DEPTH, recommender.catalog_filters(), recommender.model.items
    lists, _ = rank_all(lambda profile: recommender.recommend(profile, k, filters), profiles, k)
    hit = metrics.hits(lists, targets_matrix([items.known_rows(ids) for ids in wanted], len(items)))
    counts = np.array([len(ids) for ids in wanted])
    cold = np.array([len(profile.likes) <= metrics.COLD_LIKES for profile in profiles])
    return {"all": metrics.summary(hit, counts), "cold": metrics.summary(hit[cold], counts[cold])}
