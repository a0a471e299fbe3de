"""The service behind a real nginx, set up as docs/deployment.md says."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from common.limits import MAX_BODY_BYTES, MAX_PAGED_ITEMS
from tests.helpers import ODD_IDS, ROOT, ids, listed, ok, path_of, problem, recommendations
from tests.processes import HttpProcess, Server, free_port

PAGE = (ROOT / "docs/deployment.md").read_text()
FRAME = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    include site.conf;
}
"""


@pytest.fixture(scope="module")
def nginx_before(needs, tmp_path_factory):
    @contextmanager
    def start(service):
        """Gives a client whose calls go under the prefix."""
        folder, port = tmp_path_factory.mktemp("nginx"), free_port()
        (site,) = re.findall(r"```nginx\n(.*?)```", PAGE, re.DOTALL)
        site = site.replace("listen 80;", f"listen 127.0.0.1:{port};")
        (folder / "site.conf").write_text(site.replace(":8000;", f":{service.base_url.port};"))
        (folder / "nginx.conf").write_text(FRAME)
        command = [needs("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with HttpProcess(command, port, ready="/recs/readyz") as nginx:
            nginx.http.base_url = f"{nginx.url}/recs"
            yield nginx.http

    return start


@pytest.fixture(scope="module")
def proxied(nginx_before, trained, tmp_path_factory):
    models = shutil.copytree(trained, tmp_path_factory.mktemp("proxied") / "models")
    (options,) = re.findall(r"^socialjgcf serve (--root-path .*)", PAGE, re.MULTILINE)
    with (
        Server(models, *options.split(), env={"SOCIALJGCF_API_KEY": "key"}) as server,
        nginx_before(server.http) as http,
    ):
        problem(http.get("/model"), 401)
        http.headers["authorization"] = "Bearer key"
        yield http


@pytest.mark.parametrize("user", [*ODD_IDS, "a//b", "a/../b", "a?b#c", "a+b", "a\r\nb"])
def test_ids_arrive_as_they_were_sent(proxied, user):
    ok(proxied.post("/users", json={"id": user}), 201)
    ok(proxied.put(path_of("users", user, "friends", "jazz-1")), 204)
    assert ok(proxied.get(path_of("users", user)))["friends"] == ["jazz-1"]
    assert recommendations(proxied, user)["user_id"] == user


def test_paging_goes_to_the_end_and_the_longest_cursor_fits(proxied):
    pages = [recommendations(proxied, "jazz-1", k=100)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(recommendations(proxied, "jazz-1", k=100, cursor=cursor))
    shown = [item for page in pages for item in ids(page)]
    assert len(pages) > 5 and shown == listed(proxied, "jazz-1", k=1000)
    assert listed(proxied, "jazz-1", cursor="AAAAAAAA" * MAX_PAGED_ITEMS)


def test_the_largest_body_gets_through(proxied):
    body = b'{"k": 3}'.ljust(MAX_BODY_BYTES)
    assert len(ids(ok(proxied.post("/recommendations", content=body)))) == 3


def test_the_document_names_the_prefix_and_a_request_keeps_its_id(proxied):
    reply = proxied.get("/openapi.json", headers={"x-request-id": "from-the-app"})
    assert ok(reply)["servers"] == [{"url": "/recs"}]
    assert reply.headers["x-request-id"] == "from-the-app"


def test_the_pages_work_in_a_browser(needs, nginx_before, reader):
    """Without a key, where the service checks the page's origin against the host."""
    with nginx_before(reader) as http, sync_playwright() as playwright:
        chromium = playwright.chromium
        browser = chromium.launch(executable_path=needs("chromium"), args=["--disable-quic"])
        page, prefix, asked = browser.new_page(), str(http.base_url), []
        page.on("request", lambda request: asked.append(request.url))

        page.goto(prefix.removesuffix("/"))
        expect(page.locator("#personal li").first).to_be_visible(timeout=30_000)
        page.goto(f"{prefix}docs")
        page.get_by_text("/healthz").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')
        browser.close()
    assert {f"{prefix}recommendations", f"{prefix}healthz"} <= {*asked}
    assert all(url.startswith((prefix, "data:")) for url in asked[1:])
