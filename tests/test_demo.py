"""The demo, from an installed package and with a download."""

import hashlib
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from socialjgcf.errors import InputError
from socialjgcf.training.lastfm import download_lastfm
from tests.helpers import ROOT, listed
from tests.processes import HttpProcess, free_port, run


def call(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def try_the_demo(command, folder):
    port = free_port()
    with HttpProcess([command, "demo", "--port", port], port, cwd=folder) as demo:
        for line in demo.log.splitlines():
            if line.startswith("  curl"):
                call("sh", "-c", f"{line} --fail")
        assert len(listed(demo.http, "new")) == 20
        assert "Add friend" in demo.http.get("/").text


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "checkout"
    shutil.copytree(
        ROOT / "socialjgcf", copy / "socialjgcf", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    return copy


def test_the_demo_works_from_a_wheel(needs, checkout, tmp_path):
    needs("curl")
    call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, checkout)
    (wheel,) = tmp_path.glob("*.whl")
    sources = {str(p.relative_to(checkout)) for p in checkout.glob("socialjgcf/**/*.*")}
    with zipfile.ZipFile(wheel) as archive:
        assert sources <= set(archive.namelist())
    shutil.rmtree(checkout)
    call(tmp_path / "venv/bin/pip", "install", "--no-deps", wheel)
    command = tmp_path / "venv/bin/socialjgcf"
    # Dependencies are borrowed from this environment, to save installing them again.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "click").symlink_to(Path(site.getsitepackages()[0], "click"))
    refusal = subprocess.run([command, "train", "--interactions=x"], capture_output=True, text=True)
    assert refusal.returncode == 2 and 'pip install ".[train]"' in refusal.stderr
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    try_the_demo(command, tmp_path)


@pytest.mark.slow
def test_the_demo_works_from_a_git_url(checkout, tmp_path):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
        call(*git, *arguments)
    requirement = f"socialjgcf[train] @ git+file://localhost{checkout}"  # older pips need a host
    call(tmp_path / "venv/bin/pip", "install", "-c", ROOT / "constraints.txt", requirement)
    try_the_demo(tmp_path / "venv/bin/socialjgcf", tmp_path)


def test_the_download_is_checked_and_its_terms_stated(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name in ("user_artists.dat", "user_friends.dat", "artists.dat", "readme.txt"):
            archive.writestr(name, name)
    digest, port = hashlib.sha256((tmp_path / "data.zip").read_bytes()).hexdigest(), free_port()
    command = [sys.executable, "-m", "http.server", port, "--bind", "127.0.0.1"]
    with HttpProcess(command, port, ready="/", cwd=tmp_path) as mirror:
        url, folder = f"{mirror.url}/data.zip", tmp_path / "demo"
        options = ["--dataset=lastfm", f"--lastfm-url={url}", f"--folder={folder}", "--data-only"]
        error = run("demo", *options, status=2).stderr
        assert "non-commercial" in error and "hash differs" in error and not folder.exists()
        with pytest.raises(InputError, match="cannot download"):
            download_lastfm(folder, f"{url}.missing", digest)
        assert download_lastfm(folder, url, digest).friends.read_text() == "user_friends.dat"


def test_the_demo_overwrites_nobodys_files(tmp_path):
    (tmp_path / "friends.csv").write_text("mine")
    assert "friends.csv" in run("demo", "--data-only", "--folder", tmp_path, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
