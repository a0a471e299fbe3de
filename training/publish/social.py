"""What following someone says about a person's taste.

The vector of the one followed is a first guess, but some people's followers are much like them and
others' are not. So the guess is corrected by a ridge regression, in which each trained user stands
in for a newcomer: their vector is predicted from those whom they follow alone.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from common.arrays import Floats
from ranking.terms.vectors import FOLLOW_SHARE_POWER
from training.data.dataset import Matrix, row_counts, scaled

_AVERAGE_SHARE = 2  # a prediction counts the average user among those followed, this much
_RIDGE = 0.3  # the pull of each correction towards zero
_ROUNDS = 3  # of conjugate gradients


def social_vectors(users: Floats, has_likes: Floats, follows: Matrix) -> Floats:
    """A vector for each user, which their followers' social terms average."""
    shares = (row_counts(follows) + 1) ** FOLLOW_SHARE_POWER
    predict = scaled(follows, has_likes / (follows @ shares + _AVERAGE_SHARE), shares)
    guess = users - has_likes @ users / has_likes.sum()

    def normal_equations(flat: Floats) -> Floats:
        table = flat.reshape(users.shape)
        return np.ravel(predict.T @ (predict @ table) + _RIDGE * table)

    operator = LinearOperator((users.size, users.size), normal_equations, dtype=np.float32)
    correction, _ = cg(operator, np.ravel(predict.T @ (guess - predict @ guess)), maxiter=_ROUNDS)
    return np.asarray(users + correction.reshape(users.shape), np.float32)
