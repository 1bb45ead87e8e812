"""The forms of a reply."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import JSONResponse

# The names that text-embeddings-inference gives its errors.
_ERROR_TYPES = {429: "Overloaded", 500: "Backend"}


class Reply(JSONResponse):
    """In ASCII, which can hold half of an emoji too."""

    def render(self, content: Any) -> bytes:
        return json.dumps(
            content, allow_nan=False, separators=(",", ":"), default=lambda array: array.tolist()
        ).encode()


def error_reply(status: int, message: str, detail: Any = None, headers: Mapping[str, str] | None = None) -> Reply:
    """FastAPI's clients read `detail`, and those of text-embeddings-inference read the other two keys."""
    body = {"detail": detail or message, "error": message, "error_type": _ERROR_TYPES.get(status, "Validation")}
    return Reply(body, status, headers)
