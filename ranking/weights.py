"""How much each term of the score counts for one user."""

import numpy as np

from common.arrays import Floats
from ranking.compiled import kernel
from ranking.primitives import add_row

Counts = tuple[int, int, int]  # a user's likes, follows, and likes at training time


@kernel
def term_weights(curves: Floats, counts: Counts) -> Floats:
    """One weight for each term: the product of three curves, each read at one of the counts.

    `curves` is (3, counts, terms). A curve is flat after its last count.
    """
    (likes, follows, trained_likes), last = counts, curves.shape[1] - 1
    weights = np.empty(curves.shape[2], np.float32)
    for term in range(len(weights)):
        weights[term] = (
            curves[0, min(likes, last), term]
            * curves[1, min(follows, last), term]
            * curves[2, min(trained_likes, last), term]
        )
    return weights


@kernel
def weighted_sum(weights: Floats, terms: Floats) -> Floats:
    """`weights @ terms`, without waking a BLAS thread pool for a few rows.

    Terms beyond the weights count for nothing: their voters are newer than the model.
    """
    total = np.zeros(terms.shape[1], np.float32)
    for term in range(len(weights)):
        add_row(total, weights[term], terms, term)
    return total


@kernel
def weighed(weights: Floats, vectors: Floats, boosts: Floats) -> tuple[Floats, Floats]:
    """A query's vector and boosts from their terms, with the vectors' weights first."""
    first = len(vectors)
    return weighted_sum(weights[:first], vectors), weighted_sum(weights[first:], boosts)
