"""Users, their friends and their feedback."""

from hashlib import sha256
from itertools import islice
from typing import Annotated

import orjson
from fastapi import Query, Response

from app import schemas
from app.hot_route import hot
from app.problems import ProblemError, unknown_user
from app.replies import JsonReply, no_content
from app.routing import Running, api_router, problems
from app.schemas import Id
from live_state.changes import ERASED, EXISTS, LIKE, OFF, ON, SEEN, SIGN_UP, Change
from ranking.recommender import Recommender

router = api_router("Users")


async def _strangers(recommender: Recommender, users: list[str]) -> list[str]:
    """Those of these ids that are nobody yet."""
    people = recommender.people
    return [
        user
        async for user, record in people.each_record(users)
        if EXISTS not in record and people.overlay.user_row(user) is None
    ]


async def _require_user(recommender: Recommender, user: str) -> None:
    if await _strangers(recommender, [user]):
        raise unknown_user(user)


def _unknown_items(recommender: Recommender, items: list[str]) -> list[str]:
    return [item for item in dict.fromkeys(items) if recommender.model.items.row(item) is None]


@router.post(
    "/users",
    status_code=201,
    response_model=schemas.Unknowns,
    responses={200: {"model": schemas.Unknowns}, **problems(409)},
)
async def sign_up(service: Running, body: schemas.SignUp) -> Response:
    """Create a user. Unknown ids are reported and kept, and count once they exist.

    The same body again is a 200. Another body for an existing id is a 409.
    """
    recommender, user = service.recommender, body.id
    friends = [friend for friend in dict.fromkeys(body.friends) if friend != user]
    digest = sha256(orjson.dumps([sorted(friends), sorted(set(body.items))])).hexdigest()[:32]
    record = {EXISTS: ON, SIGN_UP: digest} | {LIKE + item: ON for item in body.items}
    change = Change(unless_exists=user, records={user: record})
    for friend in friends:
        change.set_friendship(user, friend, ON)
    strangers = await _strangers(recommender, [user, *friends])
    created = user in strangers[:1] and await service.store.write(change)
    if not created and (await recommender.people.records([user]))[0].get(SIGN_UP) != digest:
        raise ProblemError(
            409, f"User {user!r} exists. Add to them with POST /interactions and PUT on friends."
        )
    unknown = {
        "id": user,
        "unknown_friends": [friend for friend in strangers if friend != user],
        "unknown_items": _unknown_items(recommender, body.items),
    }
    return JsonReply(unknown, 201 if created else 200)


@router.get("/users", response_model=schemas.Users)
async def find_users(service: Running, query: Annotated[schemas.FindQuery, Query()]) -> Response:
    """Ids of trained users that hold the text `q`."""
    recommender = service.recommender
    ids, erased = recommender.model.users.ids, (await recommender.people.refresh()).erased_rows
    rows = islice((row for row in ids.containing(query.q) if not erased[row]), query.k)
    return JsonReply({"users": await service.aside(ids.take, rows)})


@router.get("/users/{id}", response_model=schemas.User)
async def get_user(service: Running, id: Id) -> Response:
    """The user's friends and liked items, trained and live together."""
    recommender = service.recommender
    (record,) = await recommender.people.records([id])
    person, model = await service.find_person(recommender, id, record), recommender.model
    # A write that raced with an erasure, or came from a stale copy, can name an erased id again.
    erased = recommender.people.overlay.erased.intersection(person.other_follows)
    others = set(person.other_follows).difference(await _strangers(recommender, list(erased)))
    friends = [*model.users.ids.take(person.profile.follows.tolist()), *others]
    items = [*model.items.ids.take(person.profile.full_likes.tolist()), *person.other_likes]
    return JsonReply({"id": id, "friends": sorted(friends), "items": sorted(items)})


@router.delete("/users/{id}", status_code=204, response_model=None)
async def erase_user(service: Running, id: Id) -> Response:
    """Remove a person from replies, exports and later training, whatever the input files hold.

    This works on any id, since the files may know someone whom the model does not yet.
    """
    await service.store.write(Change(erase=id, shared={ERASED + id: ON}))
    return no_content()


async def _set_friendship(service: Running, user: str, friend: str, value: str) -> Response:
    if user == friend:
        raise ProblemError(422, "path: A user cannot be their own friend")
    await _require_user(service.recommender, user)
    change = Change()
    change.set_friendship(user, friend, value)
    await service.store.write(change)
    return no_content()


@router.put("/users/{id}/friends/{friend}", status_code=204, response_model=None)
async def add_friend(service: Running, id: Id, friend: Id) -> Response:
    """Friendship is mutual. A friend who is nobody yet is kept, and counts once they exist."""
    return await _set_friendship(service, id, friend, ON)


@router.delete("/users/{id}/friends/{friend}", status_code=204, response_model=None)
async def remove_friend(service: Running, id: Id, friend: Id) -> Response:
    """End a friendship on both sides, even one that is in the input files."""
    return await _set_friendship(service, id, friend, OFF)


@hot(router, "POST", "/interactions", response_model=schemas.Accepted)
async def add_interactions(service: Running, body: schemas.Interactions) -> Response:
    """`like` moves the user's vector, and `seen` only excludes the item. All or nothing.

    Unknown users are created. Unknown items are kept for the next model.
    """
    recommender = service.recommender
    records = {row.user: {EXISTS: ON} for row in body}
    for row in body:
        records[row.user][(LIKE if row.kind == "like" else SEEN) + row.item] = ON
    await service.store.write(Change(records=records))
    unknown = _unknown_items(recommender, [row.item for row in body])
    return JsonReply({"accepted": len(body), "unknown_items": unknown})


@router.delete("/users/{id}/interactions/{item}", status_code=204, response_model=None)
async def remove_interaction(service: Running, id: Id, item: Id) -> Response:
    """Take back a like or a sighting, even one that is in the input files."""
    await _require_user(service.recommender, id)
    await service.store.write(Change(records={id: {LIKE + item: OFF, SEEN + item: OFF}}))
    return no_content()


@router.get("/users/{id}/similar", response_model=schemas.SimilarUsers)
async def similar_users(
    service: Running, id: Id, query: Annotated[schemas.CountQuery, Query()]
) -> Response:
    """People to befriend: trained users with the closest tastes, who are not friends already."""
    recommender = service.recommender
    (record,) = await recommender.people.records([id])
    person = await service.find_person(recommender, id, record)
    rows, scores = await service.aside(recommender.similar_users, person.profile, query.k)
    ids = recommender.model.users.ids.take(rows.tolist())
    users = [{"id": user, "score": score} for user, score in zip(ids, scores.tolist(), strict=True)]
    return JsonReply({"user_id": id, "model_version": recommender.manifest.version, "users": users})
