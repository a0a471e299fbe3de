import shutil
import tempfile
from pathlib import Path

from obstore.store import from_url

from model_store.storage import read_manifest
from model_store.versions import ModelFolder, new_version_name
from tests.helpers import ROOT

SMALL_VERSION = next((ROOT / "tests/formats/1/models").glob("2*"))


def stage(staging, **counts):
    """Fills a staging folder with a small model, and returns its manifest."""
    for path in SMALL_VERSION.glob("*.npy"):
        shutil.copyfile(path, staging / path.name)
    manifest = read_manifest(SMALL_VERSION)
    return manifest.model_copy(
        update={"version": new_version_name(), "counts": manifest.counts | counts}
    )


def publish(location, **counts):
    folder = ModelFolder(location)
    with folder.staging() as staging:
        folder.publish(staging, manifest := stage(staging, **counts))
    return manifest.version


def raw_store(location):
    """The folder's files, with none of the product's logic in between."""
    if location.startswith("s3://"):
        return from_url(location, client_options={"allow_http": True})
    return from_url(Path(location).as_uri())


def stored_folders(location):
    """Those that hold any file, whole versions or not."""
    paths = [file["path"] for file in raw_store(location).list().collect()]
    return sorted({path.partition("/")[0] for path in paths if "/" in path})


def local_copies(temporary=None):
    files = Path(temporary or tempfile.gettempdir()).glob("socialjgcf-*/**/*.npy")
    return sorted({file.parent for file in files})
