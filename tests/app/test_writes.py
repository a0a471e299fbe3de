"""Writes show in the very next reply, on both stores."""

import time
from random import Random

import polars as pl
import pytest

from tests.helpers import ODD_IDS, held, ids, like, listed, ok, path_of, problem, recommendations
from tests.processes import Server, run


def test_signing_up(http):
    body = {"id": "new", "friends": ["jazz-1", "later", 5], "items": ["jazz-kit", "unreleased"]}
    unknown = {"id": "new", "unknown_friends": ["later", "5"], "unknown_items": ["unreleased"]}
    assert ok(http.post("/users", json=body), 201) == unknown | {"ignored_users": []}
    assert ok(http.post("/users", json=body | {"friends": ["later", "5", "jazz-1"]}))["id"] == "new"
    problem(http.post("/users", json={"id": "new"}), 409)
    problem(http.post("/users", json={"id": "jazz-1"}), 409)
    assert ok(http.get("/users/new")) == held(
        "new", friends=["5", "jazz-1", "later"], items=body["items"]
    )
    assert "new" in ok(http.get("/users/jazz-1"))["friends"]
    assert recommendations(http, "new")["source"] == "social"
    assert "jazz-kit" not in listed(http, "new", k=1000)
    problem(http.get("/users/later"), 404)
    ok(http.post("/users", json={"id": "later"}), 201)
    assert ok(http.get("/users/later"))["friends"] == ["new"]


def test_friends_who_are_all_newcomers_count_once_they_have_tastes(http):
    ok(http.post("/users", json={"id": "a", "friends": ["b"]}), 201)
    assert recommendations(http, "a")["source"] == "popular"
    like(http, "b", "sailing-guide", "sailing-kit", "sailing-club")
    reply = recommendations(http, "a", k=5, explain=True)
    assert reply["source"] == "social" and all("sailing" in item for item in ids(reply))
    assert ["b"] in [item["because"]["friends"] for item in reply["items"]]


def test_likes_move_a_trained_user_and_sightings_only_exclude(http):
    before = listed(http, "jazz-1", k=100)
    like(http, "jazz-1", before[0], kind="seen")
    assert listed(http, "jazz-1", k=99) == before[1:]
    assert listed(http, "jazz-1") == before[1:21]
    films = listed(http, "jazz-1", category="film", k=15)
    like(http, "jazz-1", films[0])
    assert len(set(listed(http, "jazz-1")) & set(before[:21])) >= 15
    like(http, "jazz-1", *films)
    like(http, "jazz-1", *films, kind="seen")
    after = listed(http, "jazz-1", k=100)
    assert not set(films) & set(after)
    assert sum("film" in item for item in after) > sum("film" in item for item in before)
    for item in [before[0], *films]:
        ok(http.delete(f"/users/jazz-1/interactions/{item}"), 204)
    assert listed(http, "jazz-1", k=100) == before
    assert recommendations(http, "jazz-1")["source"] == "model"


def test_a_remembered_user_follows_changes_that_are_not_in_their_record(http):
    ok(http.post("/users", json={"id": "pal", "items": ["chess-guide"]}), 201)
    ok(http.post("/users", json={"id": "me", "friends": ["pal", "late"]}), 201)
    like(http, "me", "not-listed-yet", kind="seen")
    assert recommendations(http, "me")["source"] == "social"
    ok(http.put("/items/not-listed-yet", json={"title": "Listed now"}))
    assert "not-listed-yet" in listed(http, "pal", k=1000)
    assert "not-listed-yet" not in listed(http, "me", k=1000)
    ok(http.post("/recommendations", json={"user": "me", "items": ["jazz-guide"]}))
    assert "jazz-guide" in listed(http, "me", k=1000)
    ok(http.delete("/users/pal"), 204)
    assert recommendations(http, "me")["source"] == "popular"
    assert ok(http.get("/users/me"))["friends"] == ["late"]
    like(http, "late", "film-guide")
    assert recommendations(http, "me")["source"] == "social"


def test_a_bad_row_stops_the_whole_batch(http):
    rows = [{"user": "x", "item": "jazz-kit"}, {"user": "x", "item": "y", "kind": "love"}]
    assert "body.1.kind" in problem(http.post("/interactions", json=rows), 422)
    problem(http.get("/users/x"), 404)


def test_the_catalog_applies_on_every_path(http, models, state, tmp_path):
    top = listed(http, "jazz-1")[0]
    title = ok(http.get(f"/items/{top}"))["title"]
    assert ok(http.put(f"/items/{top}", json={"hidden": True}))["title"] == title
    batch = {"users": ["jazz-1"], "k": 20}
    lists = [
        listed(http, "jazz-1"),
        ids(ok(http.post("/recommendations", json={"k": 1000}))),
        ids(ok(http.post("/recommendations", json={"friends": ["jazz-1"], "k": 1000}))),
        ids(ok(http.post("/recommendations", json={"allow": [top, "film-kit"]}))),
        ids(ok(http.post("/recommendations/batch", json=batch))["results"][0]),
        ids(ok(http.get("/items/film-kit/similar?k=1000"))),
    ]
    assert [len(found) for found in lists] == [20, 599, 599, 1, 20, 598]
    run("export", "--out", tmp_path / "all.parquet", "--models", models, "--state", state)
    assert not any(
        top in found for found in [*lists, pl.read_parquet(tmp_path / "all.parquet")["item"]]
    )

    old = ok(http.get(f"/items/{top}"))["categories"]
    ok(http.put(f"/items/{top}", json={"hidden": False, "title": "New", "categories": ["sale"]}))
    assert [i["title"] for i in recommendations(http, "jazz-1", category="sale")["items"]] == [
        "New"
    ]
    assert top not in listed(http, "jazz-1", category=old, k=1000)
    assert ok(http.put("/items/fresh", json={}))["id"] == "fresh"


def test_category_filters_follow_every_edit(http, demo):
    random, names = Random(0), ["jazz", "film", "kit", "sale", "new"]
    trained = pl.read_csv(demo.items).select("item", "categories").iter_rows()
    catalog = {item: set(categories.split("|")) for item, categories in trained}
    edited = ["jazz-kit", "film-kit", "jazz-guide", "chess-kit", "new-1", "new-2", "new-3"]
    for _ in range(30):
        edits = {i: random.sample(names, random.randrange(3)) for i in random.sample(edited, 2)}
        ok(http.put("/items", json=[{"id": i, "categories": c} for i, c in edits.items()]))
        catalog |= {item: set(categories) for item, categories in edits.items()}
        wanted, excluded = (random.sample(names, random.randrange(3)) for _ in range(2))
        query = {"k": 1000, "category": wanted, "exclude_category": excluded}
        assert sorted(ids(ok(http.get("/trending", params=query)))) == sorted(
            item
            for item, own in catalog.items()
            if own.isdisjoint(excluded) and not (wanted and own.isdisjoint(wanted))
        )


def test_erasure(http, models, state, tmp_path):
    friend = ok(http.get("/users/jazz-1"))["friends"][0]
    ok(http.post("/users", json={"id": "new", "friends": ["jazz-1"]}), 201)
    ok(http.delete("/users/jazz-1"), 204)
    problem(http.get("/users/jazz-1/recommendations"), 404)
    assert recommendations(http, "new")["source"] == "popular"
    paths = [
        f"/users/{friend}",
        f"/users/{friend}/recommendations?explain=true&k=500",
        "/users/new",
    ]
    for path in [*paths, "/users/jazz-2/similar?k=1000", "/users?k=1000"]:
        assert '"jazz-1"' not in str(ok(http.get(path))).replace("'", '"')
    for extra, column in (([], "user"), (["--vectors"], "id")):
        run(
            "export",
            "--out",
            tmp_path / "out.parquet",
            "--models",
            models,
            "--state",
            state,
            *extra,
        )
        assert {"jazz-1", "new"} & set(pl.read_parquet(tmp_path / "out.parquet")[column]) == {"new"}
    ok(http.post("/users", json={"id": "jazz-1"}), 201)
    assert ok(http.get("/users/jazz-1")) == held("jazz-1")


def test_late_writes_for_an_erased_id_are_ignored_and_reported(http):
    like(http, "gone", "jazz-kit")
    ok(http.delete("/users/gone"), 204)
    rows = [{"user": user, "item": "film-kit", "kind": "seen"} for user in ("gone", "jazz-1")]
    reply = ok(http.post("/interactions", json=rows))
    assert (reply["accepted"], reply["ignored_users"]) == (1, ["gone"])
    assert http.put("/users/jazz-1/friends/gone").headers["x-ignored-users"] == "gone"
    assert http.put("/users/gone/friends/jazz-1").headers["x-ignored-users"] == "gone"
    assert "x-ignored-users" not in http.put("/users/nobody/friends/jazz-1").headers
    assert ok(http.post("/users", json={"id": "a", "follows": ["gone"]}), 201)["ignored_users"] == [
        "gone"
    ]
    problem(http.get("/users/gone"), 404)
    ok(http.post("/users", json={"id": "gone"}), 201)
    rows = [
        {"user": "gone", "item": "x", "kind": "dislike", "time": t} for t in (1_700_000_000, None)
    ]
    reply = ok(http.post("/interactions", json=rows))
    assert (reply["accepted"], reply["ignored_users"]) == (1, ["gone"])
    assert [ok(http.get(f"/users/{user}")) for user in ("gone", "a")] == [
        held("gone", dislikes=["x"]),
        held("a"),
    ]


def test_an_event_before_signing_up_is_kept_and_no_obstacle(http):
    like(http, "early", "jazz-kit")
    ok(http.post("/users", json={"id": "early", "friends": ["film-1"]}), 201)
    assert ok(http.get("/users/early")) == held("early", friends=["film-1"], items=["jazz-kit"])
    like(http, "jazz-1", "film-kit")
    problem(http.post("/users", json={"id": "jazz-1"}), 409)


@pytest.mark.parametrize(
    "time", ["2999-01-01T00:00:00Z", 1_700_000_000_000, "2024-03-01T12:00", "1", True]
)
def test_a_time_that_is_unclear_or_far_ahead_is_refused(reader, time):
    reply = reader.post("/interactions", json=[{"user": "a", "item": "b", "time": time}])
    assert "body.0.time" in problem(reply, 422)


def test_a_clock_that_runs_ahead_does_not_beat_a_later_undoing(http):
    like(http, "a", "jazz-kit", time=time.time() + 600)
    ok(http.delete("/users/a/interactions/jazz-kit"), 204)
    assert ok(http.get("/users/a")) == held("a")


def test_followers_move_no_list_and_ended_links_are_not_suggested(http):
    def suggested(user, **query):
        return [
            u["id"]
            for u in ok(http.get(f"/users/{user}/similar", params={"k": 600, **query}))["users"]
        ]

    before, (first, second, third, *_) = listed(http, "jazz-1"), suggested("jazz-1")
    for n in range(1, 21):
        ok(http.put(f"/users/film-{n}/follows/jazz-1"), 204)
    assert listed(http, "jazz-1") == before
    friend = ok(http.get("/users/jazz-1"))["friends"][0]
    ok(http.delete(f"/users/jazz-1/friends/{friend}"), 204)
    ok(http.put(f"/users/jazz-1/blocks/{first}"), 204)
    ok(http.put(f"/users/{second}/blocks/jazz-1"), 204)
    assert not {friend, first, second, third} & {*suggested("jazz-1", exclude=third)}


def test_contacts_and_sightings_do_not_crowd_out_a_new_friend(http):
    like(http, "zed", "sailing-guide", "sailing-kit")
    like(http, "zed", *(f"other-{n}" for n in range(1_500)), kind="seen")
    ok(http.post("/users", json={"id": "a", "friends": ["zed", *range(300)]}), 201)
    reply = recommendations(http, "a", k=5)
    assert reply["source"] == "social" and all("sailing" in item for item in ids(reply))
    assert len(ok(http.get("/users/zed"))["seen"]) == 1_500


def test_the_catalog_takes_bulk_writes_whole_or_not_at_all(http):
    edit = {"id": "a/b", "title": "A", "author": 7, "published": "2024-03-01T21:00:00+09:00"}
    problem(http.put("/items", json=[edit, {"id": "c", "published": "soon"}]), 422)
    problem(http.get("/items/a%2Fb"), 404)
    many = [{"id": n, "categories": ["sale"]} for n in range(9_999)]
    assert ok(http.put("/items", json=[edit, *many])) == {"accepted": 10_000}
    ok(http.delete("/items/a%2Fb"), 204)
    assert ok(http.get("/items/a%2Fb")) == edit | {
        "author": "7", "published": "2024-03-01T12:00:00Z", "categories": [], "hidden": True
    }  # fmt: skip
    assert ok(http.get("/items/9998"))["categories"] == ["sale"]


def test_hidden_items_and_likes_taken_back_are_no_reasons(http):
    def reasons():
        return {
            i["id"]: i["because"] for i in recommendations(http, "jazz-1", explain=True)["items"]
        }

    item, because = next(pair for pair in reasons().items() if pair[1]["friends"])
    own, friend = because["items"][0], because["friends"][0]
    ok(http.delete(f"/items/{own}"), 204)
    ok(http.delete(f"/users/{friend}/interactions/{item}"), 204)
    assert not any(own in because["items"] for because in reasons().values())
    assert friend not in reasons().get(item, {"friends": []})["friends"]


def test_odd_ids_stay_exact(http):
    for name in ODD_IDS:
        ok(http.post("/users", json={"id": name, "items": [name]}), 201)
        ok(http.put(path_of("users", "jazz-1", "friends", name)), 204)
    for name in ODD_IDS:
        expected = held(name, friends=["jazz-1"], items=[name])
        assert ok(http.get(path_of("users", name))) == expected
    problem(http.post("/users", json={"id": 2**63 + 1}), 409)


def test_two_servers_read_each_others_writes_at_once(http, models, state):
    with Server(models, "--state", state, "--workers", 2) as other:
        for writer, reader in [(http, other.http), (other.http, http)] * 10:
            liked, hidden = listed(reader, "jazz-1", k=2)
            like(writer, "jazz-1", liked)
            ok(writer.put(f"/items/{hidden}", json={"hidden": True}))
            assert not {liked, hidden} & set(listed(reader, "jazz-1"))
