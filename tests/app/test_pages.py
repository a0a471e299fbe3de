"""The API's docs, the report and other sites' pages, in a real browser."""

import json
import re

import polars as pl
from playwright.sync_api import expect

from tests.processes import Server, run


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
    # Labels are drawn at 13 pixels, and shrink with their plot.
    scales = "[...document.images].map(image => image.width / image.naturalWidth)"
    for width in (1200, 810, 700, 375):
        page.set_viewport_size({"width": width, "height": 700})
        page.reload()
        assert min(page.evaluate(scales)) > 0.9, width


def test_the_explorer_leads_to_docs_that_make_calls_under_a_proxys_prefix(page, reader):
    def proxy(route):
        path = route.request.url.removeprefix(f"{reader.base_url}/recs")
        assert path.startswith("/"), route.request.url
        route.fulfill(response=route.fetch(url=f"{reader.base_url}{path}"))

    page.context.route("**", proxy)
    page.goto(f"{reader.base_url}/recs/")
    expect(page.locator("#personal li")).to_have_count(10)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="API docs").click()
    docs = opened.value
    docs.get_by_text("/healthz").click()
    docs.get_by_role("button", name="Try it out").click()
    docs.get_by_role("button", name="Execute").click()
    expect(docs.locator(".live-responses-table")).to_contain_text('"status": "ok"')
    page.context.unroute_all(behavior="ignoreErrors")
