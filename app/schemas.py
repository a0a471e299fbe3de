"""What requests may hold, and what replies look like."""

import re
import time
from datetime import datetime
from typing import Annotated, Any, Literal, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
)

from common import limits
from model_store.manifest import Manifest
from model_store.vocabulary import FINGERPRINT_BYTES
from ranking.scorer import Source

_NO_NUL = r"^[^\x00]*$"
_RFC_3339 = re.compile(r"(?i)\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)")
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999
_CURSOR_LENGTH = limits.MAX_PAGED_ITEMS * FINGERPRINT_BYTES * 4 // 3


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


def _milliseconds(value: object) -> int:
    if type(value) in (int, float):
        seconds = cast(float, value)
    elif isinstance(value, str) and _RFC_3339.fullmatch(value):
        seconds = datetime.fromisoformat(value.upper()).timestamp()
    else:
        raise ValueError("write RFC 3339 with a zone, as in 2027-01-04T12:00:00Z, or Unix seconds")
    if not _FIRST_SECOND <= seconds <= _LAST_SECOND:
        raise ValueError("that is not a time: give seconds, not milliseconds")
    return round(seconds * 1_000)


def _not_far_ahead(milliseconds: int) -> int:
    if milliseconds / 1_000 > time.time() + limits.MAX_SECONDS_AHEAD:
        raise ValueError("that is more than a day in the future")
    return milliseconds


Time = Annotated[int, PlainValidator(_milliseconds, json_schema_input_type=datetime | float)]
Id = Annotated[str, Field(min_length=1, max_length=limits.MAX_ID_LENGTH, pattern=_NO_NUL)]
JsonId = Annotated[Id, BeforeValidator(_digits, json_schema_input_type=Id | int)]
Ids = Annotated[list[JsonId], Field(max_length=limits.MAX_IDS, fail_fast=True)]
QueryIds = Annotated[list[Id], Field(fail_fast=True)]
Categories = Annotated[list[Id], Field(max_length=limits.MAX_CATEGORIES, fail_fast=True)]
K = Annotated[int, Field(ge=1, le=limits.MAX_K, description="How many to return.")]
JsonK = Annotated[K, Field(strict=True)]
Cursor = Annotated[str, Field(max_length=_CURSOR_LENGTH, pattern=r"^([A-Za-z0-9_-]{8})*$")]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": [fields]})


class CountQuery(BaseModel):
    model_config = ConfigDict(frozen=True)  # requests with the same query share one

    k: K = 20


class FilterQuery(CountQuery):
    exclude: QueryIds = Field(default_factory=list, description="Items to leave out.")
    category: Categories = Field(default_factory=list, description="Only items in any of these.")
    exclude_category: Categories = Field(
        default_factory=list, description="No item in any of these."
    )


class PageQuery(FilterQuery):
    cursor: Annotated[Cursor, Field(description="The last reply's `next_cursor`.")] = ""


class ListQuery(PageQuery):
    explain: Annotated[bool, Field(description="Add `because` to each item.")] = False


class PeopleQuery(CountQuery):
    exclude: QueryIds = Field(default_factory=list, description="Users to leave out.")


class FindQuery(CountQuery):
    q: str = Field(
        "", max_length=limits.MAX_TITLE_LENGTH, pattern=_NO_NUL, description="Text to look for."
    )


class ListRequest(BaseModel):
    model_config = _example(friends=["jazz-1", "jazz-2"], items=["jazz-guide"], k=5)

    user: JsonId | None = None
    friends: Ids = []
    follows: Ids = []
    items: Ids = []
    k: JsonK = 20
    exclude: Ids = []
    allow: Ids | None = None
    category: Categories | Id = []
    exclude_category: Categories | Id = []
    cursor: Cursor | None = None
    explain: StrictBool = False


class BatchRequest(BaseModel):
    model_config = _example(users=["jazz-1", "chess-2"], k=5)

    users: Annotated[list[JsonId], Field(max_length=limits.MAX_BATCH_USERS, fail_fast=True)]
    k: JsonK = 20
    exclude: Ids = []
    allow: Ids | None = None
    category: Categories | Id = []
    exclude_category: Categories | Id = []


class SignUp(BaseModel):
    model_config = _example(id="new", friends=["jazz-1", "jazz-2"], items=["jazz-guide"])

    id: JsonId
    friends: Ids = []
    follows: Ids = []
    items: Ids = []


class Interaction(BaseModel):
    model_config = _example(user="jazz-1", item="chess-guide", kind="like")

    user: JsonId
    item: JsonId
    kind: Literal["like", "view", "seen", "dislike"] = "like"
    time: Annotated[Time, AfterValidator(_not_far_ahead)] | None = None


Interactions = Annotated[
    list[Interaction], Field(max_length=limits.MAX_INTERACTIONS, fail_fast=True)
]


class ItemEdit(BaseModel):
    """Fields that are left out stay as they are. An empty title or author removes it."""

    model_config = _example(title="Jazz guide", categories=["jazz"], hidden=False)

    title: Annotated[str, Field(max_length=limits.MAX_TITLE_LENGTH, pattern=_NO_NUL)] | None = None
    categories: Categories | None = None
    hidden: StrictBool | None = None
    author: JsonId | Literal[""] | None = None
    published: Time | None = None


class ItemEditWithId(ItemEdit):
    model_config = _example(id="jazz-guide", title="Jazz guide", author="jazz-1")

    id: JsonId


ItemEdits = Annotated[
    list[ItemEditWithId], Field(max_length=limits.MAX_ITEMS_AT_ONCE, fail_fast=True)
]


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str


class Because(BaseModel):
    signal: str = Field(
        description="What did most to put it here: taste, friends, trending, next, new or popular."
    )
    friends: list[str]
    items: list[str]


class Scored(BaseModel):
    id: str
    score: float


class Recommended(Scored):
    title: str | None = None
    because: Because | None = None


class Recommendations(BaseModel):
    model_config = _example(
        user_id="jazz-1",
        model_version="20270102-130501-123",
        source="model",
        items=[{"id": "jazz-guide", "score": 1.73, "title": "Jazz guide"}],
        next_cursor="q1Zf0c9A",
    )

    user_id: str | None
    model_version: str
    source: Source
    items: list[Recommended]
    next_cursor: str | None = None


class Page(BaseModel):
    model_version: str
    items: list[Recommended]
    next_cursor: str | None


class Failure(BaseModel):
    user_id: str
    error: Problem


class Batch(BaseModel):
    model_version: str
    results: list[Recommendations | Failure]


class SimilarItems(BaseModel):
    item_id: str
    model_version: str
    source: Literal["model", "popular"]
    items: list[Recommended]


class SimilarUsers(BaseModel):
    user_id: str
    model_version: str
    users: list[Scored]


class Unknowns(BaseModel):
    id: str
    unknown_friends: list[str]
    unknown_items: list[str]
    ignored_users: list[str]


class Count(BaseModel):
    accepted: int


class Accepted(Count):
    unknown_items: list[str]
    ignored_users: list[str]


class User(BaseModel):
    id: str
    friends: list[str]
    follows: list[str]
    blocks: list[str]
    items: list[str]
    views: list[str]
    seen: list[str]
    dislikes: list[str]


class Users(BaseModel):
    users: list[str]


class Item(BaseModel):
    id: str
    title: str | None
    categories: list[str]
    hidden: bool
    author: str | None
    published: datetime | None


class Items(BaseModel):
    items: list[Item]


class ModelInfo(Manifest):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    age_seconds: float
    refused: str | None = Field(description="Why the version marked active is not being served.")


class Health(BaseModel):
    status: str
