"""What the labelling page and a served model share: the app, its page, its errors, and running it."""

import json
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from .. import __version__
from ..errors import LikewiseError, first_line
from .guards import Guards, is_loopback

PAGES = Path(__file__).with_name("pages")
_ERRORS_SHOWN = 10


class Reply(JSONResponse):
    """In ASCII, which can hold half of an emoji too."""

    def render(self, content: Any) -> bytes:
        return json.dumps(
            content, allow_nan=False, separators=(",", ":"), default=lambda array: array.tolist()
        ).encode()


def new_app(page: str, api_key: str | None = None, **settings: Any) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from other sites.
    app = FastAPI(
        title="likewise", version=__version__, docs_url=None, redoc_url=None, default_response_class=Reply, **settings
    )
    app.add_middleware(Guards, api_key=api_key)
    app.mount("/static", StaticFiles(directory=PAGES))
    app.get("/", include_in_schema=False)(lambda: FileResponse(PAGES / page))

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Reply:
        shown = [{key: each[key] for key in ("loc", "msg", "type")} for each in error.errors()[:_ERRORS_SHOWN]]
        return Reply({"detail": shown}, 422)

    @app.exception_handler(LikewiseError)
    def refused(_: Request, error: LikewiseError) -> Reply:
        return Reply({"detail": str(error)}, 422)

    @app.exception_handler(OSError)
    def unsaved(_: Request, error: OSError) -> Reply:
        return Reply({"detail": f"That could not be saved: {error.strerror}. Check the disk, and try again."}, 500)

    return app


@contextmanager
def listening(host: str, port: int, api_key: str | None = None) -> Iterator[socket.socket]:
    """Taken before a model is loaded, so that a port in use is told at once."""
    if not (api_key or is_loopback(host)):
        raise LikewiseError(
            f"Others can reach {host}, so it needs an API key. Set LIKEWISE_API_KEY, or give --api-key."
        )
    try:
        held = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise LikewiseError(f"Can't listen on {host}:{port} ({first_line(error)}). Choose another --port.") from error
    with held:
        # Connections inherit this. Without it, each small reply waits 40 ms for the client's acknowledgement.
        held.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield held


def address_of(held: socket.socket) -> str:
    host, port = held.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def run(app: FastAPI, held: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM, after which it finishes what it took. There is no access log: a path may hold an id."""
    # uvicorn raises the signal again once it has finished, and that should be no failure.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none")).run([held])
