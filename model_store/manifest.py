"""What is recorded about a version, in its `manifest.json`."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

FORMAT_VERSION = 3


class Validation(BaseModel):
    """NDCG@20 on likes held out from training. None where there were too few to hold out."""

    users: int = 0
    ndcg: float | None = None
    popularity_ndcg: float | None = None


class Search(BaseModel):
    """How the catalog is searched, and the share of the true top 20 that this finds."""

    kind: str = "exact"
    recall: float = 1.0


class Manifest(BaseModel):
    """What a version is, and how it was made."""

    format_version: int = FORMAT_VERSION
    version: str
    created: datetime
    counts: dict[str, int]
    settings: dict[str, Any]
    validation: Validation
    friend_signal: float | None
    seconds: dict[str, float]
    search: Search = Search()
