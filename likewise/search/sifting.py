"""Which pairs of neighbours are worth judging. It knows nothing of texts."""

import numpy as np

from ..terminal import Tick, counting
from .linkage import PAIRS_AT_ONCE, Edge, Judge

_ALL_JUDGED_UP_TO, _LEAST_SAMPLED, _EDGES_FOR_EACH_SAMPLED = 8000, 2000, 250
# In cosines: how far below the sample's loosest matches pairs are still judged, and from where they always are.
_SLACK, _ALWAYS_JUDGED = 0.02, 0.8
# The share of the sample's matches that may lie below the floor, and below what is always judged.
_MISSED, _LOOSE = 0.01, 0.2
# Loose pairs behind one that failed: how many are tried, in how many steps, and the share that must match to go on.
_LEAST_RETRIED, _PAIRS_FOR_EACH_RETRIED, _STEPS, _LEAST_YIELD = 100_000, 20, 12, 0.01


def ranks(owners: np.ndarray) -> np.ndarray:
    """For sorted `owners`, each item's place among those of its owner."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)


class _Edges:
    """Each pair once, with its lower number first. A strength is NaN until it is judged."""

    def __init__(self, pairs: np.ndarray, cosines: np.ndarray, judge: Judge) -> None:
        keys, self.of_pair = np.unique(np.sort(pairs, axis=1).view(np.int64).ravel(), return_inverse=True)
        self.ends, self.judge = keys.view(np.int32).reshape(-1, 2), judge
        self.strengths, self.cosines = np.full(len(keys), np.nan), np.empty(len(keys), dtype=np.float32)
        np.put(self.cosines, self.of_pair, cosines)

    def unjudged(self, edges: np.ndarray) -> np.ndarray:
        return np.unique(edges[np.isnan(self.strengths[edges])])

    def match(self, edges: np.ndarray, tick: Tick) -> np.ndarray:
        new = self.unjudged(edges)
        # The pairs of a common text stand together, so that what is read of it serves them all.
        ends = self.ends[new]
        hubs = np.take_along_axis(ends, np.bincount(ends.ravel())[ends].argmax(1)[:, None], axis=1)
        new = new[hubs.ravel().argsort(kind="stable")]
        for start in range(0, len(new), PAIRS_AT_ONCE):
            part = new[start : start + PAIRS_AT_ONCE]
            self.strengths[part] = self.judge([(first, second) for first, second in self.ends[part].tolist()])
            tick(len(part))
        return self.strengths[edges] > 0

    def matching(self) -> dict[Edge, float]:
        found = np.flatnonzero(self.strengths > 0)
        pairs = ((first, second) for first, second in self.ends[found].tolist())
        return dict(zip(pairs, self.strengths[found].tolist(), strict=True))


def _limits(edges: _Edges) -> tuple[float, float]:
    """By a sample of the pairs: the cosine below which none is judged, and that from which all are."""
    if len(edges.ends) <= _ALL_JUDGED_UP_TO:
        return -np.inf, -np.inf
    count = max(_LEAST_SAMPLED, len(edges.ends) // _EDGES_FOR_EACH_SAMPLED)
    sampled = edges.cosines.argsort(kind="stable")[np.linspace(0, len(edges.ends) - 1, count).astype(int)]
    with counting("Judging a sample", "pair", count) as tick:
        matching = edges.cosines[sampled][edges.match(sampled, tick)]
    if not len(matching):
        return -np.inf, _ALWAYS_JUDGED
    floor, close = np.quantile(matching, [_MISSED, _LOOSE])
    # A sample with few matches says little of how loose one can be.
    return min(floor - _SLACK - 1 / len(matching), _ALWAYS_JUDGED), min(close, _ALWAYS_JUDGED)


def _until_each_fails(edges: _Edges, loose: np.ndarray, askers: np.ndarray, tick: Tick) -> None:
    """Each text goes through its edges in turn, and stops at the first that doesn't match."""
    places, has_failed = ranks(askers), np.zeros(askers.max(initial=0) + 1, dtype=bool)
    for place in np.unique(places):
        turn = (places == place) & ~has_failed[askers]
        has_failed[askers[turn]] = ~edges.match(loose[turn], tick)


def _while_it_pays(edges: _Edges, loose: np.ndarray, most: int, tick: Tick) -> None:
    """The closest of those that are left. A larger collection is denser, and would have ever more of them."""
    left = edges.unjudged(loose)
    left, step = left[np.argsort(-edges.cosines[left], kind="stable")][:most], most // _STEPS
    for start in range(0, len(left), step):
        if edges.match(left[start : start + step], tick).mean() < _LEAST_YIELD:
            break


def matching_edges(pairs: np.ndarray, cosines: np.ndarray, judge: Judge, is_quick: bool) -> dict[Edge, float]:
    """The strengths of those that match, of int32 `pairs` of a text and a neighbour."""
    is_pair = pairs[:, 0] != pairs[:, 1]
    pairs, cosines = pairs[is_pair], cosines[is_pair]
    edges, most_retried = _Edges(pairs, cosines, judge), max(_LEAST_RETRIED, len(pairs) // _PAIRS_FOR_EACH_RETRIED)
    floor, close = (_ALWAYS_JUDGED, _ALWAYS_JUDGED) if is_quick else _limits(edges)
    loose = np.flatnonzero((cosines >= floor) & (cosines < close))
    loose = loose[np.lexsort([-cosines[loose], pairs[loose, 0]])]
    certain, askers = edges.unjudged(edges.of_pair[cosines >= close]), pairs[loose, 0]
    with counting("Judging", "pair", len(certain) + min(len(loose), len(np.unique(askers)) + most_retried)) as tick:
        edges.match(certain, tick)
        _until_each_fails(edges, edges.of_pair[loose], askers, tick)
        _while_it_pays(edges, edges.of_pair[loose], most_retried, tick)
    return edges.matching()
