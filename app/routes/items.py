"""The catalog."""

from collections.abc import Iterable
from typing import Annotated

import orjson
from fastapi import Query, Response

from app import finding, schemas
from app.hot_route import hot
from app.problems import ProblemError
from app.replies import JsonReply, no_content
from app.routing import Running, api_router
from app.schemas import Id
from app.service import in_step_with_others
from common.events import Kind, Value
from live_state.events import Change
from ranking.recommender import Recommender

router = api_router("Items")


def _entry(recommender: Recommender, item: str) -> dict[str, object]:
    entry = recommender.catalog.entry(item)
    if entry is None:
        raise ProblemError(404, f"There is no item {item!r}. Create one with PUT /items/{{id}}.")
    return entry


@router.get("/items", response_model=schemas.Items)
async def find_items(service: Running, query: Annotated[schemas.FindQuery, Query()]) -> Response:
    """Items whose id or title holds the text `q`, in any case.

    One whose id or title is the text comes first, and then the best known.
    """
    recommender = service.recommender
    await recommender.reader.refresh()
    items = await finding.find_items(service, recommender, query.q, query.k)
    return JsonReply({"items": [_entry(recommender, item) for item in items]})


@router.get("/items/{id}", response_model=schemas.Item)
async def get_item(service: Running, id: Id) -> Response:
    """The item's entry in the catalog."""
    recommender = service.recommender
    await recommender.reader.refresh()
    return JsonReply(_entry(recommender, id))


def _edits(recommender: Recommender, edits: Iterable[tuple[str, schemas.ItemEdit]]) -> Change:
    change, model = Change(), recommender.model
    for item, edit in edits:
        if (row := model.items.row(item)) is None:
            change.add_shared(Kind.LISTED, item)
        elif model.retired[row]:  # any edit brings it back, so this makes sure of one
            change.add_shared(Kind.TITLE, item, *recommender.catalog.titles([row]))
        if edit.title is not None:
            change.add_shared(Kind.TITLE, item, edit.title)
        if edit.categories is not None:
            change.add_shared(
                Kind.CATEGORIES, item, orjson.dumps([*dict.fromkeys(edit.categories)]).decode()
            )
        if edit.author is not None:
            change.add_shared(Kind.AUTHOR, item, edit.author)
        if edit.published is not None:
            change.add_shared(Kind.PUBLISHED, item, str(edit.published))
        if edit.hidden is not None:
            change.add_shared(Kind.HIDDEN, item, Value.ON if edit.hidden else Value.OFF)
    return change


@router.put("/items/{id}", response_model=schemas.Item)
async def put_item(service: Running, id: Id, body: schemas.ItemEdit) -> Response:
    """Create or edit an item."""
    await service.recommender.reader.refresh()
    await service.write(_edits(service.recommender, [(id, body)]))
    return await get_item(service, id)


@hot(router, "PUT", "/items", response_model=schemas.Count)
async def put_items(service: Running, body: schemas.ItemEdits) -> Response:
    """Create or edit many items. All or nothing."""
    await service.recommender.reader.refresh()
    await service.write(
        await service.aside(_edits, service.recommender, [(edit.id, edit) for edit in body])
    )
    return JsonReply({"accepted": len(body)})


@router.delete("/items/{id}", status_code=204, response_model=None)
async def hide_item(service: Running, id: Id) -> Response:
    """Hide an item from every list. This works on any id, and `hidden: false` undoes it."""
    change = Change()
    change.add_shared(Kind.HIDDEN, id)
    await service.write(change)
    return no_content()


@hot(router, "GET", "/items/{id}/similar", response_model=schemas.SimilarItems)
async def similar_items(
    service: Running, id: Id, query: Annotated[schemas.FilterQuery, Query()]
) -> Response:
    """What liking this item points to. For an item of which nothing is known, what trends."""
    recommender = service.recommender
    await recommender.reader.refresh()
    if (row := recommender.model.items.row(id)) is None:
        _entry(recommender, id)
        row = recommender.catalog.ids.known_rows([id]).item()
    filters = recommender.catalog_filters(query.category, query.exclude_category)
    ranked, is_known = await service.rank(
        recommender.similar.rank, row, query.k, recommender.narrowed(filters, query.exclude)
    )
    await in_step_with_others()
    return JsonReply(
        {
            "item_id": id,
            "model_version": recommender.version,
            "source": "model" if is_known else "popular",
            "items": recommender.described(ranked),
        }
    )
