"""Fits how much each term of the score counts, on known users and simulated newcomers."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from common.arrays import Floats
from model_store.model import Tables
from ranking.filters import member_mask
from ranking.scorer import Scorer
from ranking.signals.signal import gather
from ranking.terms import TERMS, VECTOR_TERMS
from training.adam import Adam
from training.evaluation import metrics
from training.threads import in_threads
from training.weights.cases import Case
from training.weights.curves import BETWEEN_KNOTS, KNOTS, curves_through, prior_curves, prior_knots

_CANDIDATES = 100  # items that the fit sees for each case
_CHALLENGERS = 30  # of those, the ones that would rise if boosts were `_BOLDNESS` times as large
_BOLDNESS = 10
_SEARCHED_ITEMS = 3_000  # the longest vectors, which hold nearly every hit
_STEPS = 60
_LEARNING_RATE = 0.06
_ADAM_BETAS = 0.8, 0.95  # shorter memories than usual, for so few steps
_CAUTION = 0.06  # the pull towards the prior
_SOFTNESS = 0.25  # how far apart two scores must be, in standard deviations, to count as ordered
_FADE_PLACES = 6  # a hit's gain fades over about this many places around the list's end


class _Example(NamedTuple):
    values: Floats  # (terms, candidates)
    hits: Floats  # (candidates,), scaled by the best possible gain
    counts: tuple[int, int, int]


def fit_curves(tables: Tables, cases: list[Case], weak_graph: bool) -> Floats:
    """Weights that raise a smoothed NDCG of each case's candidates, starting from the prior."""
    scorer = Scorer(tables)
    found = in_threads(lambda case: _example(scorer, case), cases)
    examples = [example for example in found if example is not None]
    if not examples:
        return prior_curves(weak_graph)
    values, hits, counts = (
        torch.from_numpy(np.array(part)) for part in zip(*examples, strict=True)
    )
    shares = torch.from_numpy(BETWEEN_KNOTS)[counts.clamp(max=int(KNOTS[-1]))].flatten(1)
    cases_hit, places_hit = hits.nonzero(as_tuple=True)
    gains = hits[cases_hit, places_hit]
    prior = torch.from_numpy(prior_knots(weak_graph))
    # Changes are steps from one knot to the next, so a knot with no data follows its neighbour.
    change = torch.zeros_like(prior, requires_grad=True)
    optimizer = Adam([change], _ADAM_BETAS)
    for step in range(_STEPS):
        weights = (shares @ (prior + change.cumsum(1)).flatten(0, 1)).exp()
        scores = torch.bmm(weights[:, None], values)[:, 0]
        scores = scores / (_SOFTNESS * scores.std(1, keepdim=True) + 1e-9)
        lists = scores.index_select(0, cases_hit)
        ranks = torch.sigmoid(lists - lists.gather(1, places_hit[:, None])).sum(1) + 0.5
        gain = (gains * _smooth_discount(ranks)).sum()
        (_CAUTION * change.square().sum() - gain).backward()
        optimizer.step(_LEARNING_RATE * (1 - step / _STEPS))
    return curves_through((prior + change.cumsum(1)).detach().numpy())


def _smooth_discount(ranks: Tensor) -> Tensor:
    return torch.sigmoid((metrics.DEPTH - ranks) / _FADE_PLACES) / torch.log2(ranks + 1)


def _example(scorer: Scorer, case: Case) -> _Example | None:
    tables, terms = scorer.tables, scorer.terms(case.profile)
    query, likes = terms.query(tables.weight_curves), case.profile.likes
    filters = scorer.unfiltered._replace(excluded=likes)
    top = partial(scorer.for_users.top, first_rows=_SEARCHED_ITEMS)
    rows = top(query, _CANDIDATES - _CHALLENGERS, filters).rows
    bolder = replace(query, boosts=query.boosts * np.float32(_BOLDNESS))
    filters = filters._replace(excluded=np.concatenate([likes, rows]))
    rows = np.concatenate([rows, top(bolder, _CHALLENGERS, filters).rows])
    hit = np.zeros(_CANDIDATES, np.float32)
    hit[: len(rows)] = member_mask(rows, case.targets)
    if not hit.any():
        return None
    values = np.zeros((len(TERMS), _CANDIDATES), np.float32)  # a tiny catalog leaves zeros
    values[: len(VECTOR_TERMS), : len(rows)] = terms.vectors @ tables.item_vectors[rows].T
    gather(
        terms.boosted,
        terms.boosts.T,
        rows,
        scorer.for_users.scratch.marks,
        values[len(VECTOR_TERMS) :],
    )
    ideal = metrics.ideal_gain(np.array(len(case.targets)))
    return _Example(values, hit / np.float32(ideal), terms.counts)
