"""Lets a training take over the active version's tuning, until the data has changed enough."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from typing import Any

import numpy as np

from common.arrays import Keys
from common.errors import ModelError
from model_store.manifest import Replay, Tuning
from model_store.model import Model, Ranking
from model_store.ragged import Ragged
from model_store.versions import ModelFolder
from model_store.vocabulary import fingerprint_array
from training.data.dataset import Dataset, ragged
from training.pipeline import Choice
from training.settings import Settings
from training.weights.replayed import replayed_count

_MOST_CHANGE = 0.2  # of the likes or of the links, summed over the runs since the tuning
_OLDEST = timedelta(days=7)
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # spreads a user's fingerprint over all of a pair's bits


@dataclass(frozen=True, kw_only=True)
class Tuned:
    """All that validation and the replay settle."""

    choice: Choice
    ranking: Ranking
    replay: Replay | None
    tuning: Tuning


def premises(dataset: Dataset, settings: Settings, seed: int, processes: int) -> dict[str, Any]:
    """What a tuning holds for. If any of this changes, it is done again."""
    return {
        "release": version("socialjgcf"),
        "settings": settings.model_dump(exclude_unset=True),
        "seed": seed,
        "processes": processes,
        "has_times": replayed_count(dataset) > 0,
        "has_categories": bool(dataset.categories),
        "has_authors": dataset.catalog["author"].is_not_null().any(),
        "has_dates": dataset.catalog["published"].is_not_null().any(),
    }


def reusable(folder: ModelFolder, dataset: Dataset, now: dict[str, Any]) -> Tuned | None:
    """The active version's tuning, if it has the premises that hold `now`, and still suits."""
    try:
        manifest = folder.manifest(active) if (active := folder.active()) else None
        if not (manifest and (tuning := manifest.tuning) and manifest.validation.ndcg is not None):
            return None
        if tuning.premises != now or datetime.now(UTC) - tuning.made > _OLDEST:
            return None
        model = folder.load(active).model
    except ModelError:
        return None
    if (change := tuning.change + _change(model, dataset)) > _MOST_CHANGE:
        return None
    settings = {name: value for name, value in manifest.settings.items() if name != "seed"}
    choice = Choice(
        settings=Settings.model_validate(settings),
        weight_curves=model.tables.weight_curves.copy(),
        friend_signal=manifest.friend_signal,
        validation=manifest.validation,
    )
    return Tuned(
        choice=choice,
        ranking=Ranking(**{name: array.copy() for name, array in vars(model.ranking).items()}),
        replay=manifest.replay,
        tuning=tuning.model_copy(update={"change": change}),
    )


def _change(model: Model, dataset: Dataset) -> float:
    """The share of all the likes that only one of the two has, or that of the links if larger."""
    users, items = fingerprint_array(dataset.users), fingerprint_array(dataset.items)
    old_users, old_items = model.user_keys, model.items.hashes[model.items.hash_rows.argsort()]
    likes = _pairs(ragged(dataset.likes), users, items)
    links = _pairs(ragged(dataset.follows), users, users)
    return max(
        _unshared(likes, _pairs(model.tables.likes, old_users, old_items)),
        _unshared(links, _pairs(model.tables.follows, old_users, old_users)),
    )


def _pairs(lists: Ragged, owners: Keys, targets: Keys) -> Keys:
    return np.repeat(owners * _MIXER, np.diff(lists.offsets)) + targets[lists.rows]


def _unshared(new: Keys, old: Keys) -> float:
    both = np.sort(np.concatenate([new, old]))
    shared = int(np.count_nonzero(both[1:] == both[:-1]))
    return (len(both) - 2 * shared) / max(len(both) - shared, 1)
