"""The catalog."""

from itertools import chain, islice
from typing import Annotated

import numpy as np
import orjson
from fastapi import Query, Response

from app import schemas
from app.hot_route import hot
from app.problems import ProblemError
from app.replies import JsonReply
from app.routing import Running, api_router
from app.schemas import Id
from common.arrays import NO_ROWS
from live_state.changes import CATEGORIES, HIDDEN, OFF, ON, TITLE, Change
from ranking.profile import Profile
from ranking.recommender import Recommender

router = api_router("Items")


def _entry(recommender: Recommender, item: str) -> dict[str, object]:
    entry = recommender.people.overlay.item(item)
    if entry is None:
        raise ProblemError(404, f"There is no item {item!r}. Create one with PUT /items/{{id}}.")
    return entry


@router.get("/items", response_model=schemas.Items)
async def find_items(service: Running, query: Annotated[schemas.FindQuery, Query()]) -> Response:
    """Items whose id, or title at training time, holds the text `q`, the best known first."""
    recommender = service.recommender
    await recommender.people.refresh()
    model = recommender.model
    found = (
        islice(texts.containing(query.q), query.k) for texts in (model.titles, model.items.ids)
    )
    rows = await service.aside(lambda: sorted(set(chain(*found)))[: query.k])
    return JsonReply({"items": [_entry(recommender, item) for item in model.items.ids.take(rows)]})


@router.get("/items/{id}", response_model=schemas.Item)
async def get_item(service: Running, id: Id) -> Response:
    """The item's title, categories and whether it is hidden."""
    recommender = service.recommender
    await recommender.people.refresh()
    return JsonReply(_entry(recommender, id))


@router.put("/items/{id}", response_model=schemas.Item)
async def put_item(service: Running, id: Id, body: schemas.ItemEdit) -> Response:
    """Create or edit an item. A new one can be recommended from the next model on."""
    recommender, fields = service.recommender, {}
    if body.title is not None:
        fields[TITLE + id] = body.title
    if body.categories is not None:
        fields[CATEGORIES + id] = orjson.dumps(list(dict.fromkeys(body.categories))).decode()
    if body.hidden is not None:
        fields[HIDDEN + id] = ON if body.hidden else OFF
    if not fields:
        overlay = await recommender.people.refresh()
        fields = {} if overlay.item(id) else {CATEGORIES + id: "[]"}
    await service.store.write(Change(shared=fields))
    return await get_item(service, id)


@hot(router, "GET", "/items/{id}/similar", response_model=schemas.SimilarItems)
async def similar_items(
    service: Running, id: Id, query: Annotated[schemas.FilterQuery, Query()]
) -> Response:
    """What liking this item points to. For an item with no trained likes, the popular ones."""
    recommender = service.recommender
    await recommender.people.refresh()
    if (row := recommender.model.items.row(id)) is None:
        _entry(recommender, id)
    profile = Profile(NO_ROWS if row is None else np.array([row], np.int32), NO_ROWS)
    filters = recommender.narrowed(recommender.catalog_filters(query.category), query.exclude)
    ranked = recommender.scorer.rank(profile, query.k, filters, personal=True)
    return JsonReply(
        {
            "item_id": id,
            "model_version": recommender.manifest.version,
            "source": "popular" if recommender.scorer.source(profile) == "popular" else "model",
            "items": recommender.described(ranked),
        }
    )
