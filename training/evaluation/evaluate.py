"""`socialjgcf evaluate`: the known-user protocol, through the service's ranking."""

from pathlib import Path

import numpy as np

from common.arrays import NO_ROWS
from common.errors import InputError
from model_store.versions import ModelFolder
from ranking.profile import Profile
from ranking.recommender import Recommender
from ranking.retrievers import best_retriever
from training.data.inputs import read_test
from training.data.sources import ReadOptions
from training.evaluation import metrics
from training.evaluation.splits import targets_matrix
from training.threads import rank_all


def evaluate(test: Path, options: ReadOptions, models: Path) -> dict[str, dict[str, float]]:
    """Means over every user with a test row. Unknown users get the popular list."""
    grouped = read_test(test, options).wanted.group_by("user").agg(item="target").sort("user")
    users, wanted = grouped["user"].to_list(), grouped["item"].to_list()
    version = ModelFolder(models).load()
    recommender = Recommender(
        version, best_retriever(version.model.tables, version.shortcuts.quantized)
    )
    people = [recommender.people.resolve(user, ()) for user in users]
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
