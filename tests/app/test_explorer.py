"""The explorer, in a real browser the size of a phone."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from common.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH
from model_store.versions import ModelFolder
from tests.helpers import active, held, ids, like, listed, ok, path_of
from tests.processes import Server

MARKUP = "<img src=x onerror=\"document.title='run'\">"
KEY_FIELD = "This service needs its API key"
FIRST_FRIEND = "astronomy-1"  # with whom the page opens


@pytest.fixture(scope="module")
def server(timed_trained, tmp_path_factory):
    """The tests share it, so each writes under ids of its own."""
    with Server(shutil.copytree(timed_trained, tmp_path_factory.mktemp("explorer") / "m")) as one:
        yield one


@pytest.fixture
def page(page):
    page.clock.install()
    return page


@pytest.fixture
def explorer(page, server):
    page.goto(server.url)
    expect(page.locator("#personal li")).to_have_count(10)
    return page


def field(page, label):
    return page.get_by_label(label, exact=True).and_(page.locator("input"))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def enter(page, label, text):
    field(page, label).fill(text)
    page.keyboard.press("Enter")


def expect_chips(page, kind, *names):
    expect(page.locator(f"#{kind} li")).to_have_text([f"{name} ×" for name in names])  # noqa: RUF001


def skip_to_the_next_refresh(page):
    page.clock.fast_forward(3_000)


def sign_up(page, user):
    enter(page, "Keep this newcomer", user)
    expect(page.locator("#for-whom")).to_have_text(f"For {user.strip()}")


def show_user(page, user):
    button(page, "An existing user").click()
    enter(page, "User", user)
    expect(page.locator("#for-whom")).to_have_text(f"For {user}")


def test_trying_a_newcomer_by_keyboard_stores_nothing_until_asked(page, server):
    trending = ids(ok(server.http.get("/trending")))[0]
    ok(server.http.put(f"/items/{trending}", json={"title": MARKUP}))
    requests = []
    page.on("request", lambda request: requests.append((request.method, request.url)))
    page.goto(server.url)
    expect(page.locator("#trending li").first).to_contain_text(MARKUP)
    expect(page.locator("#model")).to_contain_text("NDCG@20")
    expect(page.locator("#personal")).to_contain_text(f"Liked by {FIRST_FRIEND}")

    button(page, f"Remove {FIRST_FRIEND}").press("Enter")
    expect(page.locator("#source")).to_contain_text("Nothing to go on")
    enter(page, "Friends", "pottery-1")
    expect(page.locator("#personal")).to_contain_text("Liked by pottery-1")
    enter(page, "Follows", "film-1")
    expect_chips(page, "follows", "film-1")
    first = page.locator("#personal button").first
    item = first.get_attribute("data-id")
    first.press("Enter")
    expect(page.locator("#items li")).to_have_count(1)
    expect(first).to_be_focused()
    assert all(url.startswith((server.url, "data:")) for _, url in requests)
    assert {url for method, url in requests if method != "GET"} == {f"{server.url}/recommendations"}

    sign_up(page, "a/b")
    stored = held("a/b", friends=["pottery-1"], follows=["film-1"], items=[item])
    assert ok(server.http.get("/users/a%2Fb")) == stored
    enter(page, "User", "nobody")
    expect(page.locator("#find-user")).to_contain_text("No user matches “nobody”")
    enter(page, "User", "chess-1")
    expect(first).to_have_attribute("data-id", listed(server.http, "chess-1")[0])


def test_clicks_that_fail_say_so_in_view_and_are_never_stored(explorer, server):
    page, notice = explorer, explorer.get_by_role("alert")
    enter(page, "Likes", "Chess guide")
    expect_chips(page, "items", "Chess guide")
    third = page.locator("#personal button").nth(2)
    look = "node => ['background', 'border', 'boxShadow'].map(p => getComputedStyle(node)[p])"
    untouched = third.evaluate(look)

    server.kill()
    try:
        third.tap()
        expect(notice).to_have_text("That did not go through. The service did not answer.")
        expect(notice).to_be_in_viewport(ratio=1)
        expect(page.locator("header")).not_to_be_in_viewport()
        assert third.evaluate(look) == untouched
        page.locator("#trending button").first.tap()
        button(page, f"Remove {FIRST_FRIEND}").tap()
        enter(page, "Follows", "film-2")
        button(page, "An existing user").tap()
        enter(page, "Keep this newcomer", "patient")
        expect(notice).to_contain_text("did not confirm")
    finally:
        server.start()

    expect_chips(page, "friends", FIRST_FRIEND)
    expect_chips(page, "items", "Chess guide")
    sign_up(page, "patient")
    stored = held("patient", friends=[FIRST_FRIEND], items=["chess-guide"])
    assert ok(server.http.get("/users/patient")) == stored


def test_a_proxys_error_page_is_put_in_plain_words(explorer):
    explorer.route("**/recommendations", lambda route: route.fulfill(status=502, body="<h1>502"))
    explorer.locator("#personal button").first.click()
    expect(explorer.get_by_role("alert")).to_contain_text("The service did not answer.")


def test_the_page_waits_for_the_first_model_and_for_redis(page, trained, redis_server, tmp_path):
    models, outage, rows = tmp_path / "m", page.locator("#outage"), page.locator("#personal li")
    with Server(models, "--wait-for-model", "--state", redis_server.url, ready="/healthz") as one:
        page.goto(one.url)
        expect(outage).to_contain_text("no model yet")
        shutil.copytree(trained / active(trained), models / active(trained))
        ModelFolder(models).activate(active(trained))
        expect(rows).to_have_count(10, timeout=60_000)

        redis_server.kill()
        page.reload()
        expect(outage).to_contain_text("The state store is not answering")
        expect(rows).to_have_count(0)
        redis_server.start()
        skip_to_the_next_refresh(page)
        expect(rows).to_have_count(10, timeout=60_000)
        expect(outage).to_be_empty()


def test_search_finds_live_users_and_live_titles_in_any_case(explorer, server):
    page = explorer
    ok(server.http.post("/users", json={"id": "Émile"}), 201)
    ok(server.http.put("/items/live-1", json={"title": "Die Straße"}))
    sign_up(page, "maria-new")
    button(page, "A newcomer").click()

    field(page, "Friends").fill("maria")
    button(page, "maria-new").click()
    expect_chips(page, "friends", "maria-new")
    enter(page, "Friends", "Pottery-17")
    enter(page, "Friends", "émile")
    expect_chips(page, "friends", "maria-new", "pottery-17", "Émile")
    enter(page, "Likes", "DIE STRASSE")
    expect_chips(page, "items", "Die Straße")


def test_a_whole_title_is_taken_and_anything_less_is_never_guessed(explorer, server):
    page, matches = explorer, explorer.locator("#find-items .matches li")
    ok(server.http.put("/items", json=[{"id": f"twin-{n}", "title": "Twin"} for n in (1, 2)]))
    enter(page, "Likes", "Jazz journal")
    expect_chips(page, "items", "Jazz journal")
    enter(page, "Likes", "weekend jazz jour")
    expect(matches).to_have_text(["Weekend jazz journal"])
    enter(page, "Likes", "twin")
    expect(matches).to_have_text(["Twin (twin-1)", "Twin (twin-2)"])
    button(page, "Twin (twin-2)").click()
    sign_up(page, "exact")
    assert ok(server.http.get("/users/exact"))["items"] == ["jazz-journal", "twin-2"]


@pytest.mark.parametrize("press", ["double-click", "held-key"])
@pytest.mark.parametrize(("place", "kind"), [("personal", "items"), ("suggestions", "friends")])
def test_a_repeated_press_acts_once(explorer, server, press, place, kind):
    page, user, target = explorer, f"{press}-{kind}", explorer.locator(f"#{place} button").first
    page.set_viewport_size({"width": 1280, "height": 800})  # where a new chip moves no list
    expected = {"friends": [FIRST_FRIEND], "items": []}
    expected[kind].append(target.get_attribute("data-id"))
    target.hover()
    target.focus()
    for count in (1, 2):  # the second comes once another button has taken the first one's place
        if press == "held-key":
            page.keyboard.down("Enter")
        else:
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
        expect(target).not_to_have_attribute("data-id", expected[kind][-1])
    page.keyboard.up("Enter")
    sign_up(page, user)
    assert ok(server.http.get(f"/users/{user}")) == held(user, **expected)
    page.set_viewport_size({"width": 375, "height": 700})


def test_long_and_odd_text_works_or_says_why_not(explorer, server):
    page = explorer
    for label, form, text, answer in [
        ("Friends", "friends", "x" * 300, "No user matches"),
        ("Follows", "follows", "🎷" * MAX_ID_LENGTH, "No user matches"),
        ("Friends", "friends", "x" * (MAX_ID_LENGTH + 1), f"the most is {MAX_ID_LENGTH}"),
        ("Likes", "items", "é" * MAX_TITLE_LENGTH, "No item matches"),
        ("Likes", "items", "x" * (MAX_TITLE_LENGTH + 1), f"the most is {MAX_TITLE_LENGTH:,}"),
    ]:
        field(page, label).fill(text)
        expect(page.locator(f"#find-{form}")).to_contain_text(answer)
    for user, answer in [
        ("..", "cannot ask for the id “..”"),
        (" . ", "cannot ask for the id “.”"),
        ("  ", "Type an id"),
        ("a\tb", "control character"),
        ("x" * (MAX_ID_LENGTH + 1), f"the most is {MAX_ID_LENGTH}"),
        ("jazz-1", "There is already a user “jazz-1”"),
    ]:
        enter(page, "Keep this newcomer", user)
        expect(page.get_by_role("alert")).to_contain_text(answer)
    assert ok(server.http.get("/users?q=."))["users"] == []

    for typed in ("sam ", "50% & #1?", "é" * 300):
        user = typed.strip()
        button(page, "A newcomer").click()
        sign_up(page, typed)
        assert ok(server.http.get(path_of("users", user)))["id"] == user
        show_user(page, "jazz-1")
        show_user(page, user)


def test_the_newcomer_outlives_a_switch_of_modes_and_a_new_key(page, models):
    keys = {"SOCIALJGCF_API_KEY": "right", "SOCIALJGCF_READ_KEY": "reading"}
    with Server(models, env=keys) as server:
        page.goto(server.url)
        for key, answer in (("wrong 🎷", "not accepted"), ("reading", "only gets lists")):
            enter(page, KEY_FIELD, key)
            expect(page.get_by_role("alert")).to_contain_text(answer)
        enter(page, KEY_FIELD, "right")
        enter(page, "Follows", "film-1")
        enter(page, "Likes", "Chess guide")
        show_user(page, "jazz-1")
        enter(page, "Follows", "sailing-50")
        expect(button(page, "Remove sailing-50")).to_be_visible()

        page.route("**/model?", lambda route: route.continue_(headers={"authorization": "old"}))
        skip_to_the_next_refresh(page)
        expect(field(page, KEY_FIELD)).to_be_focused()
        page.unroute_all()
        enter(page, KEY_FIELD, "right")
        expect(button(page, "Remove sailing-50")).to_be_visible()
        button(page, "A newcomer").click()
        expect_chips(page, "friends", FIRST_FRIEND)
        expect_chips(page, "follows", "film-1")
        expect_chips(page, "items", "Chess guide")
        button(page, "An existing user").click()
        expect(button(page, "Remove sailing-50")).to_be_visible()


def test_and_20_more_shows_the_rest(explorer, server):
    items = ok(server.http.get("/items?q=baking&k=26"))["items"]
    people = {
        "friends": [f"hiking-{n}" for n in range(10, 36)],
        "follows": [f"cycling-{n}" for n in range(10, 36)],
    }
    user = {"id": "collector", "items": [item["id"] for item in items], **people}
    ok(server.http.post("/users", json=user), 201)
    show_user(explorer, "collector")
    titles = [item["title"] for item in sorted(items, key=lambda item: item["id"])]
    for kind, names in (people | {"items": titles}).items():
        button(explorer.locator(f"#{kind}"), "and 20 more").click()
        expect(explorer.locator(f"#{kind} li")).to_have_text(names)


def test_the_lists_and_reasons_are_those_of_the_api(explorer, server):
    for name in ("trending", "latest"):
        titles = [
            item.get("title", item["id"]) for item in ok(server.http.get(f"/{name}?k=5"))["items"]
        ]
        assert len(titles) == 5
        expect(explorer.locator(f"#{name} li")).to_contain_text(titles)
    show_user(explorer, "birding-3")
    items = ok(server.http.get("/users/birding-3/recommendations?k=10&explain=true"))["items"]
    signals = [re.compile(item["because"]["signal"], re.IGNORECASE) for item in items]
    expect(explorer.locator("#personal .signal")).to_have_text(signals)
    for place, item in enumerate(items):
        row, because = explorer.locator("#personal li").nth(place), item["because"]
        for friend in because["friends"][:1]:
            expect(row).to_contain_text(f"Liked by {friend}")
        for liked in because["items"][:1]:
            title = ok(server.http.get(f"/items/{liked}"))["title"]
            expect(row).to_contain_text(f"Goes with {title}")
    expect(explorer.locator("#personal")).to_contain_text(re.compile("Liked by.*Goes with"))


def test_a_friends_like_arrives_and_can_be_taken_back(explorer, server):
    page, what = explorer, "What they like: a title, or a new id"
    before = ok(server.http.get(f"/users/{FIRST_FRIEND}"))
    enter(page, what, before["items"][0])  # taking this back would lose a real like
    expect(page.get_by_role("alert")).to_contain_text("has already met")

    enter(page, what, "just-out")
    row = page.locator("#personal li", has_text="just-out")
    expect(row).to_contain_text(f"Liked by {FIRST_FRIEND}")
    expect(page.locator("#news")).to_contain_text(re.compile(r"It is number \d+ in the list"))
    button(page, f"Take back: {FIRST_FRIEND} likes just-out").click()
    expect(row).to_have_count(0)
    assert ok(server.http.get(f"/users/{FIRST_FRIEND}")) == before

    like(server.http, FIRST_FRIEND, "from-the-app")
    skip_to_the_next_refresh(page)
    expect(page.locator("#personal")).to_contain_text("from-the-app")
    ok(server.http.delete(f"/users/{FIRST_FRIEND}/interactions/from-the-app"), 204)
