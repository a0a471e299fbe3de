import pytest

from training.data.inputs import read_inputs
from training.data.sources import ReadOptions, Sources


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads inputs that are given as text or bytes."""
    folder = tmp_path_factory.mktemp("files")

    def read(interactions, friends=None, items=None, **options):
        paths = []
        for name, content in (("a", interactions), ("b", friends), ("c", items)):
            paths.append(None if content is None else folder / name)
            if content is not None:
                paths[-1].write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_inputs(Sources(*paths, ReadOptions(**options)))

    return read
