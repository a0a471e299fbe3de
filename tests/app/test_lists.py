"""Lists for trained users and visitors. Nothing here writes."""

import numpy as np
import polars as pl
import pytest

from model_store.versions import ModelFolder
from ranking.scorer import Scorer
from tests.helpers import ids, listed, ok, problem, recommendations


def visitor(reader, **body):
    return ok(reader.post("/recommendations", json=body))


def test_served_lists_hold_nearly_all_that_scoring_every_item_gives(reader, trained):
    model, shares = ModelFolder(trained).load().model, {20: [], 300: []}
    scorer = Scorer(model.tables)
    for row in range(0, len(model.users), 23):
        profile = scorer.trained_profile(row)
        query = scorer.query(profile)
        scores = model.tables.item_vectors.astype(float) @ query.vector
        scores[query.boosted] += query.boosts
        scores[profile.likes] = -np.inf
        for k in shares:
            items = recommendations(reader, model.users.ids[row], k=k)["items"]
            exact = scores[[model.items.row(item["id"]) for item in items]]
            assert [item["score"] for item in items[:5]] == pytest.approx(exact[:5], abs=1e-3)
            shares[k].append(np.mean(exact >= np.sort(scores)[-k]))
    assert min(map(np.mean, shares.values())) >= 0.99
    search = ok(reader.get("/model"))["search"]
    assert search["kind"] in ("flat", "quantized") and search["recall"] >= 0.99


def test_a_list_has_everything_but_the_users_own_items(reader, demo):
    reply = recommendations(reader, "jazz-1", k=1000)
    own = set(pl.read_csv(demo.interactions).filter(user="jazz-1")["item"])
    assert sorted(ids(reply)) == sorted(set(pl.read_csv(demo.items)["item"]) - own)
    assert (reply["user_id"], reply["source"], reply["next_cursor"]) == ("jazz-1", "model", None)
    assert all(item.keys() == {"id", "score", "title"} for item in reply["items"])


def test_a_shorter_list_is_a_prefix(reader):
    longest = listed(reader, "chess-3", k=1000)
    assert listed(reader, "chess-3") == longest[:20]
    for k in (1, 50, 51, 201):
        assert listed(reader, "chess-3", k=k) == longest[:k]


def test_friends_alone_give_their_circles_items(reader):
    reply = visitor(reader, friends=[f"baking-{n}" for n in range(1, 6)], k=10)
    assert reply["source"] == "social"
    assert sum("baking" in item for item in ids(reply)) >= 8


def test_with_nothing_to_go_on_the_list_is_popular(reader, demo):
    counts = pl.read_csv(demo.interactions)["item"].value_counts(sort=True)["count"]
    reply = visitor(reader, friends=["nobody"], items=["nothing"], k=30)
    assert reply["source"] == "popular"
    assert [item["score"] for item in reply["items"]] == counts[:30].to_list()
    assert visitor(reader, items=["jazz-guide"])["source"] == "history"


@pytest.mark.parametrize(
    "who", [{"user": "jazz-1"}, {"friends": ["jazz-1"]}, {"items": ["film-kit"]}, {}]
)
def test_filters_keep_the_order_and_fill_the_list(reader, demo, who):
    everything = ids(visitor(reader, **who, k=1000))
    catalog = dict(pl.read_csv(demo.items).select("item", "categories").iter_rows())
    wanted = [item for item in everything if {"pottery", "kit"} & {*catalog[item].split("|")}]
    assert ids(visitor(reader, **who, category=["pottery", "kit"])) == wanted[:20]
    assert ids(visitor(reader, **who, exclude=everything[:45])) == everything[45:65]
    assert ids(visitor(reader, **who, allow=[*everything[-3:], "unknown"])) == everything[-3:]
    assert ids(visitor(reader, **who, allow=[])) == ids(visitor(reader, **who, category="no")) == []


def test_query_filters_are_repeatable(reader):
    first = listed(reader, "jazz-1", category=["film", "chess"])
    assert all("film" in item or "chess" in item for item in first)
    assert (
        listed(reader, "jazz-1", category=["film", "chess"], exclude=first[:2], k=18) == first[2:]
    )


def test_pages_add_up_to_the_whole_list(reader):
    pages, cursor = [], ""
    while cursor is not None:
        reply = recommendations(reader, "film-2", k=37, cursor=cursor)
        pages, cursor = pages + ids(reply), reply["next_cursor"]
    assert pages == listed(reader, "film-2", k=1000)


def test_reasons_are_the_users_own_friends_and_items(reader):
    user = ok(reader.get("/users/jazz-1"))
    items = recommendations(reader, "jazz-1", explain=True)["items"]
    assert any(item["because"]["friends"] for item in items)
    for item in items:
        assert item["because"]["items"] and set(item["because"]["items"]) <= set(user["items"])
        for friend in item["because"]["friends"]:
            assert friend in user["friends"]
            assert item["id"] in ok(reader.get(f"/users/{friend}"))["items"]


def test_one_unknown_user_does_not_fail_a_batch(reader):
    body = {"users": ["jazz-1", "nobody", "film-1"], "k": 3}
    first, missing, last = ok(reader.post("/recommendations/batch", json=body))["results"]
    assert (ids(first), ids(last)) == (listed(reader, "jazz-1", k=3), listed(reader, "film-1", k=3))
    assert missing["error"]["status"] == 404


def test_similar_items_and_people_are_of_the_same_circle(reader):
    items = ids(ok(reader.get("/items/chess-guide/similar?k=10")))
    assert "chess-guide" not in items and sum("chess" in item for item in items) >= 8
    narrow = ids(ok(reader.get("/items/chess-guide/similar?k=5&category=film&exclude=film-guide")))
    assert len(narrow) == 5 and all("film" in item and item != "film-guide" for item in narrow)
    people = [user["id"] for user in ok(reader.get("/users/chess-1/similar?k=10"))["users"]]
    assert sum("chess" in user for user in people) >= 6
    assert not {"chess-1", *ok(reader.get("/users/chess-1"))["friends"]} & {*people}


def test_users_and_items_can_be_found_by_text(reader):
    assert ok(reader.get("/users?q=JAZZ-5&k=5")) == {"users": ["jazz-5", "jazz-50"]}
    assert ids(ok(reader.get("/items?q=weekend jazz kit"))) == ["weekend-jazz-kit"]


def test_an_unknown_user_is_pointed_to_sign_up(reader):
    assert "POST /users" in problem(reader.get("/users/nobody/recommendations"), 404)
    problem(reader.get("/items/nothing/similar"), 404)
    problem(reader.get("/no/such/path"), 404)
    assert reader.patch("/users/jazz-1").headers["allow"] == "GET, DELETE"


@pytest.mark.parametrize(
    "query",
    ["k=0", "k=1001", "k=x", "k=", "cursor=!", "offset=10", "categories=jazz", "exclude=%ff"],
)
def test_a_bad_query_is_a_422(reader, query):
    assert problem(reader.get(f"/users/jazz-1/recommendations?{query}"), 422).startswith("query")


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b'{"id": ""}', b'{"id": 1.5}', b'{"id": true}', b'{"id": "a\\u0000"}',
     b'{"id": "\\ud800"}', b'{"id": "a", "friends": "b"}', b'{"id": "a", "freinds": []}',
     b"[" * 100_000],
    ids=lambda body: body[:30].decode(),
)  # fmt: skip
def test_a_malformed_body_is_a_422(reader, body):
    assert problem(reader.post("/users", content=body), 422).startswith("body")
