"""One text against many: the nearest vectors give candidates, and the trained head decides."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..scoring.decision import Threshold
from ..scoring.prediction import Prediction, decide
from ..scoring.protocol import Scorer
from .collection import Collection
from .judging import judge
from .store import Store, owners_of_nearest

CANDIDATES = 300


@dataclass(frozen=True)
class Hit:
    """A row of the index.

    Attributes:
        position, id, text: the row's place, and its id and text as they were given.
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


def _hits(collection: Collection, result: Prediction, ranked: np.ndarray, numbers: np.ndarray, top_k: int) -> list[Hit]:
    """Rows that repeat a text follow it, and take at most half of the places that other texts could fill."""
    hits: list[Hit] = []
    room_for_repeats = max(top_k // 2, top_k - len(ranked))
    for at in ranked[:top_k].tolist():
        rows = collection.rows_of[numbers[at]]
        shown, copies = rows[: min(1 + room_for_repeats, top_k - len(hits))], [collection.ids[row] for row in rows]
        room_for_repeats -= max(0, len(shown) - 1)
        answers, table = (
            {name: cells[at].item() for name, cells in each.items()} for each in (result.answers, result.table)
        )
        said = result.probabilities[at], result.matches[at], answers, bool(result.truncated[at]), table
        hits += [Hit(row, collection.ids[row], collection.texts[row], *said, copies) for row in shown]
    return hits


def search(
    scorer: Scorer,
    collection: Collection,
    queries: list[str],
    top_k: int,
    candidates: int,
    other: Scorer | None,
    threshold: Threshold,
) -> list[list[Hit]]:
    """For each clean query, its best hits by mean probability over the heads. `other` judges in place of `scorer`."""
    asked, store = Store.of(scorer, list(dict.fromkeys(queries))), collection.store
    near = owners_of_nearest(store.nearest, store.states.window_offsets, asked.states, candidates)
    # A graph can miss a vector, but a text is always found by itself.
    near = [
        np.union1d(found, [store.numbers[text]]) if text in store.numbers else found
        for text, found in zip(asked.texts, near, strict=True)
    ]
    owners, numbers = np.repeat(np.arange(len(near)), [len(found) for found in near]), np.concatenate(near)
    if other:
        pairs = [(asked.texts[query], store.texts[number]) for query, number in zip(owners, numbers, strict=True)]
        result = decide(other.decision.at(threshold), other.score(pairs), pairs)
    else:
        result = judge(scorer, scorer.decision.at(threshold), asked, owners, store, numbers)
    itself = np.array([store.numbers.get(text, -1) for text in asked.texts])[owners] == numbers
    order = np.lexsort([~itself, -result.probabilities.mean(1), owners])
    ranked = np.split(order, np.cumsum([len(found) for found in near])[:-1])
    return [_hits(collection, result, ranked[asked.numbers[query]], numbers, top_k) for query in queries]
