"""Many against many: from texts to their neighbours, and from those to clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.texts import text_key
from ..scoring.decision import Decision
from ..scoring.protocol import Scorer
from .judging import Judging
from .linkage import MOST_CHECKED, CompleteLinkage, Edge, numbered
from .progress import Progress
from .sifting import matching_edges, ranks
from .store import Store
from .vectors import nearest

_NEIGHBOURS, _QUICK_NEIGHBOURS, _QUICKLY_CHECKED = 10, 2, 2


class Clusters(NamedTuple):
    """For each text: its cluster's number, and whether it is too long to be read whole."""

    numbers: np.ndarray
    truncated: np.ndarray


def too_long(scorer: Scorer, texts: Sequence[str]) -> np.ndarray:
    """Whether each text has more tokens than some model reads. No token is shorter than a byte."""
    marks = np.zeros(len(texts), dtype=bool)
    for model in scorer.models:
        rows = [row for row, text in enumerate(texts) if len(text.encode()) > model.reader.limit]
        marks[rows] |= np.array(
            [len(ids) > model.reader.limit for ids in model.tokenizer([texts[row] for row in rows])], dtype=bool
        )
    return marks


def _neighbours(
    store: Store, among: np.ndarray, asking: np.ndarray, count: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """(pairs, 2) of each text of `asking` and one of its nearest in `among`, and their cosines."""
    known, queries = (
        slice(None) if len(rows) == len(store.texts) else np.isin(store.owners, rows) for rows in (among, asking)
    )
    places, cosines = progress.part(
        lambda: nearest(store.vectors[known], store.vectors[queries], count + 1), store.vectors, among, count, asking
    )
    owners = store.owners.astype(np.int32)
    pairs = np.column_stack([np.repeat(owners[queries], places.shape[1]), owners[known][places].ravel()])
    if len(store.owners) == len(store.texts):
        return pairs, cosines.ravel()
    return _nearest_of_each(pairs, cosines.ravel(), count + 1)


def _nearest_of_each(pairs: np.ndarray, cosines: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window of a text finds neighbours, and the text keeps no more of them than a short one does."""
    order = np.lexsort([-cosines, pairs[:, 0]])
    order = order[np.sort(np.unique(pairs[order].view(np.int64), return_index=True)[1])]
    order = order[ranks(pairs[order, 0]) < count]
    return pairs[order], cosines[order]


def _crowded(pairs: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The clusters of the texts whose neighbours fall into half as many clusters, or fewer."""
    seen = np.unique(pairs[:, 0].astype(np.int64) * len(owner) + owner[pairs[:, 1]]) // len(owner)
    clusters, neighbours = (np.bincount(rows, minlength=len(owner)) for rows in (seen, pairs[:, 0]))
    return np.unique(owner[(neighbours > 0) & (clusters <= neighbours / 2)])


def _link_all(store: Store, linkage: CompleteLinkage, is_quick: bool, progress: Progress) -> None:
    """A text whose neighbours are mostly its own cluster has seen few others, so such clusters look again."""
    asking, count, neighbours = np.arange(len(store.texts)), None, _QUICK_NEIGHBOURS if is_quick else _NEIGHBOURS
    while len(asking) and 1 < len(linkage.members) != count:
        count = len(linkage.members)
        pairs, cosines = _neighbours(store, np.array(sorted(linkage.members)), asking, neighbours, progress)
        linkage.strength |= (matching := matching_edges(pairs, cosines, linkage.judge, is_quick))
        linkage.link(sorted(matching))
        asking = _crowded(pairs, np.array(linkage.owner))


def _distinct(texts: list[str]) -> dict[str, str]:
    """One spelling for all that differ only in case or spacing, by their key."""
    return {text_key(text): text for text in sorted(set(texts) - {""}, reverse=True)}


def cluster(
    scorer: Scorer, decision: Decision, texts: list[str], head: str | None, is_quick: bool, progress: Progress
) -> Clusters:
    """A text that can't be read to its end is never called the same as another, unless the two are equal."""
    deciding = decision.deciding(head)
    store = Store(scorer, sorted(_distinct(texts).values(), key=lambda text: (len(text), text)), progress)
    judging = Judging(scorer, decision, store.texts, store.states, progress)

    def strengths(edges: list[Edge]) -> list[float]:
        probabilities, matches, truncated = judging.either_way(np.array(edges, dtype=int).reshape(-1, 2))
        return (probabilities[:, deciding].min(1) * matches[:, deciding].all(1) * ~truncated).tolist()

    linkage = CompleteLinkage(len(store.texts), strengths, most_checked=_QUICKLY_CHECKED if is_quick else MOST_CHECKED)
    _link_all(store, linkage, is_quick, progress)
    cut = too_long(scorer, store.texts).tolist()
    numbers = {text_key(text): number for number, text in enumerate(store.texts)}
    stored = [numbers.get(text_key(text)) if text else None for text in texts]
    # Rows without a text are not duplicates of each other.
    owners = (-1 - at if number is None else linkage.owner[number] for at, number in enumerate(stored))
    return Clusters(numbered(owners), np.array([number is not None and cut[number] for number in stored], dtype=bool))
