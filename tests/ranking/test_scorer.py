"""The score, against a small example worked out with pencil and paper from docs/model.md."""

from dataclasses import replace
from math import sqrt

import numpy as np
import pytest

from model_store.model import Tables
from ranking.profile import Profile
from ranking.scan import sketch
from ranking.scorer import Scorer
from ranking.terms.vectors import new_follows


def floats(*values):
    return np.array(values, np.float32)


def rows(*values):
    return np.array(values, np.int32)


# User 0 likes item 0, and is friends with users 1 and 2. User 1 likes items 1 to 3, and 2 likes 3.
ITEMS = floats((3, 4), (0, 4), (2, 0), (1, 1))
WEIGHTS = floats(1, 2, 3, 4, 5, 6, 7, 8)  # own, history, social, average, related x 2, friends x 2
TABLES = Tables(
    user_vectors=floats((1, 0), (0, 1), (0, 1)),
    social_vectors=floats((0, 0), (1, 0), (0, 2)),
    item_vectors=ITEMS,
    item_norms=np.linalg.norm(ITEMS, axis=1),
    item_codes=sketch(ITEMS)[0],
    item_steps=sketch(ITEMS)[1],
    item_likes=floats(1, 3, 8, 15),
    history_weights=floats(1, 1, 0.5, 1),
    like_offsets=np.array([0, 1, 4, 5]),
    like_rows=rows(0, 1, 2, 3, 3),
    like_strengths=floats(),
    follow_offsets=np.array([0, 2, 3, 4]),
    follow_rows=rows(1, 2, 0, 0),
    related_offsets=np.array([0, 1, 1, 2, 2]),  # item 0 to item 1, and 2 to 1
    related_rows=rows(1, 1),
    related_weights=floats(0.25, 0.75),
    history_gain=floats(1, 1),
    average_user=floats(0.5, 0),
    weight_curves=np.stack([[WEIGHTS], np.ones((1, 8)), np.ones((1, 8))]).astype(np.float32),
)


def scores(profile, tables=TABLES):
    scorer = Scorer(tables)
    return dict(zip(*scorer.rank(profile, 4, scorer.unfiltered), strict=True))


def test_a_trained_user():
    # query = 1 * (1, 0) + 2 * (.6, .8) + 3 * (.5, 1) + 4 * (.5, 0) = (5.7, 4.6)
    # Friend 1 gives each like a vote of 1 / (sqrt(3 + 1) * 2), and friend 2 of 1 / (sqrt(2) * 2).
    assert scores(Scorer(TABLES).trained_profile(0)) == pytest.approx(
        {
            1: 18.4 + sqrt(0.25) * (5 + 6 / 2) + sqrt(0.25) * (7 + 8 / 2),
            2: 11.4 + sqrt(0.25) * (7 + 8 / 3),
            3: 10.3 + sqrt(0.25 + 1 / sqrt(8)) * (7 + 8 / 4),
        }
    )


def test_a_new_like_moves_a_trained_users_own_vector():
    # history = unit((3, 4) + .5 * (2, 0)) = (h, h), and own = (1, 0) + (h, h) - (.6, .8)
    h = sqrt(0.5)
    x, y = 0.4 + 3 * h + 2, -0.8 + 3 * h
    assert scores(Profile(rows(0, 2), rows(), row=0)) == pytest.approx(
        {1: 4 * y + sqrt((0.25 + 0.75) / 2) * (5 + 6 / 2), 3: x + y}
    )


def test_a_newcomer_with_a_trained_friend_and_a_new_one():
    # User 0 has two friends, so a share of 3 ** -.25. The new friend's is (1 + 1) ** -.25, and
    # their vector is unit((0, 4)).
    y = 3 * 2**-0.25 / (3**-0.25 + 2**-0.25)
    vote = sqrt(1 / sqrt(8))
    new = new_follows(TABLES, (np.array([0, 1]), rows(1), floats(1)), [])
    newcomer = Profile(rows(), rows(0), new_follows=new)
    assert scores(newcomer) == pytest.approx(
        {0: 6 + 4 * y + vote * (7 + 8 / sqrt(2)), 1: 4 * y + vote * (7 + 8 / 2), 2: 4, 3: 2 + y}
    )


def test_a_weight_is_the_product_of_three_curves_that_end_flat():
    curves = np.zeros((3, 2, 8), np.float32)
    curves[:, :, 3] = (2, 3), (5, 7), (11, 13)  # the average term, at counts of 0, and 1 or more
    found = scores(Profile(rows(0, 1), rows()), replace(TABLES, weight_curves=curves))
    assert found == pytest.approx({2: 3 * 5 * 11, 3: 3 * 5 * 11 / 2})
