"""`GET /users?q=` and `GET /items?q=`."""

import pytest

from common.limits import MAX_TITLE_LENGTH
from tests.helpers import QUICK, ids, like, ok, problem, train
from tests.processes import Server
from training.data.sources import Sources

TRAINED, LIVE = 3_000, 4_500  # items: several of the search's pieces each
PADDING = "ßİﬁ" * 20  # these change their length when folded


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finding")
    users = [*(f"Émile-{n}" for n in range(29)), "émile"]
    likes = [f"{users[(n + step) % 30]},old-{n}" for n in range(TRAINED) for step in (0, 1)]
    titles = [f"old-{n},{PADDING} Œuvre {n}." for n in range(TRAINED - 1)]
    files = Sources(folder / "likes.csv", None, folder / "items.csv")
    files.interactions.write_text("\n".join(["user,item", *likes]), "utf-8")
    files.items.write_text("\n".join(["item,title", *titles, f"old-{TRAINED - 1},Œuvre"]), "utf-8")
    train(files, folder / "models", config=QUICK)
    with Server(folder / "models") as server:
        live = [{"id": f"new-{n}", "title": f"{PADDING} Étude {n}."} for n in range(LIVE)]
        ok(server.http.put("/items", json=live))
        yield server.http


def items(http, text, k=20):
    return ids(ok(http.get("/items", params={"q": text, "k": k})))


def users(http, text, k=20):
    return ok(http.get("/users", params={"q": text, "k": k}))["users"]


@pytest.mark.parametrize(
    ("age", "word", "count"), [("old", "œuvre", TRAINED - 1), ("new", "éTUDE", LIVE)]
)
def test_every_title_leads_to_its_own_item(http, age, word, count):
    for digit in range(10):
        expected = [f"{age}-{n}" for n in range(count) if n % 10 == digit]
        found = items(http, f"{digit}.", k=1_000)
        assert sorted(item for item in found if item.startswith(age)) == sorted(expected)
    assert items(http, f"{word} 2718.") == [f"{age}-2718"]
    assert items(http, f". {PADDING}") == items(http, f".{PADDING}") == []  # across two titles


def test_a_whole_id_or_title_comes_before_any_that_only_hold_it(http):
    assert items(http, "ŒUVRE", k=1) == [f"old-{TRAINED - 1}"]
    assert users(http, "E\N{COMBINING ACUTE ACCENT}MILE", k=1) == ["émile"]
    ok(http.put("/items/étude", json={}))
    ok(http.put("/items/last", json={"title": "Étude"}))
    assert items(http, "Étude", k=3) == ["étude", "last", "new-0"]
    ok(http.post("/users", json={"id": "ÉMILE"}), 201)
    assert users(http, "ÉMILE", k=2) == ["ÉMILE", "émile"]


def test_what_has_been_replaced_erased_or_taken_back_is_not_found(http):
    ok(http.put("/items/old-7", json={"title": "Renamed 7."}))
    assert (items(http, "renamed"), items(http, "œuvre 7.")) == (["old-7"], [])
    like(http, "passer-by", "unlisted")
    assert (users(http, "PASSER"), items(http, "UNLIST")) == (["passer-by"], ["unlisted"])
    for user in ("passer-by", "Émile-17"):
        ok(http.delete(f"/users/{user}"), 204)
    assert users(http, "passer") == users(http, "Émile-17") == items(http, "unlisted") == []


def test_no_text_lists_the_first_few_and_too_much_is_refused(http):
    assert len(users(http, "", k=3)) == len(items(http, "", k=3)) == 3
    for text in ("x" * (MAX_TITLE_LENGTH + 1), "a\0b"):
        assert "query.q" in problem(http.get("/items", params={"q": text}), 422)
