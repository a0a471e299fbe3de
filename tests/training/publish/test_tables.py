"""The vectors that are worked out after the fit."""

import numpy as np
import pytest
import scipy.sparse

from common.arrays import unit_rows
from training.data.dataset import ones
from training.publish.social import social_vectors
from training.publish.tables import assemble


def friendships(pairs, users):
    left, right = np.array(pairs).T
    return ones(np.r_[left, right], np.r_[right, left], (users, users))


def test_an_item_with_one_like_gets_one_likers_share():
    # Item n has users n and n + 1, each with two likes. Item 50 has only user 0, and is not fitted.
    users = unit_rows(np.random.default_rng(0).normal(size=(51, 4)).astype("f4"))
    likes = ones(np.r_[0:50, 1:51, 0, 50], np.r_[0:50, 0:50, 50, 51], (51, 52))
    nobody, fitted = scipy.sparse.csr_array((51, 51), dtype="f4"), users[:-1] + users[1:]
    tables, order = assemble(likes, nobody, np.arange(50), users, fitted, np.ones((3, 1, 8), "f4"))
    items = tables.item_vectors[np.argsort(order)]
    scale = np.linalg.norm(items[0]) / np.linalg.norm(fitted[0])
    assert items[50] == pytest.approx(scale * users[0], abs=1e-4)


def test_a_friend_stands_for_what_their_other_friends_like():
    # Users 0 and 1 both like chess, but 0's friends like jazz.
    jazz, chess = np.eye(2, dtype="f4")
    users = np.array([chess, chess, *[jazz] * 10, *[chess] * 10])
    links = friendships([(n // 12, n) for n in range(2, 22)], 22)
    found = social_vectors(users, np.ones(22, "f4"), links)
    assert found[0] @ jazz > found[0] @ chess
    assert found[1] @ jazz < 0.1 < found[1] @ chess


def test_without_friendships_each_user_stands_for_themself():
    users = unit_rows(np.random.default_rng(0).normal(size=(5, 3)).astype("f4"))
    nobody = scipy.sparse.csr_array((5, 5), dtype="f4")
    assert (social_vectors(users, np.ones(5, "f4"), nobody) == users).all()
