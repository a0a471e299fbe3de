"""Everyone's events count in the very next list, and in the same way on every worker."""

import json
import shutil
from dataclasses import replace
from random import Random

import numpy as np
import polars as pl
import pytest

from live_state.events import ACTIVITY_WINDOW
from model_store.manifest import Learned
from model_store.versions import ModelFolder
from ranking.overlay import Overlay
from ranking.timeline import COUNT
from tests.helpers import (
    add_version,
    ids,
    like,
    listed,
    ok,
    recommendations,
    train,
    wait_for_version,
)
from tests.processes import Server, run
from training.data.timeline import in_time_order


@pytest.fixture(params=["without times", "with times"])
def either(request, tmp_path):
    """A models folder of each kind."""
    name = "trained" if request.param == "without times" else "timed_trained"
    return shutil.copytree(request.getfixturevalue(name), tmp_path / "models")


def top(http, path, **query):
    return ids(ok(http.get(path, params=query)))


def test_a_friends_like_shows_and_a_strangers_does_not(either):
    with Server(either) as server:
        http = server.http
        ok(
            http.post("/users", json={"id": "me", "follows": ["jazz-2"], "items": ["jazz-kit"]}),
            201,
        )
        like(http, "film-1", "a-strangers")
        like(http, "jazz-2", "a-friends")
        found = {
            item["id"]: item["because"]
            for item in recommendations(http, "me", explain=True)["items"]
        }
        assert found["a-friends"] == {"signal": "friends", "friends": ["jazz-2"], "items": []}
        assert "a-strangers" not in found and all(because["signal"] for because in found.values())
        assert "a-strangers" in listed(http, "me", k=1000)
        ok(http.delete("/users/jazz-2/interactions/a-friends"), 204)
        assert "a-friends" not in listed(http, "me", k=1000)


def test_a_new_item_is_served_from_its_entry_alone(either, tmp_path):
    with Server(either) as server:
        http = server.http
        ok(http.post("/users", json={"id": "fan", "follows": ["film-1"]}), 201)
        ok(
            http.put(
                "/items/solo", json={"author": "film-1", "categories": ["pottery"], "title": "Solo"}
            )
        )
        assert "solo" in listed(http, "fan") and "solo" in listed(http, "pottery-1")
        assert "solo" not in listed(http, "film-1", k=1000) + listed(http, "fan", exclude="solo")
        assert "solo" in listed(http, "jazz-1", k=100, category="pottery")
        assert not any(
            "pottery" in i or i == "solo"
            for i in listed(http, "fan", k=1000, exclude_category="pottery")
        )
        assert top(http, "/latest")[0] == "solo" and top(http, "/latest", category="jazz")[:1] != [
            "solo"
        ]
        assert all("pottery" in item for item in top(http, "/items/solo/similar", k=5))
        assert "solo" in top(http, "/items/pottery-kit/similar")
        run("export", "--out", tmp_path / "lists.csv", "--models", either)
        assert (
            pl.read_csv(tmp_path / "lists.csv").filter(user="fan", item="solo")["title"].item()
            == "Solo"
        )
        ok(http.put("/users/fan/blocks/film-1"), 204)
        assert "solo" not in listed(http, "fan", k=1000)
        ok(http.delete("/items/solo"), 204)
        assert "solo" not in listed(http, "pottery-1", k=1000) + top(http, "/latest")


def test_latest_is_in_order_and_full_whatever_is_hidden_or_dated_again(either):
    random = Random(0)
    with Server(either) as server:
        http = server.http
        dates = {i["id"]: i["score"] for i in ok(http.get("/latest?k=1000"))["items"]}
        edited = [*list(dates)[:30], *(f"post-{n}" for n in range(60))]
        times = random.sample(range(10**9, 17 * 10**8), len(edited))
        dates |= dict(zip(edited, times, strict=True))
        ok(http.put("/items", json=[{"id": item, "published": dates[item]} for item in edited]))
        newest = sorted(dates, key=dates.get, reverse=True)
        hidden = {*newest[:40], *[item for item in newest if item in edited][:25]}
        ok(http.put("/items", json=[{"id": item, "hidden": True} for item in hidden]))
        like(http, "jazz-1", "only-liked")
        expected = ["only-liked", *(item for item in newest if item not in hidden)]
        for k in (1, 3, 20, 1000):
            assert top(http, "/latest", k=k) == expected[:k]


def test_with_times_friends_alone_give_mostly_their_circles_items(timed_trained, tmp_path):
    hobbies = [
        "jazz",
        "baking",
        "chess",
        "hiking",
        "pottery",
        "cycling",
        "gardening",
        "astronomy",
        "sailing",
        "film",
    ]
    with Server(shutil.copytree(timed_trained, tmp_path / "models")) as server:
        suited = 0
        for hobby in hobbies:
            body = {"friends": [f"{hobby}-1", f"{hobby}-2"], "k": 10}
            suited += sum(
                hobby in item for item in ids(ok(server.http.post("/recommendations", json=body)))
            )
    assert suited >= 70


def test_without_times_no_reason_names_a_signal_that_has_no_weight(models):
    with Server(models) as server:
        deep = listed(server.http, "jazz-1", k=1000)[-20:]
        like(server.http, "a-stranger", *deep[:10], "film-kit", *deep[10:])
        like(server.http, "jazz-1", "film-kit")
        items = recommendations(server.http, "jazz-1", k=1000, explain=True)["items"]
        assert {item["because"]["signal"] for item in items} == {"taste"}


def test_a_reason_names_only_a_signal_that_offered_the_item(timed_trained, tmp_path):
    with Server(shutil.copytree(timed_trained, tmp_path / "models")) as server:
        for body, silent in (
            ({"follows": ["jazz-1"]}, "next"),
            ({"items": ["jazz-kit"]}, "friends"),
        ):
            reply = ok(
                server.http.post("/recommendations", json=body | {"explain": True, "k": 300})
            )
            signals = [item["because"]["signal"] for item in reply["items"]]
            assert silent not in signals and 0 < signals.count("trending") <= 75


def test_a_trend_takes_several_people_and_goes_with_them(either):
    with Server(either) as server:
        http, crowd = server.http, [f"chess-{n}" for n in range(1, 41)]
        for user in crowd:
            like(http, user, "rising")
        for _ in range(30):
            like(http, "pusher", "pushed")
            ok(http.delete("/users/pusher/interactions/pushed"), 204)
        like(http, "pusher", *["pushed"] * 100)
        ok(
            http.post(
                "/interactions",
                json=[{"user": f"late-{n}", "item": "old-news", "time": 10**9} for n in range(20)],
            )
        )
        assert (
            top(http, "/trending")[0]
            == ids(ok(http.post("/recommendations", json={})))[0]
            == "rising"
        )
        assert not {"pushed", "old-news"} & {*top(http, "/trending")}
        for user in crowd[:4]:
            ok(http.delete(f"/users/{user}/interactions/rising"), 204)
        for user in crowd[4:]:
            ok(http.delete(f"/users/{user}"), 204)
        assert "rising" not in top(http, "/trending", k=1000)


def test_every_worker_gives_the_same_lists_and_keeps_their_promises(either, state):
    random, hobbies = Random(0), ("jazz", "film", "chess")
    users = [f"{hobby}-{n}" for hobby in (*hobbies, "new") for n in range(1, 6)]
    items = [
        f"{hobby}-{thing}" for hobby in (*hobbies, "new") for thing in ("kit", "club", "guide", "x")
    ]
    paths = [
        "/trending",
        "/latest",
        "/items/new-kit/similar",
        *(f"/users/{u}/recommendations" for u in users[1:]),
    ]

    def lists(http):
        return [top(http, path, k=60) for path in paths]

    with Server(either, "--state", state) as server:
        http = server.http
        for step in range(400):
            user, item = random.choice(users), random.choice(items)
            like(http, user, item, kind=random.choice(["like", "like", "view", "seen", "dislike"]))
            if step % 20 == 0:
                ok(
                    http.put(
                        f"/items/{item}",
                        json={"author": user, "categories": [random.choice(hobbies)]},
                    )
                )
                ok(
                    http.put(
                        f"/users/{user}/follows/{random.choice([u for u in users if u != user])}"
                    ),
                    204,
                )
                listed(http, user)
        ok(http.delete(f"/users/{users[0]}"), 204)
        before = lists(http)
        with Server(either, "--state", state) as restarted:
            assert lists(restarted.http) == before
        ModelFolder(either).activate(version := add_version(either))
        wait_for_version(http, version)
        assert lists(http) == before

        for path in ("/trending", "/users/new-1/recommendations", "/users/film-2/recommendations"):
            whole, pages, cursor = top(http, path, k=1000), [], ""
            assert all(top(http, path, k=k) == whole[:k] for k in (1, 20, 70, 400))
            while cursor is not None:
                reply = ok(http.get(path, params={"k": 90, "cursor": cursor}))
                scores = [item["score"] for item in reply["items"]]
                assert scores == sorted(scores, reverse=True)
                pages, cursor = pages + ids(reply), reply["next_cursor"]
            assert sorted(pages) == sorted(whole) == sorted(set(whole))


def test_evaluate_replays_as_the_service_does(timed_demo, tmp_path):
    rows = pl.read_csv(timed_demo.interactions)
    rows.head(-300).write_csv(tmp_path / "train.csv")
    later = rows.tail(300).with_columns(pl.col("user").replace("jazz-1", "a newcomer"))
    later.write_csv(tmp_path / "test.csv")
    files = replace(timed_demo, interactions=tmp_path / "train.csv", items=None)
    assert (
        "for trending"
        in train(files, tmp_path, config="tune = false\nsteps = 0\nembedding_size = 16").stdout
    )
    found = json.loads(
        run(
            "evaluate", "--replay", "--json", "--test", tmp_path / "test.csv", "--models", tmp_path
        ).stdout
    )
    gains = []
    with Server(tmp_path) as server:
        for user, item, time in later.iter_rows():
            reply = server.http.get(f"/users/{user}/recommendations")
            shown = ids(
                ok(reply if reply.is_success else server.http.post("/recommendations", json={}))
            )
            gains.append(1 / np.log2(shown.index(item) + 2) if item in shown else 0)
            like(server.http, user, item, time=time)
        scores = ok(server.http.get("/model"))["replay"]
    assert found["replay"] == pytest.approx(
        {"events": 300, "ndcg@20": np.mean(gains), "recall@20": np.mean(np.sign(gains))}
    )
    assert scores["ndcg"] > max(
        scores["trending_ndcg"], scores["friends_ndcg"], scores["next_ndcg"]
    )


@pytest.mark.parametrize(
    ("order", "seconds_apart", "kept"),
    [(None, 60, 5_000), (None, 0, 0), (None, 0.01, 0), ("user", 60, 0), ("item", 60, 0)],
)
def test_times_that_mark_an_import_are_not_used(order, seconds_apart, kept):
    rows = pl.DataFrame(np.random.default_rng(0).integers(300, size=(5_000, 2)), ["user", "item"])
    rows = rows.sort(order) if order else rows
    times = (pl.int_range(5_000) * seconds_apart * 1_000).cast(int)
    assert len(in_time_order(rows.with_columns(time=times))) == kept


def test_the_window_forgets_as_if_the_worker_had_started_later(trained):
    model, random = ModelFolder(trained).load().model, np.random.default_rng(0)
    count = ACTIVITY_WINDOW + 50_000
    pairs = np.divmod(random.permutation(3_000 * 400)[:count], 400)
    events = [
        ("l", n, f"u{u}", f"i{i}", "1", n, n, n)
        for n, u, i in zip(range(1, count + 1), *pairs, strict=True)
    ]

    def counts(first):
        overlay = Overlay(model, Learned(), None)
        for start in range(first, count, 50_000):
            overlay.apply_activity(events[start : start + 50_000], start + 50_000, start + 50_000)
        return overlay.timeline.items[
            [overlay.catalog.ids.row(f"i{n}") for n in range(400)], : COUNT + 1
        ]

    assert (found := counts(0)) == pytest.approx(counts(50_000))
    assert found[:, COUNT].sum() == ACTIVITY_WINDOW
