"""`socialjgcf serve`: checks what it can up front, then hands over to uvicorn."""

import asyncio
import os
import signal
import socket
import sys
from tempfile import TemporaryDirectory

import uvicorn

from socialjgcf.app.config import CONFIG_VARIABLE, Config
from socialjgcf.app.logs import LOGGING
from socialjgcf.errors import InputError
from socialjgcf.live_state.location import store_at
from socialjgcf.model_store.versions import ModelFolder

_GRACE_SECONDS = 10


def serve(config: Config) -> None:
    if not (config.on_loopback or config.api_key or config.allow_keyless):
        raise InputError(
            f"anyone who can reach {config.host} could read and erase users: "
            "set SOCIALJGCF_API_KEY, or pass --allow-keyless"
        )
    if not config.wait_for_model:
        ModelFolder(config.models).load()
    asyncio.run(_check_store(config))
    check_port(config.host, config.port)
    with TemporaryDirectory(prefix="socialjgcf-metrics-") as metrics:
        os.environ[CONFIG_VARIABLE] = config.model_dump_json()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        # uvicorn raises the signal again once it has stopped gracefully, which is no failure.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit(0))
        uvicorn.run(
            "socialjgcf.app.application:create_app",
            factory=True,
            host=config.host,
            port=config.port,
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


async def _check_store(config: Config) -> None:
    async with store_at(config.state, config.models):
        pass


def check_port(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; see --port and --host"
        ) from None
