"""Recommendations."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated, Any

import numpy as np
import orjson
from fastapi import Query, Response

from app import metrics, schemas
from app.hot_route import hot
from app.problems import ProblemError, unknown_user
from app.replies import JsonReply
from app.routing import Running, api_router
from app.service import Service, in_step_with_others
from common import limits
from common.arrays import NO_ROWS
from model_store.vocabulary import FINGERPRINT_BYTES, fingerprints
from ranking.filters import Filters
from ranking.people import Person
from ranking.profile import Profile
from ranking.reasons import pointing_items, who_likes
from ranking.recommender import Recommender
from ranking.search import Ranked

router = api_router("Recommendations")

_HEAVY_K = 200  # longer lists are ranked off the event loop
_HEAVY_ROWS = 5_000  # as are those of users with more likes and follows
_USERS_PER_TURN = 8  # of a batch, before other requests get theirs


async def _list_for(
    service: Service,
    recommender: Recommender,
    person: Person,
    k: int,
    filters: Filters,
    explain: bool = False,
    in_step: bool = True,
) -> dict[str, Any]:
    profile = person.profile
    if profile.other_follows:  # most have none, and an await takes time
        profile = await recommender.reader.with_new_follows(profile)
    is_heavy = k > _HEAVY_K or len(profile.likes) + len(profile.follows) > _HEAVY_ROWS
    run = service.aside if is_heavy else service.rank
    ranked = await run(recommender.ranker.rank, profile, k, filters)
    if in_step and not is_heavy:
        await in_step_with_others()
    items, source = recommender.described(ranked), recommender.scorer.source(profile)
    if explain:
        sources, person = (recommender.model, recommender.people), Person(profile, person.edits)
        likers = await who_likes(*sources, recommender.reader, person, ranked.rows)
        pointing = await run(pointing_items, *sources, person, ranked.rows)
        signals = await run(recommender.ranker.signal_names, profile, filters, ranked.rows)
        for item, signal, friends, own in zip(items, signals, likers, pointing, strict=True):
            item["because"] = {"signal": signal, "friends": friends, "items": own}
    metrics.lists(source).inc()
    version = recommender.version
    return {
        "user_id": profile.id or None,
        "model_version": version,
        "source": source,
        "items": items,
    }


def _page(content: dict[str, Any], k: int, shown: bytes) -> Response:
    """The cursor names every item shown so far, so no page repeats one, whatever changes."""
    shown += fingerprints([item["id"] for item in content["items"]])
    more = len(content["items"]) == k and len(shown) <= limits.MAX_PAGED_ITEMS * FINGERPRINT_BYTES
    content["next_cursor"] = urlsafe_b64encode(shown).decode() if more else None
    return JsonReply(content)


async def _body_filters(
    service: Service,
    recommender: Recommender,
    body: schemas.ListRequest | schemas.BatchRequest,
    shown: bytes = b"",
) -> Filters:
    wanted, excluded = (
        [c] if isinstance(c, str) else c for c in (body.category, body.exclude_category)
    )
    catalog = recommender.catalog_filters(wanted, excluded)
    ids = len(body.exclude) + len(body.allow or ())
    return await service.run(ids, recommender.narrowed, catalog, body.exclude, body.allow, shown)


def _query_filters(recommender: Recommender, query: schemas.PageQuery) -> tuple[Filters, bytes]:
    """The filters, and the fingerprints of the items that earlier pages have shown."""
    shown = urlsafe_b64decode(query.cursor) if query.cursor else b""
    catalog = recommender.catalog_filters(query.category, query.exclude_category)
    return recommender.narrowed(catalog, query.exclude, None, shown), shown


@hot(router, "GET", "/users/{id}/recommendations", response_model=schemas.Recommendations)
async def recommend(
    service: Running, id: schemas.Id, query: Annotated[schemas.ListQuery, Query()]
) -> Response:
    """The user's best items, without those that they have already."""
    recommender, k = service.recommender, query.k
    person = await service.find_person(recommender, id)
    filters, shown = _query_filters(recommender, query)
    content = await _list_for(service, recommender, person, k, filters, query.explain)
    return _page(content, k, shown)


@hot(router, "POST", "/recommendations", response_model=schemas.Recommendations)
async def recommend_for_anyone(service: Running, body: schemas.ListRequest) -> Response:
    """A list for a visitor, or with long filters. Nothing is stored.

    `friends`, `follows` and `items` add to `user`'s own.
    """
    recommender = service.recommender
    user, people = body.user or "", recommender.people
    if user:
        person = await service.find_person(recommender, user)
    else:
        await recommender.reader.refresh()
        person = Person(Profile(NO_ROWS, NO_ROWS))
    followed = {*body.friends, *body.follows} - {user}
    if body.items or followed:
        ids = len(body.items) + len(followed) + sum(map(len, person.edits.values()))
        person = await service.run(ids, people.with_more, person, body.items, followed)
    shown = urlsafe_b64decode(body.cursor or "")
    filters = await _body_filters(service, recommender, body, shown)
    content = await _list_for(service, recommender, person, body.k, filters, body.explain)
    return _page(content, body.k, shown)


@hot(router, "GET", "/trending", response_model=schemas.Page)
async def trending(service: Running, query: Annotated[schemas.PageQuery, Query()]) -> Response:
    """What many people are liking now, and then what has been liked most."""
    recommender = service.recommender
    await recommender.reader.refresh()
    filters, shown = _query_filters(recommender, query)
    items = recommender.described(recommender.ranker.trending(query.k, filters))
    return _page({"model_version": recommender.version, "items": items}, query.k, shown)


@hot(router, "GET", "/latest", response_model=schemas.Page)
async def latest(service: Running, query: Annotated[schemas.PageQuery, Query()]) -> Response:
    """Items by when they were published, or else first heard of. The score is that time."""
    recommender = service.recommender
    await recommender.reader.refresh()
    filters, shown = _query_filters(recommender, query)
    dates = recommender.catalog.dates
    rows = await service.rank(dates.latest, query.k, filters)
    items = recommender.described(Ranked(rows, np.divide(dates.of(rows), 1_000)))
    return _page({"model_version": recommender.version, "items": items}, query.k, shown)


@router.post("/recommendations/batch", response_model=schemas.Batch)
async def recommend_for_many(service: Running, body: schemas.BatchRequest) -> Response:
    """One result for each user, in order. An unknown user gets an `error` in place of a list."""
    if len(body.users) * body.k > limits.MAX_BATCH_ITEMS:
        raise ProblemError(422, f"body: users times k may be at most {limits.MAX_BATCH_ITEMS:,}")
    recommender, results = service.recommender, []
    await recommender.reader.refresh()
    filters = await _body_filters(service, recommender, body)
    async for user, events in recommender.reader.each_record(body.users):
        if person := await service.run(len(events), recommender.people.resolve, user, events):
            result = await _list_for(service, recommender, person, body.k, filters, in_step=False)
        else:
            result = {"user_id": user, "error": unknown_user(user).document()}
        # Encoded at once, or the garbage collector would stop everyone to walk the pile.
        results.append(orjson.Fragment(orjson.dumps(result)))
        if len(results) % _USERS_PER_TURN == 0:
            await asyncio.sleep(0)
    return JsonReply({"model_version": recommender.version, "results": results})
