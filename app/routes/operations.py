"""The model's description, health and metrics."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from app import metrics, schemas
from app.replies import JsonReply
from app.routing import Running, api_router
from live_state.events import Change

router = api_router("Operations")


@router.get("/model", response_model=schemas.ModelInfo)
async def get_model(service: Running) -> Response:
    """The version being served, its validation scores, and how it is searched."""
    manifest = service.manifest.model_dump()
    return JsonReply(manifest | {"age_seconds": service.model_age, "refused": service.refused})


@router.get("/healthz", response_model=schemas.Health, openapi_extra={"security": []})
async def liveness(service: Running) -> Response:
    """The process is answering."""
    return JsonReply({"status": "ok"})


@router.get("/readyz", response_model=schemas.Health, openapi_extra={"security": []})
async def readiness(service: Running) -> Response:
    """A model is loaded, and the state store can be read and written."""
    await service.recommender.reader.refresh()
    await service.write(Change())
    return JsonReply({"status": "ready"})


@router.get("/metrics", response_class=PlainTextResponse, response_model=None)
async def get_metrics(service: Running) -> Response:
    """Prometheus metrics for all workers together."""
    version = service.loaded.version if service.loaded else None
    status = metrics.ModelStatus(
        version=version,
        age=service.model_age if version else 0,
        refused=bool(service.refused),
        held_back=bool(service.held_back),
    )
    text = metrics.render(status)
    return Response(text, media_type="text/plain; version=0.0.4")
