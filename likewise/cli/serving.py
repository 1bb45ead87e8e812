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


@flag.takes(*flag.PLACEMENT)
def serve(
    source: Annotated[
        str | None, Argument(help="A model, an ensemble, an export or an index. Default: the starter.")
    ] = None,
    host: Annotated[str, Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free one.")] = 8000,
    api_key: Annotated[str | None, Option(envvar="LIKEWISE_API_KEY", help="Clients send it as a bearer token.")] = None,
    writable: Annotated[bool, Option("--writable", help="Let clients add to an index, and remove from it.")] = False,
    root_path: Annotated[str, Option(help="The path prefix that a proxy takes off, such as /likewise.")] = "",
    threshold: flag.Thresholds = None,
    **placement: Any,
) -> None:
    """Answer over HTTP, with a page to try it in a browser."""
    from ..server.serving import serving_app
    from ..server.site import address_of, listening, run

    is_index = source is not None and layout_of(found_again(Path(source).expanduser())) is INDEX
    if writable and not is_index:
        raise LikewiseError("--writable is for an index. Make one with `likewise index`, and serve that.")
    with listening(host, port, api_key) as held:
        index = likewise.Index.load(str(source), writable=writable, **placement) if is_index else None
        matcher = open_matcher(source, placement) if index is None else index.matcher
        thresholds = flag.parse_thresholds(threshold)
        matcher.predict([("The first answer", "is the slowest")], threshold=thresholds)
        app = serving_app(matcher if index is None else index, api_key, thresholds)
        show(f"Serving at {address_of(held)} until Ctrl-C. The routes are listed at /docs.")
        run(app, held, root_path.rstrip("/"))
