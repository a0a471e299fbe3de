"""Likes, views, sightings and dislikes."""

from fastapi import Response

from app import schemas
from app.hot_route import hot
from app.problems import unknown_user
from app.replies import JsonReply, no_content
from app.routing import Running, api_router
from app.schemas import Id
from common.events import Kind
from live_state.events import FROM_EVENTS, FROM_INPUTS, SHARED, Change, Statement

router = api_router("Interactions")


@hot(router, "POST", "/interactions", response_model=schemas.Accepted)
async def add_interactions(service: Running, body: schemas.Interactions) -> Response:
    """Of two events about a user and an item, the later one stands. All or nothing.

    Unknown users are created. Events of an erased user are ignored, and the reply names them.
    """
    recommender, change = service.recommender, Change()
    for user in dict.fromkeys(row.user for row in body):
        origin = FROM_EVENTS if recommender.overlay.user_row(user) is None else FROM_INPUTS
        change.statements.append(Statement(Kind.MEMBER, SHARED, user, origin))
    starts = []  # of each row's statements
    for row in body:
        starts.append(len(change.statements))
        change.add_feedback(row.user, row.item, row.kind, row.time)
    unknown = recommender.unknown_items([row.item for row in body])
    skipped, ignored, _ = await service.write(change)
    accepted = len(body) - len(set(skipped).intersection(starts))
    return JsonReply({"accepted": accepted, "unknown_items": unknown, "ignored_users": ignored})


@router.delete("/users/{id}/interactions/{item}", status_code=204, response_model=None)
async def remove_interaction(service: Running, id: Id, item: Id) -> Response:
    """Take back a like, view, sighting or dislike, even one that is in the inputs."""
    recommender, change = service.recommender, Change()
    await recommender.reader.refresh()
    if not recommender.overlay.exists(id):
        raise unknown_user(id)
    change.add_feedback(id, item, "undo")
    await service.write(change)
    return no_content()
