"""Turns `--models` into a folder, on a disk or in a bucket."""

import re
from pathlib import Path

from common.errors import InputError
from model_store.folders.disk import DiskFolder
from model_store.folders.folder import Folder

Location = str | Path


def folder_at(location: Location) -> Folder:
    """It is not touched yet, so this never waits."""
    if "://" not in str(location):
        return DiskFolder(Path(location))
    found = re.fullmatch(r"s3://([\w.-]+)((?:/(?!\.\.?(?:/|$))[\w.=-]+)*)/?", str(location), re.A)
    if not found:  # the message leaves the URL out, as it may hold a key
        raise InputError(
            "--models takes a folder, or s3://BUCKET/PREFIX made of letters, digits and -_.=/ "
            "Keys and the endpoint go in the AWS_* variables"
        )
    from model_store.folders.bucket import BucketFolder  # only its users pay for the import

    return BucketFolder(found[1], found[2].lstrip("/"))
