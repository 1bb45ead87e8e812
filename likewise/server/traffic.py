"""Counts and times requests for Prometheus, and turns away those that the queue has no room for."""

import time

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import requests


class Meters:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.seconds = Histogram("likewise_request_seconds", "Time to answer.", ["route", "status"], registry=registry)
        self.batches = Histogram(
            "likewise_batch_pairs", "Pairs scored together.", buckets=[4**n for n in range(6)], registry=registry
        )
        self.taken = Gauge("likewise_requests_taken", "Requests that wait or are being answered.", registry=registry)


class Traffic:
    def __init__(self, app: ASGIApp, meters: Meters) -> None:
        self.app, self.meters, self.taken = app, meters, 0
        meters.taken.set_function(lambda: self.taken)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self.app(scope, receive, send)
            return
        app, start, status = self.app, time.perf_counter(), 500
        if self.taken >= requests.MAX_REQUESTS_AT_ONCE:
            app = JSONResponse({"detail": "The queue is full. Try again shortly."}, 429, {"Retry-After": "1"})

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        self.taken += 1
        try:
            await app(scope, receive, noting_status)
        finally:
            self.taken -= 1
            # The route's pattern, and never the path, which may hold an id.
            self.meters.seconds.labels(getattr(scope.get("route"), "path", "none"), status).observe(
                time.perf_counter() - start
            )
