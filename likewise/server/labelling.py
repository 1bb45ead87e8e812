"""The labelling page's routes. A page keeps its own history, so it goes on after the server restarts."""

import threading
import time
import uuid
from typing import Any

from fastapi import FastAPI, Request
from pydantic import BaseModel, StrictBool

from ..data.records import id_key
from ..errors import LikewiseError
from ..labelling.answer_file import AnswerClash
from ..labelling.differences import side_by_side
from ..labelling.labeller import RECENT, Labeller, Question
from ..labelling.reviewing import Review
from .replies import Reply, error_reply
from .site import new_app

_SECONDS_RESERVED = 600
_GROUPS_SHOWN = 10
_OTHER_TABLES = "That pair is not in the tables that are being labelled now, so nothing was saved."


class Answer(BaseModel):
    """`records` has the fingerprints of what the page showed, and `tab` tells one open page from another."""

    left_id: str
    right_id: str
    records: tuple[str, str]
    answer: StrictBool | None
    tab: str = ""


class Reservations:
    """The pair that each tab shows, so that no other tab is asked it."""

    def __init__(self, labeller: Labeller) -> None:
        self.labeller, self._lock = labeller, threading.Lock()
        self._shown: dict[str, tuple[Question, float]] = {}

    def reserve(self, tab: str, question: Question | None = None) -> Question | None:
        """The given pair, or else the next. Only the last open pairs are shared, since their tabs may be closed."""
        with self._lock:
            now = time.monotonic()
            self._shown = {other: held for other, held in self._shown.items() if other != tab and held[1] > now}
            taken = [held for held, _ in self._shown.values()]
            if question is None and (waiting := self.labeller.ask(len(taken) + 1)):
                question = next((each for each in waiting if each not in taken), waiting[0])
            if question:
                self._shown[tab] = question, now + _SECONDS_RESERVED
            return question


def labelling_app(labeller: Labeller, next_command: str = "") -> FastAPI:
    app, reservations = new_app("label.html", openapi_url=None), Reservations(labeller)
    paired = [field.columns for field in labeller.matching.records.schema.fields]

    def state(tab: str, question: Question | None = None) -> dict[str, Any]:
        question = reservations.reserve(tab, question)
        # Ids go as text, because JavaScript would round a long number.
        pair = question and {
            "left_id": id_key(question.left_id),
            "right_id": id_key(question.right_id),
            "records": question.fingerprints,
            "lines": [line._asdict() for line in side_by_side(question.fields_a, question.fields_b, paired)],
        }
        tables = [labeller.tables[0].name, labeller.tables[-1].name]
        return {"pair": pair, "tables": tables, "recent": RECENT, "next": next_command, **labeller.progress()._asdict()}

    def shown(given: Answer) -> Question:
        try:
            question = labeller.question(given.left_id, given.right_id)
        except LikewiseError:
            raise AnswerClash(_OTHER_TABLES) from None
        if question.fingerprints != given.records:
            raise AnswerClash(_OTHER_TABLES)
        return question

    @app.exception_handler(AnswerClash)
    def clashed(_: Request, error: AnswerClash) -> Reply:
        return error_reply(409, str(error))

    @app.get("/next")
    def next_pair(tab: str = "") -> dict[str, Any]:
        return state(tab)

    @app.post("/answer")
    def answer(given: Answer) -> dict[str, Any]:
        is_saved = labeller.answer(shown(given), given.answer, replace=False)
        return state(given.tab) | {"saved": is_saved}

    @app.post("/undo")
    def undo(given: Answer) -> dict[str, Any]:
        labeller.take_back(question := shown(given), given.answer)
        return state(given.tab, question)

    return app


class Verdict(BaseModel):
    """Confirms a group or, with `row`, takes that row out of it. `run` tells one start of the server from another."""

    run: str
    number: int
    row: int | None = None


def reviewing_app(review: Review, answers: str) -> FastAPI:
    app, summary, run, lock = (
        new_app("review.html", openapi_url=None),
        review.summary(),
        uuid.uuid4().hex,
        threading.Lock(),
    )

    @app.get("/state")
    def state() -> Reply:
        with lock:
            return Reply({"run": run, "file": answers, "summary": summary, "doubtful": review.doubtful(_GROUPS_SHOWN)})

    @app.post("/verdict")
    def verdict(given: Verdict) -> Reply:
        groups = review.result.groups
        if given.run != run or not 0 <= given.number < len(groups) or given.row not in (None, *groups[given.number]):
            return error_reply(409, "The review has been started again, so nothing was saved. Look once more.")
        with lock:
            review.confirm(given.number) if given.row is None else review.take_out(given.number, given.row)
        return state()

    return app
