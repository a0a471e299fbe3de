"""The model's description, health and metrics."""

from fastapi.responses import PlainTextResponse

from socialjgcf.app import metrics, schemas
from socialjgcf.app.dispatch import Running, api_router
from socialjgcf.app.problems import Reply, json_reply

router = api_router("Operations")


@router.get("/model", response_model=schemas.ModelInfo)
async def get_model(service: Running) -> Reply:
    """The version being served, its validation scores, and how it is searched."""
    manifest = service.recommender.manifest.model_dump(exclude={"checksums"})
    return json_reply(manifest | {"age_seconds": service.model_age, "refused": service.refused})


@router.get("/healthz", response_model=schemas.Health, openapi_extra={"security": []})
async def liveness(service: Running) -> Reply:
    """The process is answering."""
    return json_reply({"status": "ok"})


@router.get("/readyz", response_model=schemas.Health, openapi_extra={"security": []})
async def readiness(service: Running) -> Reply:
    """A model is loaded, and the state store answers."""
    await service.recommender.people.refresh()
    return json_reply({"status": "ready"})


@router.get("/metrics", response_class=PlainTextResponse, response_model=None)
async def get_metrics(service: Running) -> Reply:
    """Prometheus metrics for all workers together."""
    version = service.loaded.manifest.version if service.loaded else None
    text = metrics.render(version, service.model_age if version else 0, bool(service.refused))
    return Reply(200, text, b"text/plain; version=0.0.4; charset=utf-8")
