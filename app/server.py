"""`socialjgcf serve`: checks what it can up front, then hands over to uvicorn."""

import asyncio
import gc
import os
import resource
import signal
import socket
import sys
from contextlib import aclosing, suppress
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp

from app.config import Config
from app.logs import LOGGING
from app.protocol import Protocol
from common.allocator import map_large_arrays
from common.errors import BucketError, InputError
from live_state.location import store_at
from live_state.store import Store
from model_store.versions import ModelFolder

_GRACE_SECONDS = 10  # for open requests, after a signal to stop
_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's 60, so that it is the one to close
_CONFIG_VARIABLE = "_SOCIALJGCF_WORKER_CONFIG"  # how the parent process tells its workers


def serve(config: Config) -> None:
    if not (config.on_loopback or config.api_key or config.allow_keyless):
        raise InputError(
            f"anyone who can reach {config.host} could read and erase users: "
            "set SOCIALJGCF_API_KEY, or pass --allow-keyless"
        )
    if config.read_key and config.api_key in (None, config.read_key):
        raise InputError("SOCIALJGCF_READ_KEY needs SOCIALJGCF_API_KEY to be set, to another key")
    # The usual limit of 1,024 open files is soon used up by idle connections.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # as where there is no hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if not config.wait_for_model:
        ModelFolder(config.models).load(shared=True)
    try:
        asyncio.run(_check_store(store_at(config.state, config.models), config))
    except BucketError as error:  # the workers can wait for a bucket that is down
        if isinstance(error, InputError) or not config.wait_for_model:
            raise
    check_port(config.host, config.port)
    with TemporaryDirectory(prefix="socialjgcf-metrics-") as metrics:
        os.environ[_CONFIG_VARIABLE] = config.model_dump_json()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        # uvicorn raises the signal again once it has stopped gracefully, which is no failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit(0))
        uvicorn.run(
            "app.server:worker_app",
            factory=True,
            host=config.host,
            port=config.port,
            root_path=config.root_path.rstrip("/"),
            http=partial(Protocol, config.request_timeout),  # type: ignore[arg-type]
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            workers=config.workers,
            lifespan="on",
            ws="none",
            log_config=LOGGING,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )


def worker_app() -> ASGIApp:
    # Imported here, because metrics must not be created before their folder is set.
    from app.application import create_app

    map_large_arrays()
    # FastAPI looks for an OpenTelemetry provider at every request. Here, only variables set one.
    wanted = any(name.startswith("OTEL_") for name in os.environ)
    telemetry = dict.fromkeys(("tracing", "metrics", "logs"), wanted)
    app = create_app(Config.model_validate_json(os.environ[_CONFIG_VARIABLE]), telemetry=telemetry)
    sys.setswitchinterval(0.0002)  # how long a light request may wait for a heavy one's thread
    gc.set_threshold(20_000)  # or each piece of events that is read would set off collections
    gc.freeze()  # or every full collection would walk all that the imports made
    return app


async def _check_store(store: Store, config: Config) -> None:
    """Also migrates it, so that the workers need not."""
    async with aclosing(store):
        if not config.allow_data_loss:
            await store.check_durable()
        await store.open()


def check_port(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; see --port and --host"
        ) from None
