"""`serve`: a model or an index behind HTTP."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..errors import LikewiseError
from ..storage.layouts import INDEX, layout_of
from ..storage.staging import found_again
from . import options as flag
from .display import show
from .opening import open_matcher


def _model_app(
    source: str | None, writable: bool, thresholds: Any, api_key: str | None, placement: dict[str, Any]
) -> Any:
    from ..server.serving import serving_app

    is_index = source is not None and layout_of(found_again(Path(source).expanduser())) is INDEX
    if writable and not is_index:
        raise LikewiseError("--writable is for an index. Make one with `likewise index`, and serve that.")
    index = likewise.Index.load(str(source), writable=writable, **placement) if is_index else None
    matcher = open_matcher(source, placement) if index is None else index.matcher
    matcher.predict(
        [("The first answer is the slowest", "The first answer is the slowest of all")], threshold=thresholds
    )
    return serving_app(matcher if index is None else index, api_key, thresholds)


@flag.takes(*flag.PLACEMENT)
def serve(
    source: Annotated[
        str | None, Argument(help="A model, an ensemble, an export or an index. Default: the starter.")
    ] = None,
    host: Annotated[str, Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free one.")] = 8000,
    api_key: Annotated[str | None, Option(envvar="LIKEWISE_API_KEY", help="Clients send it as a bearer token.")] = None,
    writable: Annotated[bool, Option("--writable", help="Let clients add to an index, and remove from it.")] = False,
    cache: Annotated[
        bool, Option("--cache", help="SOURCE is the folder of a cache, which is made if it is new.")
    ] = False,
    max_error: Annotated[float, Option(help="For a cache: the highest share of hits that may be wrong.")] = 0.02,
    ttl: Annotated[float | None, Option(help="For a cache: the seconds after which a row expires.")] = None,
    max_rows: Annotated[int | None, Option(help="For a cache: past this many, the oldest rows are dropped.")] = None,
    root_path: Annotated[str, Option(help="The path prefix that a proxy takes off, such as /likewise.")] = "",
    threshold: flag.Thresholds = None,
    **placement: Any,
) -> None:
    """Answer over HTTP, with a page to try it in a browser."""
    from ..server.caching import caching_app
    from ..server.site import address_of, listening, run

    if cache and (source is None or threshold):
        raise LikewiseError("--cache needs the cache's folder, and takes --max-error in place of --threshold.")
    if not cache and (ttl or max_rows):
        raise LikewiseError("--ttl and --max-rows are for a cache. Add --cache.")
    with listening(host, port, api_key) as held:
        if cache:
            app = caching_app(
                likewise.Cache(str(source), max_error=max_error, ttl=ttl, max_rows=max_rows, **placement), api_key
            )
        else:
            app = _model_app(source, writable, flag.parse_thresholds(threshold), api_key, placement)
        show(f"Serving at {address_of(held)} until Ctrl-C. The routes are listed at /docs.")
        run(app, held, root_path.rstrip("/"))
