"""The routes of a served model or index."""

import asyncio
from collections.abc import Mapping, Sized
from functools import partial
from typing import Any

import numpy as np
from fastapi import FastAPI, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.middleware import Middleware

from .. import __version__
from ..arrays import logit
from ..data.arguments import as_pairs
from ..index import Index
from ..matcher import Matcher
from ..scoring.decision import Threshold
from ..scoring.prediction import Prediction, decide
from .batching import Worker
from .replies import Reply
from .requests import MAX_ITEMS, MAX_REQUESTS_AT_ONCE, Add, Explain, Predict, Rerank, Search
from .site import api_app
from .traffic import Meters, QueueLimit, Timing

_QUERIES_AT_ONCE = 4


def _within_limit(items: Sized, field: str) -> None:
    if len(items) > MAX_ITEMS:
        raise HTTPException(
            413, f"'{field}' has {len(items):,} items, and the limit is {MAX_ITEMS:,}. Send it in parts."
        )


class Served:
    """A model or an index. An index is followed when its folder is replaced, perhaps with another model in it."""

    def __init__(self, source: Matcher | Index, threshold: Threshold) -> None:
        self.source, self.threshold = source, threshold

    async def matcher(self) -> Matcher:
        if isinstance(self.source, Matcher):
            return self.source
        await asyncio.to_thread(self.source.refresh)
        return self.source.matcher

    def thresholds(self, matcher: Matcher, asked: Threshold = None) -> Threshold:
        """The request's, and the server's own for any head that the request doesn't name."""
        if not isinstance(asked, Mapping) or self.threshold is None:
            return self.threshold if asked is None else asked
        own = self.threshold if isinstance(self.threshold, Mapping) else dict.fromkeys(matcher.heads, self.threshold)
        return {**own, **asked}


def _add_model_routes(app: FastAPI, served: Served, worker: Worker) -> None:
    async def predicted(given: Any, threshold: Threshold = None) -> Prediction:
        pairs, matcher = as_pairs(given), await served.matcher()
        decision = matcher.scorer.decision.at(served.thresholds(matcher, threshold))
        if not matcher.scorer.models:
            # A classifier's own classes are not among the scores that requests share a batch for.
            return await worker.run(partial(matcher.scorer.predict, pairs, decision))
        return decide(decision, await worker.score(matcher.scorer, pairs), pairs)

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
        matcher = await served.matcher()
        threshold = served.thresholds(matcher, asked.threshold)
        explained = await worker.run(partial(matcher.explain, asked.text_a, asked.text_b, threshold=threshold))
        return Reply(explained.to_dict())


def _add_index_routes(app: FastAPI, served: Served, index: Index, worker: Worker) -> None:
    def require_writable() -> None:
        if not index.writable:
            raise HTTPException(403, "This index can't be changed. Serve it with --writable.")

    @app.post("/search")
    async def search(asked: Search) -> Reply:
        """Gives a list of hits for each query, as Index.search does."""
        _within_limit(asked.queries, "queries")
        found, settings = [], asked.model_dump(exclude={"queries", "threshold"})
        for start in range(0, len(asked.queries), _QUERIES_AT_ONCE):
            matcher, queries = await served.matcher(), asked.queries[start : start + _QUERIES_AT_ONCE]
            decision = matcher.scorer.decision.at(served.thresholds(matcher, asked.threshold))
            shortlists = await worker.run(partial(index.shortlists, queries, **settings))
            scores = await worker.score(matcher.scorer, shortlists.pairs)
            found += await asyncio.to_thread(index.hits, shortlists, decide(decision, scores, shortlists.pairs))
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
        texts, fields = [row.text for row in given.rows], [row.model_extra or None for row in given.rows]
        await served.matcher()
        # Not on the model's thread, where a wait for another writer would hold up every search.
        return Reply({"ids": await asyncio.to_thread(index.add, texts, ids or None, fields)})

    @app.delete("/texts/{id:path}")
    async def remove(id: str) -> Reply:
        """Takes a row out of the index and its files. It needs --writable."""
        require_writable()
        await served.matcher()
        if not (removed := await asyncio.to_thread(index.remove, [id])):
            raise HTTPException(404, "The index has no row with that id.")
        return Reply({"removed": removed})


def _about(matcher: Matcher, threshold: Threshold) -> dict[str, Any]:
    """Our own keys, and then those that clients of text-embeddings-inference read."""
    scorer, labels = matcher.scorer, {"id2label": {"0": "LABEL_0"}, "label2id": {"LABEL_0": 0}}
    return {
        "kind": scorer.kind,
        "heads": matcher.heads,
        "thresholds": scorer.decision.at(threshold).thresholds,
        "starter": matcher.is_starter,
        "model_id": f"likewise/{scorer.kind}",
        "model_type": {"reranker": labels},
        "max_input_length": scorer.token_limit,
        "max_client_batch_size": MAX_ITEMS,
        "max_concurrent_requests": MAX_REQUESTS_AT_ONCE,
        "auto_truncate": True,
        "version": __version__,
    }


def serving_app(source: Matcher | Index, api_key: str | None = None, threshold: Threshold = None) -> FastAPI:
    """An ASGI app, for `likewise serve` or any other server. `threshold` overrules the saved ones."""
    served, meters = Served(source, threshold), Meters()
    app = api_app("try.html", api_key, middleware=[Middleware(QueueLimit, meters=meters)])
    worker = Worker(meters.batches.observe)
    app.add_middleware(Timing, meters=meters)
    _add_model_routes(app, served, worker)
    if isinstance(source, Index):
        _add_index_routes(app, served, source, worker)

    @app.get("/info")
    async def info() -> Reply:
        """What is served."""
        return Reply(_about(await served.matcher(), threshold) | {"index": isinstance(source, Index)})

    @app.get("/metrics")
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(meters.registry), media_type=CONTENT_TYPE_LATEST)

    return app
