"""What being someone's friend says about a person's taste.

A friend's own vector is a first guess, but some people's friends are much like them and others'
are not. So the guess is corrected by a ridge regression, in which each trained user stands in for
a newcomer: their vector is predicted from their friends alone.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from common.arrays import Floats
from ranking.signals.vectors import FRIEND_SHARE_POWER
from training.data.dataset import Matrix, row_counts, scaled

_AVERAGE_SHARE = 2  # a prediction counts the average user among the friends, this much
_RIDGE = 0.3  # the pull of each correction towards zero
_ROUNDS = 3  # of conjugate gradients


def social_vectors(users: Floats, has_likes: Floats, friends: Matrix) -> Floats:
    """A vector for each user, which their friends' social terms average."""
    shares = (row_counts(friends) + 1) ** FRIEND_SHARE_POWER
    predict = scaled(friends, has_likes / (friends @ shares + _AVERAGE_SHARE), shares)
    guess = users - has_likes @ users / has_likes.sum()

    def normal_equations(flat: Floats) -> Floats:
        table = flat.reshape(users.shape)
        return np.ravel(predict.T @ (predict @ table) + _RIDGE * table)

    operator = LinearOperator((users.size, users.size), normal_equations, dtype=np.float32)
    correction, _ = cg(operator, np.ravel(predict.T @ (guess - predict @ guess)), maxiter=_ROUNDS)
    return np.asarray(users + correction.reshape(users.shape), np.float32)
