"""Clusters whose members match one another on average, and not merely a neighbour. It knows nothing of texts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from ..arrays import sigmoid
from ..data.pairs import Edge
from ..terminal import counting

# Gives, for (pairs, 2), how far each pair's logit stands above its threshold.
Margins = Callable[[np.ndarray], np.ndarray]


class AverageLinkage:
    """Merges along the strongest edges, where the pairs across the two clusters are likelier to match than not.

    Args:
        members_compared: of a larger cluster, an even sample of this many members is compared.
        apart: pairs that may never share a cluster.
        codes: (nodes, fields). Nodes with different codes in a field may never share a cluster. -1 suits any.
    """

    def __init__(
        self,
        count: int,
        judge: Margins,
        members_compared: int,
        apart: Sequence[Edge] = (),
        codes: np.ndarray | None = None,
    ) -> None:
        self.judge, self.members_compared = judge, members_compared
        self.codes = np.empty((count, 0), dtype=int) if codes is None else codes.copy()
        self.owner, self.members = list(range(count)), {node: [node] for node in range(count)}
        self._chances, self._opponents = dict[Edge, float](), dict[int, list[int]]()
        for first, second in apart:
            self._opponents.setdefault(first, []).append(second)
            self._opponents.setdefault(second, []).append(first)

    def _are_apart(self, first: int, second: int) -> bool:
        return any(self.owner[node] == second for node in self._opponents.get(first, ()))

    def _may_merge(self, first: int, second: int) -> bool:
        codes = zip(self.codes[first].tolist(), self.codes[second].tolist(), strict=True) if self.codes.size else ()
        return not (self._are_apart(first, second) or any(0 <= one != two >= 0 for one, two in codes))

    def _merge(self, first: int, second: int) -> None:
        for node in self.members[second]:
            self.owner[node] = first
        self.members[first] += self.members.pop(second)
        if second in self._opponents:
            self._opponents.setdefault(first, []).extend(self._opponents.pop(second))
        if self.codes.size:
            self.codes[first] = self.codes[[first, second]].max(0)

    def join(self, edges: Sequence[Edge], whatever_the_codes: bool = False) -> None:
        """Merge without judging. Pairs that must stay `apart` still do."""
        for edge in edges:
            first, second = sorted(self.owner[node] for node in edge)
            if first != second and (
                self._may_merge(first, second) or (whatever_the_codes and not self._are_apart(first, second))
            ):
                self._merge(first, second)

    def _pairs_between(self, first: int, second: int) -> list[Edge]:
        sides = self.members[first], self.members[second]
        samples = (members[:: -(-len(members) // self.members_compared)] for members in sides)
        return [(one, two) if one < two else (two, one) for one, two in product(*samples)]

    def _propose(self, waiting: list[Edge]) -> tuple[dict[Edge, list[Edge]], list[Edge]]:
        """At most one merge for each cluster, so that all of a round's pairs are judged in one batch."""
        busy, proposals, later = set[int](), {}, dict[Edge, Edge]()
        for edge in waiting:
            first, second = sorted(self.owner[node] for node in edge)
            if first == second or (first, second) in proposals or not self._may_merge(first, second):
                continue
            if busy.isdisjoint((first, second)):
                busy.update((first, second))
                proposals[first, second] = self._pairs_between(first, second)
            else:
                later.setdefault((first, second), edge)
        return proposals, list(later.values())

    def _could_match(self, pairs: list[Edge]) -> bool:
        """Taking any pair that is not judged yet for a match."""
        return len(pairs) == 1 or sum(self._chances.get(pair, 1) for pair in pairs) > len(pairs) / 2

    def _remember(self, pairs: np.ndarray, margins: np.ndarray) -> None:
        self._chances.update(zip(map(tuple, pairs.tolist()), sigmoid(margins).tolist(), strict=True))

    def link(self, edges: np.ndarray, margins: np.ndarray) -> None:
        """For pairs that match."""
        self._remember(edges, margins)
        waiting = [(first, second) for first, second in edges[np.argsort(-margins, kind="stable")].tolist()]
        with counting("Merging", "pair", len(waiting)) as tick:
            while count := len(waiting):
                proposals, waiting = self._propose(waiting)
                proposals = {key: pairs for key, pairs in proposals.items() if self._could_match(pairs)}
                if unknown := [pair for pairs in proposals.values() for pair in pairs if pair not in self._chances]:
                    self._remember(np.array(unknown), self.judge(np.array(unknown)))
                for (first, second), pairs in proposals.items():
                    if self._could_match(pairs):
                        self._merge(first, second)
                tick(count - len(waiting))

    def crowded(self, pairs: np.ndarray, dropped: np.ndarray) -> np.ndarray:
        """The clusters with a member of whose `pairs` at least half lie within the cluster.

        `dropped` counts, for each of the first nodes, its other pairs, which lie outside.
        """
        owner = np.array(self.owner, dtype=np.int64)
        is_within = owner[pairs[:, 0]] == owner[pairs[:, 1]]
        within, every = (np.bincount(each.ravel(), minlength=len(owner)) for each in (pairs[is_within], pairs))
        every[: len(dropped)] += dropped
        return np.unique(owner[(within > 1) & (2 * within >= every)])


def numbered(owners: Iterable[int]) -> np.ndarray:
    """Counted in order of first appearance."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(owner, len(numbers)) for owner in owners], dtype=int)
