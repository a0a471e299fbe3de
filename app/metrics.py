"""Prometheus metrics, summed over the workers through files in PROMETHEUS_MULTIPROC_DIR."""

import os
from functools import cache
from typing import NamedTuple

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

_REQUESTS = Histogram(
    "socialjgcf_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5),
)
_LISTS = Counter("socialjgcf_lists", "Lists served, by what they were made from.", ["source"])
STATE_ERRORS = Counter("socialjgcf_state_errors", "Requests that the state store failed.")

# Looking labels up costs more than counting does.
request_seconds = cache(_REQUESTS.labels)
lists = cache(_LISTS.labels)


class ModelStatus(NamedTuple):
    version: str | None
    age: float
    refused: bool
    held_back: bool


class _ModelGauges(Collector):
    """Read when scraped and never stored, so that a dead worker leaves no stale value."""

    def __init__(self, status: ModelStatus) -> None:
        self._status = status

    def collect(self) -> list[Metric]:
        age = GaugeMetricFamily(
            "socialjgcf_model_age_seconds",
            "Time since the served model was made.",
            labels=["version"],
        )
        if self._status.version:
            age.add_metric([self._status.version], self._status.age)
        refused = GaugeMetricFamily(
            "socialjgcf_model_refused",
            "1 while the active version fails its checks, or cannot be read.",
            self._status.refused,
        )
        held_back = GaugeMetricFamily(
            "socialjgcf_model_held_back",
            "1 while the newest version is one that `train` would not activate.",
            self._status.held_back,
        )
        return [age, refused, held_back]


def render(status: ModelStatus) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:  # the application is running outside `serve`, as under a test client
        registry.register(REGISTRY)
    registry.register(_ModelGauges(status))
    return generate_latest(registry)
