"""Fits how much each term of the score counts, on known users and simulated newcomers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from socialjgcf.arrays import Floats, Rows
from socialjgcf.model_store.model import Tables
from socialjgcf.ranking.fusion import TERMS, VECTOR_TERMS, term_weights
from socialjgcf.ranking.scorer import Profile, Scorer
from socialjgcf.ranking.search import member_mask
from socialjgcf.training import metrics
from socialjgcf.training.dataset import ragged
from socialjgcf.training.fit.adam import Adam
from socialjgcf.training.splits import Split
from socialjgcf.training.tables import Assembly
from socialjgcf.training.threads import in_threads

# A weight is a product of three curves, over likes, friends and likes at training time.
# Each curve is straight, on log scales, between these counts, and flat after the last.
_KNOTS = np.array([0, 1, 3, 8, 24, 64, 256])
_BETWEEN_KNOTS = np.stack(
    [
        np.interp(np.log1p(np.arange(_KNOTS[-1] + 1)), np.log1p(_KNOTS), one)
        for one in np.eye(len(_KNOTS))
    ],
    axis=1,
).astype(np.float32)
_REVEALED = (0, 1, 2, 3, 5, 10, 25)
_MOST_NEWCOMER_CASES = 8_000
_CANDIDATES = 100
_CHALLENGERS = 30
_BOLDNESS = 10
_SEARCHED_ITEMS = 3_000
_STEPS = 60
_CAUTION = 0.06  # the pull towards the prior
_SOFTNESS = 0.25  # how far apart two scores must be, in standard deviations, to count as ordered
_LEARNING_RATE = 0.06
_FRIEND_TERMS = ("social", "friends", "friends_rare")
_WEAK_TRUST = 0.01  # the prior's weight on those, where friends share no more than strangers


class Case(NamedTuple):
    profile: Profile
    targets: Rows  # rising


class _Example(NamedTuple):
    values: Floats  # (terms, candidates)
    hits: Floats  # (candidates,), scaled by the best possible gain
    counts: tuple[int, int, int]


class _LongestOnly:
    """A retriever that spares the fit the long tail, except for items with evidence."""

    def __init__(self, tables: Tables) -> None:
        self._rows = np.arange(min(len(tables.item_norms), _SEARCHED_ITEMS), dtype=np.int32)

    def candidates(self, vector: Floats, start: int, *_: object) -> Iterator[Rows]:
        yield self._rows[start:]


def _prior(weak_graph: bool) -> Floats:
    """Log weights at the knots, (3, knots, terms), for where the data says nothing."""
    knots = np.zeros((3, len(_KNOTS), len(TERMS)), np.float32)
    newcomer = {"own": 1, "history": 0.8, "social": 3, "average": 0.4}
    newcomer |= {"related": 0.5, "related_rare": 2, "friends": 1, "friends_rare": 6}
    trained = {"own": 1, "history": 0.1, "social": 0.02, "average": 0.02}
    known = np.log1p(_KNOTS).clip(max=np.log1p(24)) / np.log1p(24)
    knots[2] = np.log([newcomer[term] for term in TERMS])
    knots[2] += np.outer(known, np.log([trained.get(term, 0.3) for term in TERMS]))
    knots[0, :, TERMS.index("history")] = known
    knots[2, :, TERMS.index("history")] -= known
    knots[1, :, TERMS.index("social")] = -np.log1p(3 / _KNOTS.clip(1))  # few friends say less
    if weak_graph:
        knots[1, :, [TERMS.index(term) for term in _FRIEND_TERMS]] += np.log(_WEAK_TRUST)
    return knots


def _table(knots: Floats) -> Floats:
    return np.asarray(np.exp(_BETWEEN_KNOTS @ knots), np.float32)


def prior_fusion(weak_graph: bool) -> Floats:
    return _table(_prior(weak_graph))


def vector_only_fusion(weak_graph: bool) -> Floats:
    """Trained users are ranked by their own vector alone, as in the paper."""
    table = prior_fusion(weak_graph)
    table[2, 1:, 1:] = 0
    return table


def known_cases(split: Split, assembly: Assembly) -> list[Case]:
    scorer, targets = Scorer(assembly.tables), ragged(split.targets[:, assembly.order])
    return [Case(scorer.trained_profile(user), targets[n]) for n, user in enumerate(split.users)]


def newcomer_cases(split: Split, assembly: Assembly, seed: int) -> list[Case]:
    """Each removed user several times over, with more or less of them revealed."""
    random, rows = np.random.default_rng(seed), np.argsort(assembly.order).astype(np.int32)
    cases = []
    for newcomer in split.newcomers:
        likes, friends = rows[newcomer.likes], newcomer.friends
        for revealed in (count for count in _REVEALED if count < len(likes)):
            likes = random.permutation(likes)
            for shown in {len(friends), min(len(friends), random.choice([0, 0, 1, 2, 4]))}:
                some = np.sort(random.permutation(friends)[:shown])
                if revealed or shown:
                    profile = Profile(np.sort(likes[:revealed]), some)
                    cases.append(Case(profile, np.sort(likes[revealed:])))
    return [cases[n] for n in random.permutation(len(cases))[:_MOST_NEWCOMER_CASES]]


def fit_fusion(tables: Tables, cases: list[Case], weak_graph: bool) -> Floats:
    """Weights that raise a smoothed NDCG of each case's candidates, starting from the prior."""
    scorer = Scorer(tables, _LongestOnly(tables))
    found = in_threads(lambda case: _example(scorer, case), cases)
    examples = [example for example in found if example is not None]
    if not examples:
        return prior_fusion(weak_graph)
    values, hits, counts = (
        torch.from_numpy(np.array(part)) for part in zip(*examples, strict=True)
    )
    shares = torch.from_numpy(_BETWEEN_KNOTS)[counts.clamp(max=int(_KNOTS[-1]))].flatten(1)
    cases_hit, places_hit = hits.nonzero(as_tuple=True)
    gains = hits[cases_hit, places_hit]
    prior = torch.from_numpy(_prior(weak_graph))
    # Changes are steps from one knot to the next, so a knot with no data follows its neighbour.
    change = torch.zeros_like(prior, requires_grad=True)
    optimizer = Adam([change], betas=(0.8, 0.95))
    for step in range(_STEPS):
        weights = (shares @ (prior + change.cumsum(1)).flatten(0, 1)).exp()
        scores = torch.bmm(weights[:, None], values)[:, 0]
        scores = scores / (_SOFTNESS * scores.std(1, keepdim=True) + 1e-9)
        lists = scores.index_select(0, cases_hit)
        ranks = torch.sigmoid(lists - lists.gather(1, places_hit[:, None])).sum(1) + 0.5
        gain = (gains * _smooth_discount(ranks)).sum()
        (_CAUTION * change.square().sum() - gain).backward()
        optimizer.step(_LEARNING_RATE * (1 - step / _STEPS))
    return _table((prior + change.cumsum(1)).detach().numpy())


def _smooth_discount(ranks: Tensor) -> Tensor:
    return torch.sigmoid((metrics.DEPTH - ranks) / 6) / torch.log2(ranks + 1)


def _example(scorer: Scorer, case: Case) -> _Example | None:
    tables, terms = scorer.tables, scorer.terms(case.profile)
    query, likes = terms.query(term_weights(tables.fusion, *terms.counts)), case.profile.likes
    filters = scorer.unfiltered._replace(blocked=likes)
    rows = scorer.items.top(query, _CANDIDATES - _CHALLENGERS, filters).rows
    # The fit must also see what would rise if it gave the evidence much more weight.
    bolder = query._replace(boosts=query.boosts * np.float32(_BOLDNESS))
    filters = filters._replace(blocked=np.concatenate([likes, rows]))
    rows = np.concatenate([rows, scorer.items.top(bolder, _CHALLENGERS, filters).rows])
    hit = np.zeros(_CANDIDATES, np.float32)
    hit[: len(rows)] = member_mask(rows, case.targets)
    if not hit.any():
        return None
    values = np.zeros((len(TERMS), _CANDIDATES), np.float32)  # a tiny catalog leaves zeros
    values[: len(VECTOR_TERMS), : len(rows)] = terms.vectors @ tables.item_vectors[rows].T
    _, mine, theirs = np.intersect1d(rows, terms.evidence_rows, return_indices=True)
    values[len(VECTOR_TERMS) :, mine] = terms.evidence[:, theirs]
    ideal = metrics.ideal_gain(np.array(len(case.targets)))
    return _Example(values, hit / np.float32(ideal), terms.counts)
