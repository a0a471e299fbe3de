import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from tests.helpers import train
from tests.processes import RedisServer, Server
from training.data.demo.community import Shape, demo_tables, generate, write_demo
from training.data.sources import Sources

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def needs():
    def program(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return program


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("SOCIALJGCF_DATA", "unset"))
    if not (folder / "lastfm").is_dir():
        pytest.skip("SOCIALJGCF_DATA does not name the folder of public data sets")
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's community without times, authors or new items, and with every link mutual."""
    folder, (likes, links) = tmp_path_factory.mktemp("demo"), generate(Shape())
    catalog = demo_tables()["items"].head(600).select("item", "title", "categories")
    hobbies = catalog["item"].str.strip_suffix("-guide")
    users = pl.Series(f"{hobbies[n % 12]}-{n // 12 + 1}" for n in range(600))
    files = Sources(folder / "interactions.csv", folder / "friends.csv", folder / "items.csv")
    pl.DataFrame({"user": users[likes[:, 0]], "item": catalog["item"][likes[:, 1]]}).write_csv(
        files.interactions
    )
    pl.DataFrame({"user": users[links[:, 0]], "friend": users[links[:, 1]]}).write_csv(
        files.friends
    )
    catalog.write_csv(files.items)
    return files


@pytest.fixture(scope="session")
def timed_demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("timed-demo"))


def trained_once(folders, name, sources, config=None):
    """This worker's own copy of a models folder, which the first worker to need it trains."""
    base = folders.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"shared-{name}"
    with FileLock(f"{shared}.lock"):
        if not (shared / "active.txt").exists():
            train(sources, shared, config=config)
    return shutil.copytree(shared, base / name)


@pytest.fixture(scope="session")
def timed_trained(tmp_path_factory, timed_demo):
    config = "tune = false\nsteps = 0\nembedding_size = 32"
    return trained_once(tmp_path_factory, "timed-trained", timed_demo, config)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, demo):
    """A models folder with one version of the demo data. Tests that write take `models`."""
    return trained_once(tmp_path_factory, "trained", demo)


@pytest.fixture
def models(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "models")


@pytest.fixture
def redis_server(needs, tmp_path):
    needs("redis-server")
    with RedisServer(tmp_path, password="hunter2") as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    """A value for --state, once for each store."""
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return str(tmp_path / "state.db")


@pytest.fixture
def http(models, state):
    with Server(models, "--state", state) as server:
        yield server.http


@pytest.fixture(scope="session")
def reader(trained, tmp_path_factory):
    """One server for all the tests that store nothing."""
    with Server(trained, "--state", tmp_path_factory.mktemp("reader") / "state.db") as server:
        yield server.http
