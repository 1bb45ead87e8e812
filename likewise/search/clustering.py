"""Many against many: clusters in which the texts match one another, and not merely a neighbour."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..data.texts import text_key
from ..scoring.decision import Decision
from ..scoring.protocol import Scorer
from ..terminal import counting
from .encoding import Encoder
from .judging import judge
from .store import Store
from .vectors import nearest

NEIGHBOURS = 10
# Of a cluster with more members than this, an even sample is compared with another cluster.
_MOST_CHECKED = 32
_ALL_JUDGED_UP_TO, _SAMPLED, _PAIRS_AT_ONCE = 8000, 2000, 8192
# In cosines: how far below the sample's loosest matches pairs are still judged, and from where they always are.
_SLACK, _ALWAYS_JUDGED = 0.02, 0.8

Edge = tuple[int, int]
# Gives each pair its probability if it matches, and 0 if it doesn't.
Judge = Callable[[list[Edge]], list[float]]


class Clusters(NamedTuple):
    """For each text: its cluster's number, and whether it is too long to be read whole."""

    numbers: np.ndarray
    truncated: np.ndarray


def _pairs_between(first: list[int], second: list[int]) -> list[Edge]:
    samples = (members[:: -(-len(members) // _MOST_CHECKED)] for members in (first, second))
    return [(min(pair), max(pair)) for pair in product(*samples)]


class CompleteLinkage:
    """Merges along the strongest edges, and only where every pair across the two clusters matches."""

    def __init__(self, count: int, judge: Judge, apart: Sequence[Edge] = ()) -> None:
        self.judge, self.strength, self.apart = judge, dict[Edge, float](), apart
        self.owner, self.members = list(range(count)), {row: [row] for row in range(count)}

    def _may_merge(self, first: int, second: int) -> bool:
        return all({self.owner[one], self.owner[two]} != {first, second} for one, two in self.apart)

    def _merge(self, first: int, second: int) -> None:
        for row in self.members[second]:
            self.owner[row] = first
        self.members[first] += self.members.pop(second)

    def join(self, edges: Sequence[Edge], whatever_is_known: bool = False) -> None:
        """Merge without judging. Pairs that must stay `apart` still do, unless `whatever_is_known`."""
        for edge in edges:
            first, second = sorted(self.owner[row] for row in edge)
            if first != second and (whatever_is_known or self._may_merge(first, second)):
                self._merge(first, second)

    def _learn(self, edges: Sequence[Edge]) -> None:
        unknown = [edge for edge in edges if edge not in self.strength]
        for start in range(0, len(unknown), _PAIRS_AT_ONCE):
            batch = unknown[start : start + _PAIRS_AT_ONCE]
            self.strength.update(zip(batch, self.judge(batch), strict=True))

    def _propose(self, waiting: list[Edge]) -> tuple[dict[Edge, list[Edge]], list[Edge]]:
        """At most one merge for each cluster, so that all of a round's pairs are judged in one batch."""
        busy, proposals, later = set[int](), {}, dict[Edge, Edge]()
        for edge in waiting:
            first, second = sorted(self.owner[row] for row in edge)
            if first == second or (first, second) in proposals:
                continue
            if busy.isdisjoint((first, second)):
                busy.update((first, second))
                proposals[first, second] = _pairs_between(self.members[first], self.members[second])
            else:
                later.setdefault((first, second), edge)
        return proposals, list(later.values())

    def link(self, edges: Sequence[Edge]) -> None:
        self._learn(edges)
        waiting = sorted((edge for edge in edges if self.strength[edge]), key=lambda edge: -self.strength[edge])
        while waiting:
            proposals, waiting = self._propose(waiting)
            hopeful = {
                key: pairs for key, pairs in proposals.items() if all(self.strength.get(pair, 1) for pair in pairs)
            }
            self._learn([pair for pairs in hopeful.values() for pair in pairs])
            for (first, second), pairs in hopeful.items():
                if all(self.strength[pair] for pair in pairs) and self._may_merge(first, second):
                    self._merge(first, second)


def numbered(owners: Iterable[int]) -> np.ndarray:
    """Counted in order of first appearance."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(owner, len(numbers)) for owner in owners], dtype=int)


def too_long(scorer: Scorer, texts: Sequence[str]) -> np.ndarray:
    """Whether each text has more tokens than some model reads. No token is shorter than a byte."""
    marks = np.zeros(len(texts), dtype=bool)
    for model in scorer.models:
        rows = [row for row, text in enumerate(texts) if len(text.encode()) > model.reader.limit]
        marks[rows] |= np.array(
            [len(ids) > model.reader.limit for ids in model.tokenizer([texts[row] for row in rows])], dtype=bool
        )
    return marks


def _neighbours(store: Store, among: np.ndarray, asking: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(pairs, 2) of each text of `asking` and one of its nearest in `among`, and their cosines."""
    known, queries = (
        slice(None) if len(rows) == len(store.texts) else np.isin(store.owners, rows) for rows in (among, asking)
    )
    places, cosines = nearest(store.vectors[known], store.vectors[queries], NEIGHBOURS + 1)
    found = store.owners[known][places].astype(np.int32)
    return np.column_stack(
        [np.repeat(store.owners[queries].astype(np.int32), found.shape[1]), found.ravel()]
    ), cosines.ravel()


def _as_edges(pairs: np.ndarray, cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair once, with its lower number first, and the closest first."""
    order = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
    order = order[np.argsort(-cosines[order], kind="stable")]
    edges = np.sort(pairs[order], axis=1)
    firsts = np.sort(np.unique(edges.view(np.int64), return_index=True)[1])
    return edges[firsts], cosines[order[firsts]]


def _matching(edges: np.ndarray, cosines: np.ndarray, judge: Judge) -> dict[Edge, float]:
    """The edges that match. Of many, a sample shows how loose a match can be, and none looser is judged."""

    def strengths(rows: np.ndarray) -> list[float]:
        return judge([(first, second) for first, second in rows.tolist()])

    if len(edges) > _ALL_JUDGED_UP_TO:
        sampled = np.linspace(0, len(edges) - 1, _SAMPLED).astype(int)
        matching = cosines[sampled][np.array(strengths(edges[sampled])) > 0]
        # A sample with few matches says little of how loose one can be.
        floor = np.quantile(matching, 0.01) - _SLACK - 1 / len(matching) if len(matching) else 0
        edges = edges[cosines >= min(floor, _ALWAYS_JUDGED)]
    found: dict[Edge, float] = {}
    with counting("Judging", "pair", len(edges)) as tick:
        for batch in np.split(edges, range(_PAIRS_AT_ONCE, len(edges), _PAIRS_AT_ONCE)):
            judged = zip(batch.tolist(), strengths(batch), strict=True)
            found |= {(first, second): strength for (first, second), strength in judged if strength}
            tick(len(batch))
    return found


def _crowded(pairs: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The clusters of the texts whose neighbours fall into half as many clusters, or fewer."""
    seen = np.unique(pairs[:, 0].astype(np.int64) * len(owner) + owner[pairs[:, 1]]) // len(owner)
    clusters, neighbours = (np.bincount(rows, minlength=len(owner)) for rows in (seen, pairs[:, 0]))
    return np.unique(owner[(neighbours > 0) & (clusters <= neighbours / 2)])


def _link_all(store: Store, linkage: CompleteLinkage) -> None:
    """A text whose neighbours are mostly its own cluster has seen few others, so such clusters look again."""
    asking, count = np.arange(len(store.texts)), None
    while len(asking) and 1 < len(linkage.members) != count:
        count = len(linkage.members)
        pairs, cosines = _neighbours(store, np.array(sorted(linkage.members)), asking)
        linkage.strength |= (matching := _matching(*_as_edges(pairs, cosines), linkage.judge))
        linkage.link(sorted(matching))
        asking = _crowded(pairs, np.array(linkage.owner))


def _distinct(texts: list[str]) -> dict[str, str]:
    """One spelling for all that differ only in case or spacing, by their key."""
    return {text_key(text): text for text in sorted(set(texts) - {""}, reverse=True)}


def cluster(
    scorer: Scorer, decision: Decision, texts: list[str], head: str | None, encoder: Encoder | None = None
) -> Clusters:
    """A text that can't be read to its end is never called the same as another, unless the two are equal."""
    deciding = decision.deciding(head)
    spellings = _distinct(texts)
    store = Store(scorer, sorted(spellings.values(), key=lambda text: (len(text), text)), encoder)

    def strengths(edges: list[Edge]) -> list[float]:
        rows = np.array(edges, dtype=int).reshape(-1, 2)
        result = judge(scorer, decision, store, rows[:, 0], rows[:, 1])
        strength = result.probabilities[:, deciding].min(1) * result.matches[:, deciding].all(1) * ~result.truncated
        if not scorer.symmetric:
            reverse = judge(scorer, decision, store, rows[:, 1], rows[:, 0])
            strength *= reverse.matches[:, deciding].all(1)
        return strength.tolist()

    linkage = CompleteLinkage(len(store.texts), strengths)
    _link_all(store, linkage)
    cut = too_long(scorer, store.texts).tolist()
    numbers = {text_key(text): number for number, text in enumerate(store.texts)}
    stored = [numbers.get(text_key(text)) if text else None for text in texts]
    # Rows without a text are not duplicates of each other.
    owners = (-1 - at if number is None else linkage.owner[number] for at, number in enumerate(stored))
    return Clusters(numbered(owners), np.array([number is not None and cut[number] for number in stored], dtype=bool))
