"""Accuracy on Last.fm, and the public files as their makers wrote them."""

import json

import numpy as np
import polars as pl
import pytest

from tests.helpers import like, listed, ok, train
from tests.processes import Server, run
from training.data.inputs import read_inputs
from training.data.sources import Sources
from training.evaluation import metrics


def ndcg(found, wanted):
    return metrics.ndcg(np.isin(found, wanted)[None], np.array([len(wanted)]))[0]


def grouped(frame):
    return dict(frame.group_by("user", maintain_order=True).agg(frame.columns[1]).iter_rows())


def read(path):
    return pl.read_csv(path, infer_schema=False)


def test_lastfm_beats_every_peer_and_live_likes_improve_it(public_data, tmp_path):
    folder = public_data / "lastfm"
    train(Sources(folder / "train.csv", folder / "friends.csv"), tmp_path)
    scores = json.loads(run("evaluate", "--test", folder / "test.csv", "--models", tmp_path).stdout)
    assert scores["all"]["ndcg@20"] > 0.2948

    excluding, liking = [], []
    with Server(tmp_path) as server:
        halves = {
            u: (i[::2], i[1::2]) for u, i in grouped(read(folder / "test.csv")).items() if i[1:]
        }
        for user, (given, wanted) in halves.items():
            excluding.append(ndcg(listed(server.http, user, exclude=given), wanted))
            like(server.http, user, *given)
            liking.append(ndcg(listed(server.http, user), wanted))
    print(f"Excluding: {np.mean(excluding):.4f}. Liking: {np.mean(liking):.4f}.")
    assert np.mean(liking) > np.mean(excluding)


@pytest.mark.slow
def test_lastfm_newcomers_beat_friend_count_over_http(public_data, tmp_path):
    likes, links = (read(public_data / "lastfm" / name) for name in ("train.csv", "friends.csv"))
    removed = likes["user"].unique().sort().sample(fraction=0.2, seed=0).to_list()
    kept = likes.filter(~pl.col("user").is_in(removed))
    links = links.filter(~pl.col("friend").is_in(removed))
    kept.write_csv(tmp_path / "likes.csv")
    links.filter(~pl.col("user").is_in(removed)).write_csv(tmp_path / "links.csv")
    train(Sources(tmp_path / "likes.csv", tmp_path / "links.csv"), tmp_path)

    items, friends = grouped(likes.sample(fraction=1, shuffle=True, seed=0)), grouped(links)
    ours, baseline = [], []
    with Server(tmp_path) as server:
        for user in (u for u in removed if u in friends and len(items[u]) > 5):
            ok(server.http.post("/users", json={"id": user, "friends": friends[user]}), 201)
            ours.append(ndcg(listed(server.http, user), items[user][5:]))
            counts = kept.group_by("item").agg(pl.col("user").is_in(friends[user]).sum(), pl.len())
            top = counts.sort("user", "len", "item", descending=True)["item"][:20]
            baseline.append(ndcg(top, items[user][5:]))
    print(f"Ours: {np.mean(ours):.4f}. Friend count: {np.mean(baseline):.4f}.")
    assert np.mean(ours) > 1.1 * np.mean(baseline)


@pytest.mark.parametrize("name", ["ciao", "epinions"])
@pytest.mark.parametrize("graph", ["friends", "friends_as_published"])
def test_check_tells_misaligned_graphs_from_corrected_ones(public_data, name, graph):
    likes, links = (public_data / name / f"{part}.csv.gz" for part in ("train", graph))
    found = json.loads(run("check", "--interactions", likes, "--friends", links, "--json").stdout)
    assert found["ok"] == (found["friend_signal"] > 1.5) == (graph == "friends")


def test_raw_files_need_no_options(public_data):
    def rows(folder, *names):
        inputs = read_inputs(Sources(*(public_data / folder / n for n in names)))
        assert inputs.mismatch is None
        return inputs, [account["counts"]["rows"] for account in inputs.accounts.values()]

    lastfm, counts = rows("lastfm/raw", "user_artists.dat", "user_friends.dat", "artists.dat")
    assert counts == [92_834, 25_434, 17_632]
    lines = (public_data / "lastfm/raw/artists.dat").read_text("utf-8").split("\n")[1:-1]
    assert set(lastfm.catalog.select("item", "title").rows()) == {
        tuple(n.split("\t")[:2]) for n in lines
    }
    assert rows("ciao/raw", "ratings.csv.gz", "trust.csv.gz")[1] == [
        284_086,
        111_781,
    ]
    assert rows("filmtrust", "ratings.txt", "trust.txt")[1] == [35_497, 1_853]
    swapped = Sources(public_data / "filmtrust/trust.txt", public_data / "filmtrust/ratings.txt")
    assert "wrong way round" in read_inputs(swapped).mismatch
