"""The docs' commands run as written, and their tables agree with the code."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.helpers import ROOT, active, listed, ok, wait_for_version
from tests.processes import HttpProcess, Server, environment, free_port
from training.settings import Settings

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_readmes_first_screen(needs, timed_trained, tmp_path):
    needs("curl")
    with Server(shutil.copytree(timed_trained, tmp_path / "models")) as server:
        text = (ROOT / "README.md").read_text().replace("http://127.0.0.1:8000", server.url)
        *_, last = (
            subprocess.run(line, shell=True, capture_output=True, check=True).stdout
            for line in text[: text.index("## Your own files")].splitlines()
            if line.startswith("curl")
        )
    reasons = {item["id"]: item["because"] for item in json.loads(last)["items"]}
    assert json.dumps(reasons["just-out"]) in text


def test_the_readme_walkthrough(needs, tmp_path):
    needs("curl")
    port, text = free_port(), (ROOT / "README.md").read_text()
    section = text[text.index("## Your own files") : text.index("## How good")]
    blocks = re.findall(r"```sh\n(.*?)```", section.replace(":8000", f":{port}"), re.DOTALL)
    lines = [
        line
        for block in blocks
        for line in block.splitlines()
        if line.startswith(("socialjgcf", "curl"))
    ]
    (config := tmp_path / "quick.toml").write_text("tune = false\nsteps = 0\nembedding_size = 32")
    variables, versions = {"SOCIALJGCF_PORT": str(port), "SOCIALJGCF_CONFIG": str(config)}, []
    with ExitStack() as stack:
        for line in ["socialjgcf demo --data-only --folder .", *lines]:
            if line.startswith("socialjgcf serve"):
                server = stack.enter_context(
                    HttpProcess(["sh", "-c", line], port, env=variables, cwd=tmp_path)
                )
                continue
            command = line.replace("curl ", "curl --fail-with-body ")
            subprocess.run(
                command, shell=True, cwd=tmp_path, env=environment(**variables), check=True
            )
            versions.append(active(tmp_path / "models"))
        first, second = dict.fromkeys(filter(None, versions))
        assert first != second and versions[-1] == first
        wait_for_version(server.http, first)
        assert ok(server.http.get("/users/new"))["items"] == ["chess-guide"]
        assert "chess-guide" not in listed(server.http, "new")


def test_every_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
