"""How much each term of the score counts for one user."""

import numpy as np

from common.arrays import Floats
from ranking.compiled import kernel


@kernel
def term_weights(curves: Floats, likes: int, follows: int, trained_likes: int) -> Floats:
    """One weight for each term: the product of three curves, each read at one of these counts.

    `curves` is (3, counts, terms). A curve is flat after its last count.
    """
    last = curves.shape[1] - 1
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
        weight, values = weights[term], terms[term]
        for column in range(len(total)):
            total[column] += weight * values[column]
    return total
