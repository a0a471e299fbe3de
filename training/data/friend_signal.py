"""Whether friends share more items than chance would give."""

import numpy as np

from training.data.dataset import Indices, Matrix, row_counts

_WEAK_SIGNAL = 1.3
_SAMPLE = 40_000
_FEWEST_LINKS = 30
_CHUNK = 2_000
_MOST_LIKES = 5_000  # heavier users cost much to compare, and overlap little with anyone


def friend_signal(likes: Matrix, follows: Matrix) -> float | None:
    """The mean Jaccard overlap of friends' likes, over that of the same people paired at random.

    1 means that the graph says nothing about taste. None means too little data to tell.
    """
    counts, links = row_counts(likes), follows.tocoo()
    comparable = (counts > 0) & (counts <= _MOST_LIKES)
    usable = np.flatnonzero(comparable[links.row] & comparable[links.col])
    if len(usable) < 2 * _FEWEST_LINKS:
        return None
    random = np.random.default_rng(0)
    picked = np.resize(random.permutation(usable), min(_SAMPLE, 20 * len(usable)))

    def mean_overlap(first: Indices, second: Indices) -> float:
        first, second = first[first != second], second[first != second]
        parts = (slice(start, start + _CHUNK) for start in range(0, len(first), _CHUNK))
        shared = np.concatenate([row_counts(likes[first[p]] * likes[second[p]]) for p in parts])
        return float(np.mean(shared / (counts[first] + counts[second] - shared)))

    users, linked = links.row[picked], links.col[picked]
    by_chance = mean_overlap(users, random.permutation(linked))
    return mean_overlap(users, linked) / by_chance if by_chance else None


def is_weak(signal: float | None) -> bool:
    return signal is not None and signal < _WEAK_SIGNAL


def verdict(signal: float | None) -> str:
    if signal is None:
        return "There is too little data to tell whether friends share tastes."
    finding = f"Friends share {signal:.2f} times as many items as strangers"
    if is_weak(signal):
        return f"{finding}: the graph carries little or no signal. Do the two files' ids line up?"
    return f"{finding}: the graph carries signal."
