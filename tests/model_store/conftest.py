import os
import secrets
import signal
import tempfile

import pytest

from tests.processes import S3Server


@pytest.fixture(scope="session")
def s3_server(needs, tmp_path_factory):
    needs("weed")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch, tmp_path):
    """A value for --models. This process and its children can reach it, and no other S3 host."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.variables.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    yield f"s3://models/apps/{secrets.token_hex(4)}"
    s3_server.signal(signal.SIGCONT)
    if s3_server.process.poll() is not None:
        s3_server.start()


@pytest.fixture(params=["disk", "bucket"])
def location(request, tmp_path):
    """A value for --models, once for each kind of folder."""
    if request.param == "bucket":
        return request.getfixturevalue("bucket")
    return str(tmp_path / "models")
