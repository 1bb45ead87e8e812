"""Counts and times requests for Prometheus, and turns away those that the queue has no room for."""

import time

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import requests
from .replies import error_reply

# nginx's status for a client that left before its reply.
_CLIENT_LEFT = 499


class Meters:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.seconds = Histogram("likewise_request_seconds", "Time to answer.", ["route", "status"], registry=registry)
        self.batches = Histogram(
            "likewise_batch_pairs", "Pairs scored together.", buckets=[4**n for n in range(6)], registry=registry
        )
        self.taken = Gauge("likewise_requests_taken", "Requests that wait or are being answered.", registry=registry)


class QueueLimit:
    def __init__(self, app: ASGIApp, meters: Meters) -> None:
        self.app, self.taken = app, 0
        meters.taken.set_function(lambda: self.taken)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self.app(scope, receive, send)
        elif self.taken >= requests.MAX_REQUESTS_AT_ONCE:
            refusal = error_reply(429, "The queue is full. Try again shortly.", headers={"Retry-After": "1"})
            await refusal(scope, receive, send)
        else:
            self.taken += 1
            try:
                await self.app(scope, receive, send)
            finally:
                self.taken -= 1


class Timing:
    def __init__(self, app: ASGIApp, meters: Meters) -> None:
        self.app, self.meters = app, meters

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self.app(scope, receive, send)
            return
        start, status = time.perf_counter(), _CLIENT_LEFT

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noting_status)
        except Exception:
            status = 500
            raise
        finally:
            # The route's pattern, and never the path, which may hold an id.
            route = getattr(scope.get("route"), "path", "none")
            self.meters.seconds.labels(route, status).observe(time.perf_counter() - start)
