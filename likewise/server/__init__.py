"""The pages and routes: the labelling page, and a served model or index."""

from importlib.util import find_spec

from ..errors import LikewiseError

if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
    raise LikewiseError("This needs the serve extra. Run: pip install 'likewise[serve]'")
