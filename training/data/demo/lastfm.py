"""Downloads the public HetRec 2011 Last.fm data."""

import hashlib
import io
import zipfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from common.errors import InputError
from training.data.sources import Sources

URL = "https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip"
SHA256 = "6738f48195667ff03caaab4d32ca9a3133d8cc026b7c3cdaf6ce1010e913c59c"
TERMS = (
    "The HetRec 2011 Last.fm data (Cantador, Brusilovsky and Kuflik) is for non-commercial use "
    "only. For other uses, ask Last.fm. Its readme.txt has the full terms."
)
_FILES = ("user_artists.dat", "user_friends.dat", "artists.dat", "readme.txt")
_MOST_BYTES = 20 * 2**20


def download_lastfm(folder: Path, url: str = URL, sha256: str = SHA256) -> Sources:
    if not all((folder / name).exists() for name in _FILES):
        try:
            with urlopen(url, timeout=30) as response:
                data = response.read(_MOST_BYTES)
        except (OSError, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()  # it holds the connection
            raise InputError(f"cannot download {url}: {error}; try --dataset generated") from None
        if hashlib.sha256(data).hexdigest() != sha256:
            raise InputError(f"{url} is not the expected file: its SHA-256 hash differs")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            archive.extractall(folder, _FILES)
    return Sources(folder / _FILES[0], folder / _FILES[1], folder / _FILES[2])
