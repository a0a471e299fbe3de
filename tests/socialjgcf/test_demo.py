"""The demo, from an installed package and with a download."""

import hashlib
import shutil
import site
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from common.errors import InputError
from tests.helpers import QUICK, ROOT, listed, train
from tests.processes import HttpProcess, Server, free_port, run
from training.data.demo.lastfm import download_lastfm

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PYPROJECT["tool"]["mypy"]["packages"]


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
    for name in PACKAGES:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    return copy


def test_the_demo_works_from_a_wheel(needs, checkout, tmp_path):
    needs("curl")
    call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, checkout)
    (wheel,) = tmp_path.glob("*.whl")
    files = (path for name in PACKAGES for path in checkout.glob(f"{name}/**/*.*"))
    sources = {str(p.relative_to(checkout)) for p in files}
    with zipfile.ZipFile(wheel) as archive:
        assert sources <= set(archive.namelist())
    shutil.rmtree(checkout)
    call(tmp_path / "venv/bin/pip", "install", "--no-deps", wheel)
    command = tmp_path / "venv/bin/socialjgcf"
    # Dependencies are borrowed from this environment, to save installing them again.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "click").symlink_to(Path(site.getsitepackages()[0], "click"))
    for arguments in ("train --interactions=x", "check --interactions=x", "export --out=x", "demo"):
        refusal = subprocess.run([command, *arguments.split()], capture_output=True, text=True)
        assert refusal.returncode == 2 and 'pip install ".[train]"' in refusal.stderr
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    for name in PACKAGES:  # and so are the kernels that have been compiled
        for kernel in ROOT.glob(f"{name}/**/*.nb[ic]"):
            (copy := packages / kernel.relative_to(ROOT)).parent.mkdir(exist_ok=True)
            shutil.copy(kernel, copy)
    try_the_demo(command, tmp_path)


@pytest.mark.slow
def test_the_demo_works_from_a_git_url(checkout, tmp_path):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
        call(*git, *arguments)
    requirement = f"socialjgcf[train] @ git+file://localhost{checkout}"  # older pips need a host
    call(tmp_path / "venv/bin/pip", "install", "-c", ROOT / "constraints.txt", requirement)
    try_the_demo(tmp_path / "venv/bin/socialjgcf", tmp_path)


@pytest.mark.slow
def test_the_oldest_allowed_dependencies_work(checkout, tmp_path):
    project, pip = PYPROJECT["project"], tmp_path / "venv/bin/pip"
    serving, extra = (
        [requirement.partition(",")[0].replace(">=", "==") for requirement in requirements]
        for requirements in (project["dependencies"], project["optional-dependencies"]["train"])
    )
    command = tmp_path / "venv/bin/socialjgcf"
    call(pip, "install", checkout, *serving)
    assert not {"polars", "scipy", "torch"} & {*call(pip, "list").split()}
    models, port = shutil.copytree(ROOT / "tests/formats/2/models", tmp_path / "old"), free_port()
    with HttpProcess([command, "serve", "--models", models, "--port", port], port) as server:
        assert len(listed(server.http, "0", k=3, explain=True)) == 3
    call(pip, "install", *serving, *extra)
    try_the_demo(command, tmp_path)
    for arguments in (
        "export --out lists.csv",
        "export --out vectors.csv --vectors",
        "evaluate --test interactions.csv",
        "compare --interactions interactions.csv --friends friends.csv --out report",
    ):
        call(command, *arguments.split(), cwd=tmp_path / "demo")


def test_a_users_own_app_and_training_packages_are_not_taken_for_ours(demo, tmp_path):
    for name in PACKAGES[1:]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('not ours')")
    there = {"cwd": tmp_path, "env": {"PYTHONPATH": str(tmp_path)}}
    train(demo, tmp_path / "models", config=QUICK, **there)
    with Server("models", "--workers", 2, **there) as server:
        assert len(listed(server.http, "jazz-1")) == 20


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
