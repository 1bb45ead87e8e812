"""Many against many: clusters in which the texts match one another, and not merely a neighbour."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ..errors import LikewiseError
from ..matcher import Matcher
from .store import Collection

NEIGHBOURS = 10
# Two clusters with more pairs between them than this are compared on an even sample of their members.
_MOST_CHECKS = 1024

Edge = tuple[int, int]
# Gives each pair its probability if it matches, and 0 if it doesn't.
Judge = Callable[[list[Edge]], list[float]]


def _pairs_between(first: list[int], second: list[int]) -> list[Edge]:
    small, large = sorted((first, second), key=len)
    small = small[:: -(-len(small) // 32)]
    large = large[:: -(-len(large) * len(small) // _MOST_CHECKS)]
    return [(min(pair), max(pair)) for pair in product(small, large)]


def link_completely(count: int, edges: list[Edge], judge: Judge) -> list[int]:
    """Merge along the strongest edges, and only where every pair across the two clusters matches.

    Each round proposes at most one merge for a cluster, so that all of the round's pairs are judged in one batch.
    """
    strength = dict(zip(edges, judge(edges), strict=True))
    waiting = sorted((edge for edge in edges if strength[edge]), key=lambda edge: -strength[edge])
    owner, members = list(range(count)), {row: [row] for row in range(count)}
    while waiting:
        busy: set[int] = set()
        proposals, later = {}, []
        for edge in waiting:
            first, second = sorted(owner[row] for row in edge)
            if first == second or (first, second) in proposals:
                continue
            if busy.isdisjoint((first, second)):
                busy.update((first, second))
                proposals[first, second] = _pairs_between(members[first], members[second])
            else:
                later.append(edge)
        hopeful = {key: pairs for key, pairs in proposals.items() if all(strength.get(pair, 1) for pair in pairs)}
        unknown = [pair for pairs in hopeful.values() for pair in pairs if pair not in strength]
        strength.update(zip(unknown, judge(unknown), strict=True))
        for (first, second), pairs in hopeful.items():
            if all(strength[pair] for pair in pairs):
                for row in members[second]:
                    owner[row] = first
                members[first] += members.pop(second)
        waiting = later
    return owner


def cluster(matcher: Matcher, texts: list[str], head: str | None) -> np.ndarray:
    if head is not None and head not in matcher.heads:
        raise LikewiseError(f"The model has no head {head!r}. Its heads are {matcher.heads}.")
    columns = [at for at, name in enumerate(matcher.heads) if head in (None, name)]
    collection = Collection(matcher)
    collection.add(sorted(set(texts) - {""}, key=lambda text: (len(text), text)))

    def judge(edges: list[Edge]) -> list[float]:
        rows = np.array(edges, dtype=int).reshape(-1, 2)
        result = collection.judge(rows[:, 0], collection, rows[:, 1])
        return (result.probabilities[:, columns].min(1) * result.matches[:, columns].all(1)).tolist()

    found = enumerate(collection.candidates(collection, NEIGHBOURS + 1))
    edges = sorted({(min(row, near), max(row, near)) for row, rows in found for near in rows.tolist() if near != row})
    owners = dict(zip(collection.texts, link_completely(len(collection.texts), edges, judge), strict=True))
    numbers: dict[int, int] = {}
    # Rows without a text are not duplicates of each other.
    keys = (owners.get(text, -1 - at) for at, text in enumerate(texts))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)
