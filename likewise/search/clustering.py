"""Many against many: clusters in which the texts match one another, and not merely a neighbour."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..data.texts import text_key
from ..scoring.decision import Decision
from ..scoring.protocol import Scorer
from .judging import judge
from .store import Store, owners_of_nearest
from .vectors import Nearest

NEIGHBOURS = 10
# Of a cluster with more members than this, an even sample is compared with another cluster.
_MOST_CHECKED = 32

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
        self.strength.update(zip(unknown, self.judge(unknown), strict=True))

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


def _neighbours(store: Store, among: np.ndarray, asking: np.ndarray) -> dict[int, list[int]]:
    """The nearest texts of each of `asking`, of those in `among`."""
    vectors_only = store.states._replace(token_offsets=np.zeros_like(store.states.token_offsets))
    known, queries = vectors_only.select(among), vectors_only.select(asking)
    found = owners_of_nearest(Nearest(known.windows), known.window_offsets, queries, NEIGHBOURS + 1)
    return {row: among[near].tolist() for row, near in zip(asking.tolist(), found, strict=True)}


def _link_all(store: Store, linkage: CompleteLinkage) -> None:
    """A text whose neighbours are mostly its own cluster has seen few others, so such clusters look again."""
    asking = np.arange(len(store.texts))
    while len(asking) and len(linkage.members) > 1:
        neighbours = _neighbours(store, np.array(sorted(linkage.members)), asking)
        linkage.link(
            sorted({(min(row, near), max(row, near)) for row in neighbours for near in neighbours[row] if near != row})
        )
        owner = linkage.owner
        crowded = (row for row, near in neighbours.items() if len({owner[each] for each in near}) <= len(near) / 2)
        asking = np.array(sorted({owner[row] for row in crowded}), dtype=int)


def _distinct(texts: list[str]) -> dict[str, str]:
    """One spelling for all that differ only in case or spacing, by their key."""
    return {text_key(text): text for text in sorted(set(texts) - {""}, reverse=True)}


def cluster(scorer: Scorer, decision: Decision, texts: list[str], head: str | None) -> Clusters:
    """A text that can't be read to its end is never called the same as another, unless the two are equal."""
    deciding = list(range(len(decision.heads))) if head is None else [decision.position(head)]
    spellings = _distinct(texts)
    store = Store.of(scorer, sorted(spellings.values(), key=lambda text: (len(text), text)))

    def strengths(edges: list[Edge]) -> list[float]:
        rows = np.array(edges, dtype=int).reshape(-1, 2)
        result = judge(scorer, decision, store, rows[:, 0], store, rows[:, 1])
        strength = result.probabilities[:, deciding].min(1) * result.matches[:, deciding].all(1) * ~result.truncated
        if not scorer.symmetric:
            reverse = judge(scorer, decision, store, rows[:, 1], store, rows[:, 0])
            strength *= reverse.matches[:, deciding].all(1)
        return strength.tolist()

    linkage = CompleteLinkage(len(store.texts), strengths)
    _link_all(store, linkage)
    cut = too_long(scorer, store.texts).tolist()
    stored = [store.numbers[spellings[text_key(text)]] if text else None for text in texts]
    # Rows without a text are not duplicates of each other.
    owners = (-1 - at if number is None else linkage.owner[number] for at, number in enumerate(stored))
    return Clusters(numbered(owners), np.array([number is not None and cut[number] for number in stored], dtype=bool))
