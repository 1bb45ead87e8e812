"""The routes of a served model or index."""

from collections.abc import Sized
from functools import partial
from typing import Any

import numpy as np
from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ..data.arguments import as_pairs
from ..matcher import Index, Matcher
from ..portable.arrays import logit
from ..scoring.decision import Threshold
from ..scoring.prediction import Prediction, decide
from .batching import Worker
from .requests import MAX_ITEMS, Add, Explain, Predict, Rerank, Search
from .site import PAGES, Reply, new_app
from .traffic import Meters, Traffic

_QUERIES_AT_ONCE = 4


def _within_limit(items: Sized, field: str) -> None:
    if len(items) > MAX_ITEMS:
        raise HTTPException(
            413, f"'{field}' has {len(items):,} items, and the limit is {MAX_ITEMS:,}. Send it in parts."
        )


def _add_model_routes(app: FastAPI, matcher: Matcher, worker: Worker) -> None:
    async def predicted(given: Any, threshold: Threshold = None) -> Prediction:
        pairs, decision = as_pairs(given), matcher.scorer.decision.at(threshold)
        return decide(decision, await worker.score(pairs), pairs)

    @app.post("/predict")
    async def predict(asked: Predict) -> Reply:
        """Gives heads, probabilities, matches, answers and truncated, as Matcher.predict does."""
        _within_limit(asked.pairs, "pairs")
        result = await predicted(asked.pairs, asked.threshold)
        fields = "heads", "probabilities", "matches", "answers", "truncated", "class_probabilities", "classes"
        return Reply({name: getattr(result, name) for name in fields})

    @app.post("/rerank")
    async def rerank(asked: Rerank) -> Reply:
        """Gives each text's index and the heads' mean score, best first, as text-embeddings-inference does."""
        _within_limit(asked.texts, "texts")
        result = await predicted([(asked.query, text) for text in asked.texts])
        if result.truncated.any() and (asked.truncate is False or asked.truncation_direction.lower() == "left"):
            raise HTTPException(413, "A text is too long to be read whole. Shorten it, or let 'truncate' cut its end.")
        scores = result.probabilities.mean(1)
        scores = logit(scores.clip(1e-7, 1 - 1e-7)) if asked.raw_scores else scores
        ranked = np.argsort(-scores, kind="stable").tolist()
        return Reply(
            [
                {"index": at, "score": scores[at]} | ({"text": asked.texts[at]} if asked.return_text else {})
                for at in ranked
            ]
        )

    @app.post("/explain")
    async def explain(asked: Explain) -> Reply:
        """Gives each head's verdict with its reasons, and the aligned words. Positions count Unicode code points."""
        explained = await worker.run(partial(matcher.explain, asked.text_a, asked.text_b, threshold=asked.threshold))
        return Reply(explained.to_dict())


def _add_index_routes(app: FastAPI, index: Index, worker: Worker) -> None:
    def require_writable() -> None:
        if not index.writable:
            raise HTTPException(403, "This index can't be changed. Serve it with --writable.")

    @app.post("/search")
    async def search(asked: Search) -> Reply:
        """Gives a list of hits for each query, as Index.search does."""
        _within_limit(asked.queries, "queries")
        found, settings = [], asked.model_dump(exclude={"queries"})
        for start in range(0, len(asked.queries), _QUERIES_AT_ONCE):
            found += await worker.run(
                partial(index.search, asked.queries[start : start + _QUERIES_AT_ONCE], **settings)
            )
        return Reply(
            [[{name: value for name, value in vars(hit).items() if name != "table"} for hit in hits] for hits in found]
        )

    @app.post("/texts")
    async def add(given: Add) -> Reply:
        """Adds rows, and gives their ids once they are on the disk. It needs --writable."""
        require_writable()
        _within_limit(given.rows, "rows")
        ids = [row.id for row in given.rows if row.id is not None]
        if 0 < len(ids) < len(given.rows):
            raise HTTPException(422, "Give every one of 'rows' an id, or none of them.")
        texts, fields = [row.text for row in given.rows], [row.model_extra or {} for row in given.rows]
        return Reply({"ids": await worker.run(partial(index.add, texts, ids or None, fields))})

    @app.delete("/texts/{id:path}")
    async def remove(id: str) -> Reply:
        """Takes a row out of the index and its files. It needs --writable."""
        require_writable()
        if not (removed := await worker.run(partial(index.remove, [id]))):
            raise HTTPException(404, "The index has no row with that id.")
        return Reply({"removed": removed})


def serving_app(served: Matcher | Index, api_key: str | None = None) -> FastAPI:
    """An ASGI app, for `likewise serve` or any other server."""
    matcher, meters = served.matcher if isinstance(served, Index) else served, Meters()
    app, worker = new_app("try.html", api_key), Worker(matcher.scorer, meters.batches.observe)
    app.add_middleware(Traffic, meters=meters)
    _add_model_routes(app, matcher, worker)
    if isinstance(served, Index):
        _add_index_routes(app, served, worker)

    @app.get("/health")
    async def health() -> Reply:
        """Answers at once, whatever else is running. It needs no key."""
        return Reply({"status": "ok"})

    @app.get("/info")
    async def info() -> Reply:
        """What is served."""
        about = {"kind": matcher.scorer.kind, "heads": matcher.heads, "thresholds": matcher.thresholds}
        return Reply(about | {"starter": matcher.is_starter, "index": isinstance(served, Index)})

    @app.get("/metrics")
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(meters.registry), media_type=CONTENT_TYPE_LATEST)

    app.get("/docs", include_in_schema=False)(lambda: FileResponse(PAGES / "docs.html"))
    return app
