"""Friendships, follows and blocks."""

from urllib.parse import quote

from fastapi import Response

from app.problems import ProblemError, unknown_user
from app.replies import no_content
from app.routing import Running, api_router
from app.schemas import Id
from app.service import Service
from common.events import Kind, Link
from live_state.events import SHARED, Change

router = api_router("Links")


async def _link(service: Service, user: str, other: str, link: Link) -> Response:
    """A link with an erased person is ignored, and the reply says so in a header."""
    if user == other:
        raise ProblemError(422, "path: A user cannot have a link with themself")
    recommender, change = service.recommender, Change()
    await recommender.reader.refresh()
    if not recommender.overlay.exists(user):
        (erasure,) = await recommender.reader.look_up([(Kind.ERASED, SHARED, user)])
        problem = unknown_user(user)
        problem.headers = _ignoring([user]) if erasure else None
        raise problem
    change.add_link(user, other, link)
    reply, ignored = no_content(), (await service.write(change)).ignored
    if ignored:
        reply.headers.update(_ignoring(ignored))
    return reply


def _ignoring(erased: list[str]) -> dict[str, str]:
    return {"x-ignored-users": ",".join(quote(user, safe="") for user in erased)}


@router.put("/users/{id}/friends/{friend}", status_code=204, response_model=None)
async def add_friend(service: Running, id: Id, friend: Id) -> Response:
    """A follow in both directions. A friend who is nobody yet counts once they exist."""
    return await _link(service, id, friend, "friend")


@router.delete("/users/{id}/friends/{friend}", status_code=204, response_model=None)
async def remove_friend(service: Running, id: Id, friend: Id) -> Response:
    """End the follows in both directions, even those in the inputs."""
    return await _link(service, id, friend, "unfriend")


@router.put("/users/{id}/follows/{other}", status_code=204, response_model=None)
async def follow(service: Running, id: Id, other: Id) -> Response:
    """A link one way. It moves the follower's list, and never the other's."""
    return await _link(service, id, other, "follow")


@router.delete("/users/{id}/follows/{other}", status_code=204, response_model=None)
async def unfollow(service: Running, id: Id, other: Id) -> Response:
    """End a follow. The other direction stays as it is."""
    return await _link(service, id, other, "unfollow")


@router.put("/users/{id}/blocks/{other}", status_code=204, response_model=None)
async def block(service: Running, id: Id, other: Id) -> Response:
    """End the links both ways, and keep each out of the other's lists, reasons and suggestions."""
    return await _link(service, id, other, "block")


@router.delete("/users/{id}/blocks/{other}", status_code=204, response_model=None)
async def unblock(service: Running, id: Id, other: Id) -> Response:
    """Lift a block. The links that it ended do not come back."""
    return await _link(service, id, other, "unblock")
