"""What every request passes first: who may ask, and from which site."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .replies import Reply, error_reply

# These hold nothing of the model or of anyone's texts.
_OPEN_PATHS = ("", "/", "/health", "/docs", "/openapi.json")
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


def _is_open(scope: Scope) -> bool:
    prefix, path = scope.get("root_path", "").rstrip("/"), scope["path"]
    route = path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
    return scope["method"] == "GET" and (route in _OPEN_PATHS or route.startswith("/static/"))


def _is_from_another_site(headers: Headers) -> bool:
    """A proxy may rewrite Host, so comparing Origin with it comes last."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("none", "same-origin")
    # A browser lets another site set these only after a preflight, which this server never grants.
    if "x-requested-with" in headers or headers.get("authorization", "").lower().startswith("bearer "):
        return False
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] not in (
        headers.get("host"),
        headers.get("x-forwarded-host"),
    )


class Guards:
    """Without an `api_key`, only requests that name a loopback host are taken, so a rebound DNS name gets nothing."""

    def __init__(self, app: ASGIApp, api_key: str | None = None) -> None:
        self.app, self.api_key = app, api_key

    def _has_key(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode("latin-1"), (self.api_key or "").encode())
        return scheme.lower() == "bearer" and is_right

    def _refusal(self, scope: Scope) -> Reply | None:
        headers = Headers(scope=scope)
        if not (self.api_key or is_loopback(_host_of(headers.get("host", "")))):
            advice = "Use this server by a loopback address, such as 127.0.0.1, or start it with an API key."
            return error_reply(403, advice)
        if _is_open(scope):
            return None
        if _is_from_another_site(headers):
            return error_reply(403, "Requests from other sites are refused.")
        if self.api_key and not self._has_key(headers):
            return error_reply(401, "Send the API key in the header 'Authorization: Bearer KEY'.")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SAFETY_HEADERS]
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_safely)
