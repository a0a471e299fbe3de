import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers import train
from tests.processes import RedisServer, Server
from training.data.demo.community import write_demo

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
    return write_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, demo):
    """A models folder with one version of the demo data. Tests that write take `models`."""
    folder = tmp_path_factory.mktemp("trained")
    train(demo, folder)
    return folder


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
