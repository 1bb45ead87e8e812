"""Which pairs of neighbours are worth judging. It knows nothing of texts."""

import numpy as np

from ..terminal import Tick, counting
from .linkage import PAIRS_AT_ONCE, Edge, Judge

_ALL_JUDGED_UP_TO, _LEAST_SAMPLED, _EDGES_FOR_EACH_SAMPLED = 8000, 2000, 250
# In cosines: how far below the sample's loosest matches pairs are still judged, and from where they always are.
_SLACK, _ALWAYS_JUDGED = 0.02, 0.8
# The share of the sample's matches that may lie below the floor, and below what is always judged.
_MISSED, _LOOSE = 0.01, 0.2
# The share of further tries that must match, for texts to go on past a loose neighbour that failed.
_LEAST_YIELD = 0.01


def ranks(owners: np.ndarray) -> np.ndarray:
    """For sorted `owners`, each item's place among those of its owner."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)


def _evenly(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


class _Edges:
    """Each pair once, with its lower number first. A strength is NaN until it is judged."""

    def __init__(self, pairs: np.ndarray, judge: Judge, tick: Tick) -> None:
        keys, self.of_pair = np.unique(np.sort(pairs, axis=1).view(np.int64).ravel(), return_inverse=True)
        self.ends, self.judge, self.tick = keys.view(np.int32).reshape(-1, 2), judge, tick
        self.strengths = np.full(len(keys), np.nan)

    def match(self, edges: np.ndarray) -> np.ndarray:
        new = np.unique(edges[np.isnan(self.strengths[edges])])
        # The pairs of a common text stand together, so that what is read of it serves them all.
        ends = self.ends[new]
        hubs = np.take_along_axis(ends, np.bincount(ends.ravel())[ends].argmax(1)[:, None], axis=1)
        new = new[hubs.ravel().argsort(kind="stable")]
        for start in range(0, len(new), PAIRS_AT_ONCE):
            part = new[start : start + PAIRS_AT_ONCE]
            self.strengths[part] = self.judge([(first, second) for first, second in self.ends[part].tolist()])
            self.tick(len(part))
        return self.strengths[edges] > 0

    def matching(self) -> dict[Edge, float]:
        found = np.flatnonzero(self.strengths > 0)
        pairs = ((first, second) for first, second in self.ends[found].tolist())
        return dict(zip(pairs, self.strengths[found].tolist(), strict=True))


def _limits(edges: _Edges, cosines: np.ndarray) -> tuple[float, float]:
    """By a sample of the pairs: the cosine below which none is judged, and that from which all are."""
    if len(edges.ends) <= _ALL_JUDGED_UP_TO:
        return -np.inf, -np.inf
    of_edge = np.empty(len(edges.ends), dtype=np.float32)
    np.put(of_edge, edges.of_pair, cosines)
    count = max(_LEAST_SAMPLED, len(of_edge) // _EDGES_FOR_EACH_SAMPLED)
    sampled = _evenly(of_edge.argsort(kind="stable"), count)
    if not len(matching := of_edge[sampled][edges.match(sampled)]):
        return -np.inf, _ALWAYS_JUDGED
    floor, close = np.quantile(matching, [_MISSED, _LOOSE])
    # A sample with few matches says little of how loose one can be.
    return min(floor - _SLACK - 1 / len(matching), _ALWAYS_JUDGED), min(close, _ALWAYS_JUDGED)


def _judge_loose(edges: _Edges, loose: np.ndarray, askers: np.ndarray) -> None:
    """Each text goes through its edges in turn. After a failure it goes on only while such tries still pay."""
    places, has_failed, retries_pay = ranks(askers), np.zeros(askers.max(initial=0) + 1, dtype=bool), True
    for place in np.unique(places):
        turn = np.flatnonzero(places == place)
        is_retry = has_failed[askers[turn]]
        if retries_pay and is_retry.any():
            retries_pay = bool(edges.match(_evenly(loose[turn[is_retry]], _LEAST_SAMPLED)).mean() >= _LEAST_YIELD)
        turn = turn if retries_pay else turn[~is_retry]
        has_failed[askers[turn]] |= ~edges.match(loose[turn])


def matching_edges(pairs: np.ndarray, cosines: np.ndarray, judge: Judge, is_quick: bool) -> dict[Edge, float]:
    """The strengths of those that match, of int32 `pairs` of a text and a neighbour."""
    is_pair = pairs[:, 0] != pairs[:, 1]
    pairs, cosines = pairs[is_pair], cosines[is_pair]
    with counting("Judging", "pair", int((cosines >= _ALWAYS_JUDGED).sum()) // 2) as tick:
        edges = _Edges(pairs, judge, tick)
        floor, close = (_ALWAYS_JUDGED, _ALWAYS_JUDGED) if is_quick else _limits(edges, cosines)
        edges.match(edges.of_pair[cosines >= close])
        loose = np.flatnonzero((cosines >= floor) & (cosines < close))
        loose = loose[np.lexsort([-cosines[loose], pairs[loose, 0]])]
        _judge_loose(edges, edges.of_pair[loose], pairs[loose, 0])
    return edges.matching()
