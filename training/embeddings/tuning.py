"""Chooses the batch size and the start's settings, where the user has not fixed them."""

import time

from torch import Tensor

from training.embeddings import spectral
from training.embeddings.graphs import Graphs
from training.embeddings.judge import Judge
from training.progress import bar, say
from training.settings import FRIEND_SETTINGS, Settings

_CHOICES: dict[str, tuple[float, ...]] = {
    "knee": (4, 8, 16, 32, 48, 64, 96, 128),
    "popularity_damping": (-0.1, 0, 0.1, 0.2, 0.3, 0.4),
    "item_damping": (0.1, 0.2, 0.275, 0.35, 0.425, 0.5),
    "user_damping": (0.15, 0.25, 0.35, 0.425, 0.5),
    "friend_weight": (0, 0.02, 0.05, 0.1, 0.2, 0.4),
    "mutual_friend_weight": (0, 0.05, 0.15, 0.3),
    "sharpness": (1, 2, 4, 6, 10),
}
_PASSES = 2  # over all the settings, since a change to one can move another's best
_LARGEST_BATCH = 65_536
_STANDARD_ERRORS = 1.2  # of the many gains tried, smaller ones are mostly noise


def tune_batch(graphs: Graphs, settings: Settings) -> Settings:
    """Every step filters the whole graph, so with many likes a larger batch costs little more."""
    if "batch_size" in settings.model_fields_set:
        return settings
    eighth = min(graphs.likes.nnz // 8, _LARGEST_BATCH)
    return settings.changed(batch_size=max(settings.batch_size, eighth))


def tune_start(
    graphs: Graphs, settings: Settings, judge: Judge, seed: int, deadline: float
) -> Settings:
    """Walk each free setting along its choices for as long as the score rises."""
    free = [name for name in _CHOICES if name not in settings.model_fields_set]
    free = [name for name in free if graphs.friends.nnz or name not in FRIEND_SETTINGS]

    def score(candidate: Settings, found: spectral.Spectrum) -> Tensor:
        users, items = spectral.factors(graphs, candidate, found)
        return judge(users[judge.users], items[judge.items])

    found = spectral.spectrum(graphs, settings, seed)
    best, tried = score(settings, found), [settings.model_dump()]
    for name in bar(free * _PASSES, "setting"):
        choices, began = _CHOICES[name], getattr(settings, name)
        place = choices.index(began)
        for direction in (choices[place + 1 :], choices[:place][::-1]):
            for value in direction:
                candidate = settings.changed(**{name: value})
                if candidate.model_dump() in tried:
                    break
                if graphs.shard.agree(time.monotonic() > deadline):
                    say("Tuning stopped at its time budget.")
                    return settings
                tried.append(candidate.model_dump())
                near = found
                if name in spectral.SIMILARITY_SETTINGS:
                    near = spectral.spectrum(graphs, candidate, seed, found)
                scores = score(candidate, near)
                gains = scores - best
                noise = _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5
                if not graphs.shard.agree(bool(gains.mean() > noise)):
                    break
                settings, found, best = candidate, near, scores
                say(f"  {name} = {value:g}: NDCG@20 {best.mean():.4f}")
            if getattr(settings, name) != began:
                break
    return settings
