"""What every request passes first: who may ask, from which site, and how much they may send."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 2_000_000
# These hold nothing of the model or of anyone's texts.
_OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")
_SAFETY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _host_of(authority: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{authority}").hostname or ""
    return ""


class Guards:
    """Without an `api_key`, only requests that name a loopback host are taken, so a rebound DNS name gets nothing."""

    def __init__(self, app: ASGIApp, api_key: str | None = None) -> None:
        self.app, self.api_key = app, api_key

    def _refusal(self, scope: Scope, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        is_open = scope["method"] == "GET" and (scope["path"] in _OPEN_PATHS or scope["path"].startswith("/static/"))
        if not (self.api_key or is_loopback(_host_of(host))):
            return 403, "Use this server by a loopback address, such as 127.0.0.1, or start it with an API key."
        is_followed_link = is_open and headers.get("sec-fetch-mode") == "navigate"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_followed_link
        if is_foreign or (origin is not None and origin.partition("://")[2] != host):
            return 403, "Requests from other sites are refused."
        given = headers.get("authorization", "").encode("latin-1")
        if self.api_key and not is_open and not secrets.compare_digest(given, f"Bearer {self.api_key}".encode()):
            return 401, "Send the API key in the header 'Authorization: Bearer KEY'."
        return _TOO_LARGE if int(headers.get("content-length", 0)) > MAX_BODY_BYTES else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SAFETY_HEADERS]
            await send(message)

        refusal, body, more = self._refusal(scope, Headers(scope=scope)), bytearray(), True
        # A body that is sent in chunks states no length.
        while more and not refusal:
            message = await receive()
            body += message.get("body", b"")
            more, refusal = message.get("more_body", False), _TOO_LARGE if len(body) > MAX_BODY_BYTES else None
        waiting = [{"type": "http.request", "body": bytes(body)}]

        async def receive_again() -> Message:
            return waiting.pop() if waiting else await receive()

        app = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self.app
        await app(scope, receive_again, send_safely)


_TOO_LARGE = 413, f"The body is larger than {MAX_BODY_BYTES:,} bytes. Send it in parts."
