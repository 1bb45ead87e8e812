"""What the labelling page and a served model share: the app, its page, its errors, and running it."""

import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.routing import Mount

from .. import __version__
from ..errors import LikewiseError, first_line
from .guards import Guards, is_loopback
from .receiving import WholeRequests
from .replies import Reply, error_reply

PAGES = Path(__file__).with_name("pages")
_ERRORS_SHOWN = 10
# A client that never reads its reply would otherwise keep the server from stopping.
_SECONDS_TO_FINISH = 300


def new_app(page: str, api_key: str | None = None, **settings: Any) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from other sites.
    app = FastAPI(
        title="likewise", version=__version__, docs_url=None, redoc_url=None, default_response_class=Reply, **settings
    )
    app.add_middleware(WholeRequests)
    app.add_middleware(Guards, api_key=api_key)
    app.mount("/static", StaticFiles(directory=PAGES))
    app.get("/", include_in_schema=False)(lambda: FileResponse(PAGES / page))

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Reply:
        shown = [{key: each[key] for key in ("loc", "msg", "type")} for each in error.errors()[:_ERRORS_SHOWN]]
        message = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in shown)
        return error_reply(422, message, shown)

    @app.exception_handler(HTTPException)
    def declined(_: Request, error: HTTPException) -> Reply:
        return error_reply(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(LikewiseError)
    def refused(_: Request, error: LikewiseError) -> Reply:
        return error_reply(422, str(error))

    @app.exception_handler(OSError)
    def unsaved(_: Request, error: OSError) -> Reply:
        return error_reply(500, f"That could not be saved: {error.strerror}. Check the disk, and try again.")

    @app.exception_handler(Exception)
    def failed(_: Request, error: Exception) -> Reply:
        return error_reply(500, "The server failed. Its log says why.")

    return app


def api_app(page: str, api_key: str | None, **settings: Any) -> FastAPI:
    """With /health, and with Swagger UI at /docs. `Guards` checks the key; the scheme only tells Swagger UI of it."""
    app = new_app(page, api_key, dependencies=[Depends(HTTPBearer(auto_error=False))] * bool(api_key), **settings)
    app.router.routes.insert(0, Mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")])))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(PAGES / "docs.html"))

    @app.get("/health")
    async def health() -> Reply:
        """Answers at once, whatever else is running. It needs no key."""
        return Reply({"status": "ok"})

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


def run(app: FastAPI, held: socket.socket, root_path: str = "") -> None:
    """Until Ctrl-C or SIGTERM, after which it finishes what it took. There is no access log: a path may hold an id."""
    # uvicorn raises the signal again once it has finished, and that should be no failure.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        quiet: dict[str, Any] = {"log_level": "warning", "access_log": False, "ws": "none"}
        config = uvicorn.Config(app, root_path=root_path, timeout_graceful_shutdown=_SECONDS_TO_FINISH, **quiet)
        uvicorn.Server(config).run([held])
