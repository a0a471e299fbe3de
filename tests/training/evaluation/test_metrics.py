import json
from math import log2

import numpy as np
import polars as pl
import pytest

from tests.helpers import listed, ok
from tests.processes import run
from training.data.dataset import build_dataset
from training.data.inputs import read_inputs
from training.data.sources import Sources
from training.evaluation import metrics
from training.evaluation.protocols import remove_fifth
from training.evaluation.splits import remove_users, targets_matrix, validation_split


def test_a_worked_example():
    lists = np.full((2, 20), -1)
    lists[0, :3], lists[1] = [5, 6, 7], np.arange(20)
    hit = metrics.hits(lists, targets_matrix([np.array([0, 5, 7]), np.array([14])], 30))
    first = (1 + 1 / log2(4)) / (1 + 1 / log2(3) + 1 / log2(4))
    assert metrics.summary(hit, np.array([3, 1])) == pytest.approx(
        {
            "users": 2,
            "precision@10": (2 / 10 + 0) / 2,
            "recall@10": (2 / 3 + 0) / 2,
            "ndcg@10": (first + 0) / 2,
            "precision@20": (2 / 20 + 1 / 20) / 2,
            "recall@20": (2 / 3 + 1) / 2,
            "ndcg@20": (first + 1 / log2(16)) / 2,
        }
    )


def test_evaluate_scores_the_served_list_and_keeps_unreachable_items(reader, trained, tmp_path):
    own = ok(reader.get("/users/jazz-1"))["items"]
    wanted = [listed(reader, "jazz-1")[1], own[0], "never-seen"]
    rows = [f"jazz-1,{item}" for item in wanted] + ["stranger,never-seen"]
    (tmp_path / "test.csv").write_text("\n".join(["user,item", *rows]))
    scores = json.loads(
        run("evaluate", "--test", tmp_path / "test.csv", "--models", trained).stdout
    )
    assert scores["all"]["recall@20"] == pytest.approx(1 / 3 / 2)
    assert scores["all"]["ndcg@20"] == pytest.approx(1 / log2(3) / (1 + 1 / log2(3) + 0.5) / 2)
    assert scores["cold"]["users"] == 1 + (len(own) <= 20)


def test_validation_finds_newcomers_in_data_that_users_were_removed_from(demo):
    data = build_dataset(read_inputs(demo))
    likes, friends, _ = remove_users(data.likes, data.follows, 5, 120, np.random.default_rng(0))
    newcomers = validation_split(likes, friends, seed=0).newcomers
    assert len(newcomers) == 48 and all(len(user.likes) for user in newcomers)


def test_the_reports_newcomers_are_a_fifth_of_the_likers_with_their_earliest_likes_first(tmp_path):
    rows = [(user, item, (100 - item) * 3_600) for user in range(50) for item in range(12)]
    pl.DataFrame(rows, ["user", "item", "time"], orient="row").write_csv(tmp_path / "likes.csv")
    links = pl.DataFrame({"user": [n % 50 for n in range(400)], "friend": range(100, 500)})
    links.write_csv(tmp_path / "friends.csv")
    inputs = read_inputs(Sources(tmp_path / "likes.csv", tmp_path / "friends.csv"))
    data = build_dataset(inputs)
    _, _, newcomers = remove_fifth(data, seed=0)
    revealed = [[int(data.items[row]) for row in user.likes] for user in newcomers]
    assert revealed == [list(range(11, -1, -1))] * 10


def test_the_friend_graph_does_not_change_which_likes_are_held_out(demo):
    data = build_dataset(read_inputs(demo))
    linked, mislinked = (
        validation_split(data.likes, f, 0) for f in (data.follows, data.follows[::-1])
    )
    assert (linked.likes != mislinked.likes).nnz == (linked.targets != mislinked.targets).nnz == 0
