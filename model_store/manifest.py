"""What is recorded about a version, in its `manifest.json`."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from common.events import NO_TIME

FORMAT_VERSION = 4


class Validation(BaseModel):
    """NDCG@20 on likes held out from training. None where there were too few to hold out."""

    users: int = 0
    ndcg: float | None = None
    popularity_ndcg: float | None = None


class Replay(BaseModel):
    """NDCG@20 of replaying the latest likes in order: ours, and each baseline's at its best."""

    events: int
    ndcg: float
    trending_ndcg: float
    friends_ndcg: float
    next_ndcg: float


class Search(BaseModel):
    """The index for users' lists, and the measured share of the exact top 20 that lists hold."""

    kind: str = "exact"  # "flat" or "quantized"; most older versions have no index
    recall: float = 1.0  # the lowest of any kind of list
    items: int | None = None  # how many of the longest vectors it holds


class Tuning(BaseModel):
    """When the settings and weights were chosen. The scores in a manifest are from then."""

    made: datetime
    premises: dict[str, Any]
    change: float = 0  # the share of the likes, or of the links, that has changed since


class Learned(BaseModel):
    """How much of the live state a version holds. Times are Unix milliseconds."""

    state: str = ""  # the state's name
    sequence: int = 0  # of the last event that it learned from
    tick: int = 0
    latest_time: int = NO_TIME  # of any statement, from the inputs too
    complete_until: int | None = None
    carried: list[str] = []  # what gave way before then: kinds, or a kind and a value

    def supersedes(self, kind: str, value: str, time: int) -> bool:
        is_carried = kind in self.carried or kind + value in self.carried
        return is_carried and self.complete_until is not None and time < self.complete_until


class Manifest(BaseModel):
    """What a version is, and how it was made."""

    format_version: int = FORMAT_VERSION
    version: str
    created: datetime
    counts: dict[str, int]
    settings: dict[str, Any]
    validation: Validation
    replay: Replay | None = None  # None where the data has too few times
    friend_signal: float | None
    seconds: dict[str, float]
    search: Search = Search()
    learned: Learned = Learned()
    tuning: Tuning | None = None
