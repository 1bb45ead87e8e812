"""One text against many: the nearest vectors give candidates, and the trained head decides."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.pairs import TextPair
from ..scoring.executor import Executor
from ..scoring.model import ModelScorer
from ..scoring.prediction import Prediction
from ..scoring.starter import language_warning
from ..tables.cells import rounded
from .collection import Collection
from .encoding import Vectoriser
from .filters import Filter
from .shortlist import shortlist, sizes_for
from .vectors import nearest_in_blocks


@dataclass(frozen=True)
class Hit:
    """A row of the index.

    Attributes:
        position: how many rows were added before it.
        id, text, fields: as they were given.
        probabilities, matches, answers, truncated, table: as in a `Prediction`, for this one pair.
        copies: the ids of all rows that hold this text, this row's too.
        warning: why the probabilities can't be trusted, if the query is in a language that the model doesn't read.
    """

    position: int
    id: Any
    text: str
    probabilities: np.ndarray
    matches: np.ndarray
    answers: dict[str, Any]
    truncated: bool
    table: dict[str, Any]
    copies: list[Any]
    fields: dict[str, Any]
    warning: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Flat, as `likewise search` shows it."""
        cells = {name: rounded(cell) for name, cell in self.table.items()}
        marks = {"copies": len(self.copies), "truncated": int(self.truncated), "fields": self.fields}
        return {"position": self.position, "id": self.id, **cells, "text": self.text, **marks}


class Search(NamedTuple):
    """`candidates` is how many of the nearest texts are judged. Without it, a first stage chooses a few."""

    top_k: int
    candidates: int | None
    where: Filter


class Shortlists(NamedTuple):
    """For each distinct query, the texts to judge it against, and any warning."""

    queries: list[str]
    texts: dict[str, list[str]]
    warnings: dict[str, str | None]
    asked: Search

    @property
    def pairs(self) -> list[TextPair]:
        return [(query, text) for query, texts in self.texts.items() for text in texts]


def _hits(
    collection: Collection, result: Prediction, ranked: list[tuple[int, str]], asked: Search, warning: str | None
) -> list[Hit]:
    """Rows that repeat a text follow it, and take at most half of the places that other texts could fill."""
    hits: list[Hit] = []
    room_for_repeats = max(asked.top_k // 2, asked.top_k - len(ranked))
    for at, text in ranked:
        if len(hits) == asked.top_k:
            break
        rows = collection.rows_of(text, asked.where)
        shown, copies = rows[: min(1 + room_for_repeats, asked.top_k - len(hits))], [entry.id for _, entry in rows]
        room_for_repeats -= max(0, len(shown) - 1)
        answers, table = (
            {name: cells[at].item() for name, cells in each.items()} for each in (result.answers, result.table)
        )
        said = result.probabilities[at], result.matches[at], answers, bool(result.truncated[at]), table
        hits += [
            Hit(position, row.id, row.text, *said, copies, dict(row.fields or {}), warning) for position, row in shown
        ]
    return hits


def shortlists(
    model: ModelScorer, collection: Collection, lock: AbstractContextManager[Any], queries: list[str], asked: Search
) -> Shortlists:
    """For clean queries. A query's own text comes first, if it is there. `lock` is held while rows are read."""
    distinct, chosen = list(dict.fromkeys(queries)), {}
    vectors, owners = Vectoriser(Executor(model)).stacked(distinct)
    reaches = [sizes_for(query) for query in distinct]
    judged = [max(reach.judged, asked.top_k * 3 // 2) for reach in reaches]
    pools = [max(2 * count, reach.pool) for count, reach in zip(judged, reaches, strict=True)]
    pool = max(asked.candidates, asked.top_k) if asked.candidates else max(pools, default=0)
    with lock, collection.transaction("DEFERRED"):
        numbers, cosines = nearest_in_blocks(collection.vectors(asked.where), vectors, pool)
        for at, query in enumerate(distinct):
            found, closeness = numbers[owners == at].ravel(), cosines[owners == at].ravel()
            order = np.lexsort([found, -closeness])
            best = order[np.sort(np.unique(found[order], return_index=True)[1])]
            best = best if asked.candidates else best[: pools[at]]
            texts = collection.texts_of(found[best].tolist())
            if not asked.candidates:
                kept = shortlist(query, texts, closeness[best], judged[at], reaches[at].overlap_weight)
                texts = [texts[place] for place in kept]
            chosen[query] = list(dict.fromkeys([query] * bool(collection.rows_of(query, asked.where)) + texts))
    warnings = {query: language_warning(model, query) for query in distinct}
    return Shortlists(queries, chosen, warnings, asked)


def ranked_hits(collection: Collection, chosen: Shortlists, judged: Prediction) -> list[list[Hit]]:
    """For each query, its best hits by mean probability over the heads."""
    means, hits, start = judged.probabilities.mean(1), {}, 0
    with collection.transaction("DEFERRED"):
        for query, texts in chosen.texts.items():
            ranked = sorted(enumerate(texts, start), key=lambda each: -means[each[0]])
            hits[query] = _hits(collection, judged, ranked, chosen.asked, chosen.warnings[query])
            start += len(texts)
    return [hits[query] for query in chosen.queries]
