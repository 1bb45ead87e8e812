"""Clusters in which the members match one another, and not merely a neighbour. It knows nothing of texts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from ..data.pairs import Edge
from ..terminal import counting

MOST_CHECKED, PAIRS_AT_ONCE = 32, 8192

# Gives each pair its probability if it matches, and 0 if it doesn't.
Judge = Callable[[list[Edge]], list[float]]


def _pairs_between(first: list[int], second: list[int], most: int) -> list[Edge]:
    samples = (members[:: -(-len(members) // most)] for members in (first, second))
    return [(min(pair), max(pair)) for pair in product(*samples)]


class CompleteLinkage:
    """Merges along the strongest edges, and only where every pair across the two clusters matches.

    Of a cluster with more members than `most_checked`, an even sample is compared.
    """

    def __init__(self, count: int, judge: Judge, apart: Sequence[Edge] = (), most_checked: int = MOST_CHECKED) -> None:
        self.most_checked = most_checked
        self.judge, self.strength, self.apart = judge, dict[Edge, float](), apart
        self.owner, self.members = list(range(count)), {row: [row] for row in range(count)}

    def _may_merge(self, first: int, second: int) -> bool:
        return all({self.owner[one], self.owner[two]} != {first, second} for one, two in self.apart)

    def _merge(self, first: int, second: int) -> None:
        for row in self.members[second]:
            self.owner[row] = first
        self.members[first] += self.members.pop(second)

    def join(self, edges: Sequence[Edge]) -> None:
        """Merge without judging. Pairs that must stay `apart` still do."""
        for edge in edges:
            first, second = sorted(self.owner[row] for row in edge)
            if first != second and self._may_merge(first, second):
                self._merge(first, second)

    def _learn(self, edges: Sequence[Edge]) -> None:
        unknown = [edge for edge in edges if edge not in self.strength]
        for start in range(0, len(unknown), PAIRS_AT_ONCE):
            batch = unknown[start : start + PAIRS_AT_ONCE]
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
                proposals[first, second] = _pairs_between(self.members[first], self.members[second], self.most_checked)
            else:
                later.setdefault((first, second), edge)
        return proposals, list(later.values())

    def _merge_matching(self, proposals: dict[Edge, list[Edge]]) -> None:
        hopeful = {key: pairs for key, pairs in proposals.items() if all(self.strength.get(pair, 1) for pair in pairs)}
        self._learn([pair for pairs in hopeful.values() for pair in pairs])
        for (first, second), pairs in hopeful.items():
            if all(self.strength[pair] for pair in pairs) and self._may_merge(first, second):
                self._merge(first, second)

    def link(self, edges: Sequence[Edge]) -> None:
        self._learn(edges)
        waiting = sorted((edge for edge in edges if self.strength[edge]), key=lambda edge: -self.strength[edge])
        with counting("Merging", "pair", len(waiting)) as tick:
            while count := len(waiting):
                proposals, waiting = self._propose(waiting)
                self._merge_matching(proposals)
                tick(count - len(waiting))


def numbered(owners: Iterable[int]) -> np.ndarray:
    """Counted in order of first appearance."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(owner, len(numbers)) for owner in owners], dtype=int)
