"""Reads a request's body within limits of size and time, and drops the work of a client that has left."""

import asyncio

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import requests
from .replies import error_reply

_TOO_LARGE = 413, f"The body is larger than {requests.MAX_BODY_BYTES:,} bytes. Send it in parts."
_TOO_SLOW = 408, "The body did not arrive in time. Send it again."
_TOO_MANY = 429, "Too many bodies are arriving at once. Try again shortly."


class _Refused(Exception):
    """Its arguments are the reply's status and message."""


class WholeRequests:
    """The app gets a request only once all of it has come, so a half-sent one takes no place in the queue."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.bytes_arriving = app, 0

    async def _read(self, scope: Scope, receive: Receive) -> bytes | None:
        """None if the client leaves first."""
        if int(Headers(scope=scope).get("content-length", 0)) > requests.MAX_BODY_BYTES:
            raise _Refused(*_TOO_LARGE)
        body, start = bytearray(), asyncio.get_running_loop().time()
        try:
            while True:
                async with asyncio.timeout_at(
                    start + requests.BODY_SECONDS + len(body) / requests.LEAST_BYTES_A_SECOND
                ):
                    message = await receive()
                if message["type"] == "http.disconnect":
                    return None
                body += (chunk := message.get("body", b""))
                self.bytes_arriving += len(chunk)
                # A body that is sent in chunks states no length.
                if len(body) > requests.MAX_BODY_BYTES:
                    raise _Refused(*_TOO_LARGE)
                if not message.get("more_body"):
                    return bytes(body)
                if self.bytes_arriving > requests.MAX_REQUESTS_AT_ONCE * requests.MAX_BODY_BYTES:
                    raise _Refused(*_TOO_MANY)
        except TimeoutError:
            raise _Refused(*_TOO_SLOW) from None
        finally:
            self.bytes_arriving -= len(body)

    async def _answer_while_connected(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        waiting: list[Message] = [{"type": "http.request", "body": body}]
        leaving = asyncio.ensure_future(receive())

        async def receive_again() -> Message:
            return waiting.pop() if waiting else await asyncio.shield(leaving)

        async def send_to_the_end(message: Message) -> None:
            # The server also reports a disconnection once a reply is complete.
            leaving.remove_done_callback(drop)
            await send(message)

        def drop(_: object) -> None:
            answering.cancel()

        answering = asyncio.ensure_future(self.app(scope, receive_again, send_to_the_end))
        leaving.add_done_callback(drop)
        try:
            await asyncio.wait([answering])
        finally:
            leaving.cancel()
            answering.cancel()
        if not answering.cancelled():
            answering.result()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self.app(scope, receive, send)
            return
        try:
            body = await self._read(scope, receive)
        except _Refused as refusal:
            status, message = refusal.args
            await error_reply(status, message, headers={"Connection": "close"} if status == 408 else None)(
                scope, receive, send
            )
            return
        if body is not None:
            await self._answer_while_connected(scope, body, receive, send)
