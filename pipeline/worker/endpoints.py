"""/metrics, /healthz and /readyz. They share the worker's event loop, so they stall if it does."""

import errno
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler

from pipeline.worker.metrics import WorkerCollector
from pipeline.worker.worker import Worker
from producers.base.errors import BluewatchError

DEFAULT_PORT = 9464


def listen(host: str, port: int | None) -> socket.socket:
    """With no port given: the usual one or, if another worker has it, any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        raise BluewatchError(
            f"Cannot serve metrics: {error.strerror}. Check --metrics-host and --metrics-port."
        ) from error


def url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}/metrics" if ":" in host else f"http://{host}:{port}/metrics"


@asynccontextmanager
async def serving(worker: Worker, listener: socket.socket) -> AsyncIterator[None]:
    registry = CollectorRegistry()
    registry.register(WorkerCollector(worker))
    ProcessCollector(registry=registry)

    async def live(_: web.Request) -> web.Response:
        return _answer(worker.live, "live")

    async def ready(_: web.Request) -> web.Response:
        return _answer(worker.ready, "ready")

    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    app.router.add_get("/healthz", live)
    app.router.add_get("/readyz", ready)
    server = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await server.setup()
    try:
        await web.SockSite(server, listener).start()
        yield
    finally:
        await server.cleanup()


def _answer(good: bool, state: str) -> web.Response:
    return web.Response(
        status=200 if good else 503, text=f"{state}\n" if good else f"not {state}\n"
    )
