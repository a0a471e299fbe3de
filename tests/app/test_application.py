"""The service is an ordinary FastAPI application."""

from typing import Annotated

import pytest
from fastapi import Depends, Header, HTTPException, Response
from fastapi.testclient import TestClient
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from app.application import create_app
from app.config import Config
from app.hot_route import HotRoute
from app.routing import Running
from tests.helpers import ODD_IDS, like, listed, ok, path_of, problem


@pytest.fixture
def config(models):
    return Config(models=models, access_log=False)


def test_a_middleware_and_a_dependency_run_on_the_recommendations_route(config):
    def require_ticket(ticket: str = ""):
        if ticket != "valid":
            raise HTTPException(402, "No ticket")

    app = create_app(config, dependencies=[Depends(require_ticket)])

    @app.middleware("http")
    async def stamp(request, call_next):
        reply = await call_next(request)
        reply.headers["x-stamp"] = "yes"
        return reply

    with TestClient(app) as http:
        refused = http.get("/users/jazz-1/recommendations")
        assert (problem(refused, 402), refused.headers["x-stamp"]) == ("No ticket", "yes")
        assert len(listed(http, "jazz-1", ticket="valid")) == 20
        problem(http.post("/interactions", json=[]), 402)


def test_hot_routes_answer_as_fastapis_own_resolution_does(config):
    def replies(app):
        with TestClient(app) as http:
            for name in ODD_IDS:
                like(http, name, "jazz-kit")
            found = [http.get(path_of("users", name, "recommendations")) for name in ODD_IDS]
            for query in ("k=2&k=3", "category=film&category=kit", "k=0", "no=1", "exclude=%ff"):
                found.append(http.get(f"/users/jazz-1/recommendations?{query}"))
            for body in ('{"k": 2}', '{"k": "2"}', "{", '{"no": 1}'):
                found.append(http.post("/recommendations", content=body))
        return [(reply.status_code, reply.json()) for reply in found]

    direct = replies(create_app(config))
    assert [status for status, _ in direct] == [200] * 14 + [422] * 3 + [200] + [422] * 3
    assert direct == replies(create_app(config, dependencies=[Depends(lambda: None)]))


def test_a_hot_route_refuses_at_once_what_it_cannot_honour():
    async def with_a_header(service: Running, token: Annotated[str, Header()]) -> Response: ...

    with pytest.raises(TypeError, match="with_a_header cannot be a HotRoute"):
        HotRoute("/test", with_a_header)


def test_writes_metrics_and_a_root_path_work_under_a_test_client(config):
    with TestClient(create_app(config), root_path="/recs") as http:
        ok(http.post("/recs/users", json={"id": "a/b", "friends": ["jazz-1"]}), 201)
        assert ok(http.get("/recs/users/a%2Fb"))["friends"] == ["jazz-1"]
        assert ok(http.get("/recs/openapi.json"))["servers"] == [{"url": "/recs"}]
        assert 'route="/users/{id}"' in http.get("/recs/metrics").text


def test_a_crash_is_a_problem_document_with_the_request_id(config):
    app = create_app(config, dependencies=[Depends(lambda: 1 / 0)])
    with TestClient(app, raise_server_exceptions=False) as http:
        assert "trace-1" in problem(http.get("/model", headers={"x-request-id": "trace-1"}), 500)


def test_opentelemetrys_stock_instrumentation_sees_the_route(config):
    app, spans, provider = create_app(config), InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    FastAPIInstrumentor.instrument_app(app, tracer_provider=provider)
    with TestClient(app) as http:
        listed(http, "jazz-1")
    assert "GET /users/{id}/recommendations" in [span.name for span in spans.get_finished_spans()]
