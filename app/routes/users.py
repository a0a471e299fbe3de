"""Users: signing up, what is held on them, and erasure."""

from hashlib import sha256
from typing import Annotated

import orjson
from fastapi import Query, Response

from app import finding, schemas
from app.problems import ProblemError
from app.replies import JsonReply, no_content
from app.routing import Running, api_router, problems
from app.schemas import Id
from common.events import Kind
from live_state.events import Change, SignUp
from ranking.holdings import followed_ids, holdings
from ranking.people import Person

router = api_router("Users")


@router.post(
    "/users",
    status_code=201,
    response_model=schemas.Unknowns,
    responses={200: {"model": schemas.Unknowns}, **problems(409)},
)
async def sign_up(service: Running, body: schemas.SignUp) -> Response:
    """Create a user. Unknown ids are reported and kept, and count once they exist.

    The same body again is a 200. Another body for someone who has signed up, or who came from the
    inputs, is a 409. Earlier events for the id are no obstacle, and are kept.
    """
    recommender, user = service.recommender, body.id
    await recommender.reader.refresh()
    overlay = recommender.overlay

    def prepare() -> tuple[Change, list[str]]:
        friends, follows = (
            [*dict.fromkeys(ids).keys() - {user}] for ids in (body.friends, body.follows)
        )
        request = [
            sorted(friends),
            sorted(set(body.items)),
            *([sorted(follows)] if follows else []),
        ]
        digest = sha256(orjson.dumps(request)).hexdigest()[:32]
        change = Change(sign_up=SignUp(user, digest, in_model=overlay.user_row(user) is not None))
        for other in sorted(friends):
            change.add_link(user, other, "friend")
        for other in sorted(follows):
            change.add_link(user, other, "follow")
        for item in body.items:
            change.add_feedback(user, item, "like")
        named = dict.fromkeys([*body.friends, *body.follows])
        return change, [other for other in named if other != user and not overlay.exists(other)]

    size = len(body.friends) + len(body.follows) + len(body.items)
    change, strangers = await service.run(size, prepare)
    unknown_items = recommender.unknown_items(body.items)
    receipt = await service.write(change)
    if receipt.sign_up == "conflict":
        raise ProblemError(
            409, f"User {user!r} exists. Add to them with POST /interactions and PUT on friends."
        )
    reply = {
        "id": user,
        "unknown_friends": strangers,
        "unknown_items": unknown_items,
        "ignored_users": receipt.ignored,
    }
    return JsonReply(reply, 201 if receipt.sign_up == "created" else 200)


@router.get("/users", response_model=schemas.Users)
async def find_users(service: Running, query: Annotated[schemas.FindQuery, Query()]) -> Response:
    """Users whose id holds the text `q`, in any case. An id that is the text comes first."""
    recommender = service.recommender
    await recommender.reader.refresh()
    return JsonReply({"users": await finding.find_users(service, recommender, query.q, query.k)})


@router.get("/users/{id}", response_model=schemas.User)
async def get_user(service: Running, id: Id) -> Response:
    """All that is held on the person, trained and live together."""
    recommender = service.recommender
    model, reader = recommender.model, recommender.reader
    person = await service.find_person(recommender, id)
    returned = await reader.look_up(
        [(Kind.FOLLOW, other, id) for other in followed_ids(model, person)]
    )
    return JsonReply(await service.aside(holdings, model, recommender.people, person, returned))


@router.delete("/users/{id}", status_code=204, response_model=None)
async def erase_user(service: Running, id: Id) -> Response:
    """Remove a person from replies, exports and later training, whatever the inputs hold.

    This works on any id, since the inputs may know someone whom the model does not yet. Later
    writes that name the id are ignored, until it signs up again.
    """
    await service.write(Change(erase=id))
    return no_content()


@router.get("/users/{id}/similar", response_model=schemas.SimilarUsers)
async def similar_users(
    service: Running, id: Id, query: Annotated[schemas.PeopleQuery, Query()]
) -> Response:
    """People to follow: trained users with the closest tastes.

    None is someone whom the user follows, has stopped following, blocks, or is blocked by.
    """
    recommender = service.recommender
    person = await service.find_person(recommender, id)
    person = Person(await recommender.reader.with_new_follows(person.profile), person.edits)
    rows, scores = await service.aside(recommender.similar_users, person, query.k, query.exclude)
    ids = recommender.model.users.ids.take(rows.tolist())
    users = [{"id": user, "score": score} for user, score in zip(ids, scores.tolist(), strict=True)]
    return JsonReply({"user_id": id, "model_version": recommender.version, "users": users})
