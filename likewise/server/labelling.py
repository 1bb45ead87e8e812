"""The labelling page's routes."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, StrictBool

from ..data.records import id_key
from ..labelling.differences import side_by_side
from ..labelling.labeller import RECENT, Labeller, Question
from .site import new_app


class Answer(BaseModel):
    left_id: str
    right_id: str
    answer: StrictBool | None


def labelling_app(labeller: Labeller) -> FastAPI:
    app = new_app("label.html", openapi_url=None)

    def state(question: Question | None = None) -> dict[str, Any]:
        question = question or next(iter(labeller.ask()), None)
        # Ids go as text, because JavaScript would round a long number.
        pair = question and {
            "left_id": id_key(question.left_id),
            "right_id": id_key(question.right_id),
            "lines": [line._asdict() for line in side_by_side(question.fields_a, question.fields_b)],
        }
        tables = [labeller.tables[0].name, labeller.tables[-1].name]
        return {"pair": pair, "tables": tables, "recent": RECENT, **labeller.progress()._asdict()}

    @app.get("/next")
    def next_pair() -> dict[str, Any]:
        return state()

    @app.post("/answer")
    def answer(given: Answer) -> dict[str, Any]:
        labeller.answer(labeller.question(given.left_id, given.right_id), given.answer)
        return state()

    @app.post("/undo")
    def undo() -> dict[str, Any]:
        return state(labeller.undo())

    return app
