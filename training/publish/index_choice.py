"""Picks each FAISS index by measuring how much of the exact lists it finds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from common.arrays import NO_ROWS, Rows
from model_store.model import Tables
from ranking.filters import Filters
from ranking.indexes import FaissIndex, candidate_indexes
from ranking.profile import Profile
from ranking.scorer import Scorer
from ranking.search import Query, Ranked, Searcher
from training.data.dataset import Indices
from training.evaluation.metrics import DEPTH
from training.threads import in_threads

_SAMPLED = 400  # lists of each kind
_LOWEST_RECALL = 0.993  # a little over 99%, to allow for the sample
_LOWEST_COVER = 0.997  # the share of a kind's exact lists that an index's rows must allow
_FEWEST_ROWS = 1_000
_SHORTLISTS = 96, 128, 192, 256


class Trial(NamedTuple):
    """A list to find."""

    query: Query
    filters: Filters
    exact: Ranked


class Pick(NamedTuple):
    chosen: FaissIndex
    kind: str
    rows: int
    recall: float  # the lowest of any kind of list


def pick_indexes(tables: Tables) -> tuple[Pick, Pick]:
    """For users' lists, and for similar items."""
    scorer, random = Scorer(tables), np.random.default_rng(0)

    def sample(rows: Rows | Indices) -> Rows:
        return random.permutation(rows)[:_SAMPLED].astype(np.int32)

    def trials(profiles: list[Profile], personal: bool = False) -> list[Trial]:
        def trial(profile: Profile) -> Trial:
            query, filters = scorer.query(profile, personal), profile.without_own(scorer.unfiltered)
            return Trial(query, filters, scorer.for_users.top(query, DEPTH, filters))

        return in_threads(trial, [p for p in profiles if scorer.source(p) != "popular"])

    trained = [*map(scorer.trained_profile, sample(np.arange(len(tables.user_vectors))).tolist())]
    newcomers = [
        Profile(np.sort(sample(p.likes)[: n % 4]), p.follows) for n, p in enumerate(trained)
    ]
    visitors = [Profile(sample(p.likes)[:1], NO_ROWS) for p in trained]
    items = [Profile(row, NO_ROWS) for row in sample(np.flatnonzero(tables.item_likes))[:, None]]
    return (
        _pick(tables, [*map(trials, (trained, newcomers, visitors))]),
        _pick(tables, [trials(items, personal=True)]),
    )


def _pick(tables: Tables, kinds: list[list[Trial]]) -> Pick:
    """The first that finds enough. The last to be tried, a flat index of all rows, is exact."""
    kinds = [trials for trials in kinds if any(len(trial.exact.rows) for trial in trials)]
    for rows in _sizes(kinds, len(tables.item_vectors)):
        is_whole = rows == len(tables.item_vectors)
        for kind, index in candidate_indexes(tables.item_vectors[:rows], last_resort=is_whole):
            for size in _SHORTLISTS:
                candidate = FaissIndex(index, size)
                recall = min((_recall(tables, candidate, trials) for trials in kinds), default=1)
                pick = Pick(candidate, kind, rows, recall)
                if recall >= _LOWEST_RECALL:
                    return pick
    return pick


def _sizes(kinds: list[list[Trial]], catalog_size: int) -> Iterator[int]:
    """How many of the longest vectors to index: as few as could do, and then ever more."""
    rows = _FEWEST_ROWS
    for trials in kinds:
        # A boosted item is scored whether or not the index holds it.
        needed = [np.where(np.isin(t.exact.rows, t.query.boosted), 0, t.exact.rows) for t in trials]
        rows = max(rows, int(np.quantile(np.concatenate(needed), _LOWEST_COVER)) + 1)
    while rows < catalog_size * 0.75:
        yield rows
        rows *= 2
    yield catalog_size


def _recall(tables: Tables, index: FaissIndex, trials: list[Trial]) -> float:
    sketch = tables.item_codes, tables.item_steps
    searcher = Searcher(tables.item_vectors, tables.item_norms, sketch, index)

    def hits(trial: Trial) -> int:
        query, filters, exact = trial
        found = searcher.top(Query(query.vector, query.boosted, query.boosts), DEPTH, filters)
        # An item that ties with the exact list's last is as good as one in it.
        is_tied = found.scores >= exact.scores.min(initial=np.inf)
        return int(np.count_nonzero(is_tied | (found.rows[:, None] == exact.rows).any(1)))

    return sum(in_threads(hits, trials)) / sum(len(trial.exact.rows) for trial in trials)
