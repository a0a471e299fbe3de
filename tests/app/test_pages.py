"""The explorer and the report, in a real browser."""

import json
import re

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import ids, listed, ok
from tests.processes import Server, run

MARKUP = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def page(needs):
    path = needs("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
        page.on("pageerror", faults.append)
        yield page
        assert not faults
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        browser.close()


def enter(page, label, text):
    page.get_by_label(label, exact=True).and_(page.locator("input")).fill(text)
    page.keyboard.press("Enter")


def test_trying_a_newcomer_by_keyboard_stores_nothing_until_asked(page, models):
    with Server(models) as server:
        popular = ids(ok(server.http.post("/recommendations", json={})))[0]
        ok(server.http.put(f"/items/{popular}", json={"title": MARKUP}))
        requests = []
        page.on("request", lambda request: requests.append((request.method, request.url)))
        page.goto(server.url)
        expect(page.locator("#popular li").first).to_contain_text(MARKUP)
        expect(page.locator("#model")).to_contain_text("NDCG@20")
        expect(page.locator("#personal li").first).to_contain_text("Liked by astronomy-1")

        page.get_by_role("button", name="Remove astronomy-1").press("Enter")
        expect(page.locator("#source")).to_contain_text("Nothing to go on")
        enter(page, "Friends", "pottery-1")
        expect(page.locator("#personal li").first).to_contain_text("Liked by pottery-1")
        enter(page, "Likes", "Weekend jazz kit")
        expect(page.locator("#likes")).to_contain_text("Weekend jazz kit")
        page.locator("#personal button").first.press("Enter")
        expect(page.locator("#likes li")).to_have_count(2)
        expect(page.locator("#personal button").first).to_be_focused()
        assert all(url.startswith(server.url) for _, url in requests)
        assert {url for method, url in requests if method != "GET"} == {
            f"{server.url}/recommendations"
        }

        enter(page, "Keep this newcomer", "a/b")
        expect(page.locator("#for-whom")).to_have_text("For a/b")
        assert ok(server.http.get("/users/a%2Fb"))["friends"] == ["pottery-1"]
        enter(page, "User", "nobody")
        expect(page.get_by_role("alert")).to_contain_text("no user")
        enter(page, "User", "chess-1")
        title = ok(server.http.get(f"/items/{listed(server.http, 'chess-1')[0]}"))["title"]
        expect(page.locator("#personal li").first).to_contain_text(title)


def test_the_explorer_asks_for_the_key(page, models):
    with Server(models, env={"SOCIALJGCF_API_KEY": "right"}) as server:
        page.goto(server.url)
        enter(page, "This service needs its API key", "wrong")
        expect(page.get_by_role("alert")).to_contain_text("not accepted")
        enter(page, "This service needs its API key", "right")
        expect(page.locator("#personal li")).to_have_count(10)


def test_a_page_on_another_origin_cannot_write(page, models, reader):
    with Server(models) as server:
        page.goto(f"{reader.base_url}/healthz")
        send = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: '{\"id\": \"planted\"}'})"
        page.evaluate(send, f"{server.url}/users")
        assert server.http.get("/users/planted").status_code == 404
        page.goto("about:blank")


def test_the_report_splits_by_time_and_says_that_friends_help(page, demo, tmp_path):
    likes = pl.read_csv(demo.interactions).sample(fraction=1, shuffle=True, seed=0)
    likes.with_row_index("timestamp").write_csv(timed := tmp_path / "<img src=x>.csv")
    (tmp_path / "quick.toml").write_text("tune = false\nmax_steps = 20\nembedding_size = 16")
    files = [
        "--interactions",
        timed,
        "--friends",
        demo.friends,
        "--config",
        tmp_path / "quick.toml",
    ]
    summary = run("compare", *files, "--out", tmp_path).stdout
    assert "Do friends help here? Yes." in summary
    assert re.search("in order, .*Trending.*\nFor known users, .*ALS", summary)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["split"].startswith("by time") and list(report["new"]) == ["0", "1", "3", "5"]
    scores = {name: m["ndcg@20"] for name, m in report["new"]["0"]["methods"].items()}
    assert scores["SocialJGCF"]["low"] > scores["Popularity"]["high"]

    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".answer")).to_have_text(report["answer"])
    drawn = (
        "[...document.images].map(image => image.src.startsWith('data:') && image.naturalWidth > 0)"
    )
    assert page.evaluate(drawn) == [True] * 3


def test_the_api_docs_make_calls_under_a_proxys_prefix(page, reader):
    def proxy(route):
        path = route.request.url.removeprefix(f"{reader.base_url}/recs")
        assert path.startswith("/"), route.request.url
        route.fulfill(response=route.fetch(url=f"{reader.base_url}{path}"))

    page.route("**", proxy)
    page.goto(f"{reader.base_url}/recs/docs")
    page.get_by_text("/healthz").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')
    page.goto("about:blank")
