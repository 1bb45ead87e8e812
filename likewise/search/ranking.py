"""One text against many: the nearest vectors give candidates, and the trained head decides."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..scoring.decision import Decision
from ..scoring.prediction import Prediction, decide
from ..scoring.protocol import Scorer
from ..tables.cells import rounded
from .collection import Collection, Where
from .encoding import Encoder
from .shortlist import reach_for, shortlist
from .vectors import nearest_in_blocks


@dataclass(frozen=True)
class Hit:
    """A row of the index.

    Attributes:
        position: how many rows were added before it.
        id, text, fields: as they were given.
        probabilities, matches, answers, truncated, table: as in a `Prediction`, for this one pair.
        copies: the ids of all rows that hold this text, this row's too.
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

    def to_dict(self) -> dict[str, Any]:
        """Flat, as `likewise search` shows it."""
        cells = {name: rounded(cell) for name, cell in self.table.items()}
        marks = {"copies": len(self.copies), "truncated": int(self.truncated), "fields": self.fields}
        return {"position": self.position, "id": self.id, **cells, "text": self.text, **marks}


class Search(NamedTuple):
    """`candidates` is how many of the nearest texts are judged. Without it, a first stage chooses a few."""

    judge: Scorer
    decision: Decision
    top_k: int
    candidates: int | None
    where: Where


def _hits(collection: Collection, result: Prediction, ranked: list[tuple[int, int]], asked: Search) -> list[Hit]:
    """Rows that repeat a text follow it, and take at most half of the places that other texts could fill."""
    hits: list[Hit] = []
    room_for_repeats = max(asked.top_k // 2, asked.top_k - len(ranked))
    for at, number in ranked[: asked.top_k]:
        rows = collection.rows_of(number, asked.where)
        shown, copies = rows[: min(1 + room_for_repeats, asked.top_k - len(hits))], [entry.id for _, entry in rows]
        room_for_repeats -= max(0, len(shown) - 1)
        answers, table = (
            {name: cells[at].item() for name, cells in each.items()} for each in (result.answers, result.table)
        )
        said = result.probabilities[at], result.matches[at], answers, bool(result.truncated[at]), table
        hits += [Hit(position, row.id, row.text, *said, copies, dict(row.fields or {})) for position, row in shown]
    return hits


def _candidates(encoder: Encoder, collection: Collection, queries: list[str], asked: Search) -> list[dict[int, str]]:
    """For each query, the texts to judge, by their numbers. The query's own text comes first, if it is there."""
    vectors, owners = encoder.stacked(queries)
    reaches = [reach_for(query) for query in queries]
    judged = [max(reach.judged, asked.top_k * 3 // 2) for reach in reaches]
    pools = [max(2 * count, reach.pool) for count, reach in zip(judged, reaches, strict=True)]
    pool = max(asked.candidates, asked.top_k) if asked.candidates else max(pools)
    numbers, cosines = nearest_in_blocks(collection.vectors(asked.where), vectors, pool)
    chosen = []
    for at, query in enumerate(queries):
        found, closeness = numbers[owners == at].ravel(), cosines[owners == at].ravel()
        order = np.lexsort([found, -closeness])
        best = order[np.sort(np.unique(found[order], return_index=True)[1])]
        best = best if asked.candidates else best[: pools[at]]
        texts, itself = collection.texts_of(found[best].tolist()), collection.number_of(query)
        kept = range(len(texts)) if asked.candidates else shortlist(query, texts, closeness[best], judged[at])
        is_allowed = itself is not None and (not asked.where or collection.rows_of(itself, asked.where))
        own = {itself: query} if itself is not None and is_allowed else {}
        chosen.append(own | {int(found[best[place]]): texts[place] for place in kept})
    return chosen


def search(encoder: Encoder, collection: Collection, queries: list[str], asked: Search) -> list[list[Hit]]:
    """For each clean query, its best hits by mean probability over the heads."""
    distinct, hits, start = list(dict.fromkeys(queries)), {}, 0
    with collection.transaction("DEFERRED"):
        chosen = _candidates(encoder, collection, distinct, asked)
        pairs = [(query, text) for query, texts in zip(distinct, chosen, strict=True) for text in texts.values()]
        result = decide(asked.decision, asked.judge.score(pairs), pairs)
        means = result.probabilities.mean(1)
        for query, texts in zip(distinct, chosen, strict=True):
            ranked = sorted(enumerate(texts, start), key=lambda each: -means[each[0]])
            hits[query], start = _hits(collection, result, ranked, asked), start + len(texts)
    return [hits[query] for query in queries]
