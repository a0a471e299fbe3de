"""The shape of the weights, and what they are before any fit.

A term's weight is the product of three curves: over the user's likes, their friends, and their
likes at training time. Each curve is straight, on log scales, between `KNOTS`, and flat after.
"""

import numpy as np

from common.arrays import Floats
from ranking.terms import TERMS, VOTERS

KNOTS = np.array([0, 1, 3, 8, 24, 64, 256])
# (counts, knots): how much each knot's value counts at each count.
BETWEEN_KNOTS = np.stack(
    [
        np.interp(np.log1p(np.arange(KNOTS[-1] + 1)), np.log1p(KNOTS), one)
        for one in np.eye(len(KNOTS))
    ],
    axis=1,
).astype(np.float32)
_BY_LIKES, _BY_FOLLOWS, _BY_TRAINED_LIKES = range(3)

_NEWCOMER_WEIGHTS = {"own": 1, "history": 0.8, "social": 3, "average": 0.4} | {
    term: weight
    for voter in VOTERS
    for term, weight in zip(voter.terms, voter.newcomer_weights, strict=True)
}
# A well-known user's own vector says most, so their other weights shrink by these factors.
_WELL_KNOWN_LIKES = 24
_WELL_KNOWN_FACTORS = {"own": 1, "history": 0.1, "social": 0.02, "average": 0.02}
_WELL_KNOWN_BOOST_FACTOR = 0.3
_FEW_FOLLOWS = 3  # with this many, the social term has half its full weight
_FOLLOW_TERMS = ["social", *(t for s in VOTERS if s.needs_follows for t in s.terms)]
_WEAK_GRAPH_FACTOR = 0.01  # on those terms, where friends share no more than strangers


def prior_knots(weak_graph: bool) -> Floats:
    """Log weights at the knots, (3, knots, terms), for where the data says nothing."""
    knots = np.zeros((3, len(KNOTS), len(TERMS)), np.float32)
    known = (np.log1p(KNOTS) / np.log1p(_WELL_KNOWN_LIKES)).clip(max=1)
    factors = [_WELL_KNOWN_FACTORS.get(term, _WELL_KNOWN_BOOST_FACTOR) for term in TERMS]
    knots[_BY_TRAINED_LIKES] = np.log([_NEWCOMER_WEIGHTS[term] for term in TERMS])
    knots[_BY_TRAINED_LIKES] += np.outer(known, np.log(factors))
    # The history counts for more as likes arrive that the trained vector does not hold.
    knots[_BY_LIKES, :, TERMS.index("history")] = known
    knots[_BY_TRAINED_LIKES, :, TERMS.index("history")] -= known
    knots[_BY_FOLLOWS, :, TERMS.index("social")] = -np.log1p(_FEW_FOLLOWS / KNOTS.clip(1))
    if weak_graph:
        knots[_BY_FOLLOWS, :, [*map(TERMS.index, _FOLLOW_TERMS)]] += np.log(_WEAK_GRAPH_FACTOR)
    return knots


def curves_through(knots: Floats) -> Floats:
    """The (3, counts, terms) table that a model stores."""
    return np.asarray(np.exp(BETWEEN_KNOTS @ knots), np.float32)


def prior_curves(weak_graph: bool) -> Floats:
    return curves_through(prior_knots(weak_graph))


def vector_only_curves(weak_graph: bool) -> Floats:
    """Trained users are ranked by their own vector alone, as in the paper."""
    curves = prior_curves(weak_graph)
    curves[_BY_TRAINED_LIKES, 1:, TERMS.index("own") + 1 :] = 0
    return curves
