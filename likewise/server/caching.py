"""The routes of a served cache."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from ..caching.cache import Cache, CacheHit
from .requests import Text
from .site import api_app


class Question(BaseModel):
    """A misspelt scope is refused, since it would put one tenant's answer among everyone's."""

    model_config = ConfigDict(extra="forbid")
    question: Text = Field(examples=["Is gate 12 open?"])
    scope: Text | None = Field(None, description="A question gets answers from its own scope alone.")


class Answered(Question):
    answer: Any = Field(examples=["Yes, until six."])


class Feedback(Answered):
    right: StrictBool = Field(description="Whether this answer was right for this question.")


def caching_app(cache: Cache, api_key: str | None = None) -> FastAPI:
    app = api_app("docs.html", api_key)

    @app.post("/cache/get")
    def get(asked: Question) -> dict[str, Any]:
        """Gives the hit, with its answer, question and probability, or null."""
        hit = cache.get(asked.question, asked.scope)
        return {"hit": hit and vars(hit)}

    @app.post("/cache/put")
    def put(given: Answered) -> dict[str, bool]:
        """Answers once the row is on the disk."""
        cache.put(given.question, given.answer, given.scope)
        return {"stored": True}

    @app.post("/cache/feedback")
    def feedback(given: Feedback) -> dict[str, bool]:
        """Says whether a hit was right. `question` is what was asked."""
        cache.feedback(CacheHit(given.answer, given.question, 1.0, given.question, given.scope), given.right)
        return {"stored": True}

    @app.post("/cache/delete")
    def delete(asked: Question) -> dict[str, bool]:
        """Takes a question out."""
        return {"removed": cache.delete(asked.question, asked.scope)}

    @app.get("/cache/stats")
    def stats() -> dict[str, int]:
        """The rows, and the hits and misses since the server started."""
        return cache.stats()

    return app
