"""Which pairs of neighbours are worth judging. It knows nothing of texts."""

from collections.abc import Callable

import numpy as np

from ..terminal import Tick, counting
from .vectors import ranks

# Judges (pairs, 2), and says whether each matches.
Matches = Callable[[np.ndarray, Tick], np.ndarray]

_ALL_JUDGED_UP_TO = 8000
_LEAST_SAMPLED = 2000
_EDGES_FOR_EACH_SAMPLED = 250
# In closeness: how far below the sample's loosest matches pairs are still judged, and from where they always are.
_SLACK = 0.02
_ALWAYS_JUDGED = 0.8
# The share of the sample's matches that may lie below the floor, and below what is always judged.
_SHARE_MISSED = 0.01
_SHARE_LOOSE = 0.2
# Loose pairs behind one that failed: how many are tried, in how many steps, and the share that must match to go on.
_LEAST_RETRIED = 100_000
_PAIRS_FOR_EACH_RETRIED = 20
_STEPS = 12
_LEAST_YIELD = 0.01


class _Edges:
    """Each pair once, with its lower number first."""

    def __init__(self, pairs: np.ndarray, closeness: np.ndarray, matches: Matches) -> None:
        keys, self.of_pair = np.unique(np.sort(pairs, axis=1).view(np.int64).ravel(), return_inverse=True)
        self.ends, self.matches = keys.view(np.int32).reshape(-1, 2), matches
        self.is_judged, self.is_match = np.zeros((2, len(keys)), dtype=bool)
        self.closeness = np.empty(len(keys), dtype=np.float32)
        np.put(self.closeness, self.of_pair, closeness)

    def unjudged(self, edges: np.ndarray) -> np.ndarray:
        return np.unique(edges[~self.is_judged[edges]])

    def match(self, edges: np.ndarray, tick: Tick) -> np.ndarray:
        new = self.unjudged(edges)
        # The pairs of a common text stand together, so that what is read of it serves them all.
        ends = self.ends[new]
        hubs = np.take_along_axis(ends, np.bincount(ends.ravel())[ends].argmax(1)[:, None], axis=1)
        new = new[hubs.ravel().argsort(kind="stable")]
        self.is_judged[new], self.is_match[new] = True, self.matches(self.ends[new], tick)
        return self.is_match[edges]


def _limits(edges: _Edges) -> tuple[float, float]:
    """By a sample of the pairs: the closeness below which none is judged, and that from which all are."""
    if len(edges.ends) <= _ALL_JUDGED_UP_TO:
        return -np.inf, -np.inf
    count = max(_LEAST_SAMPLED, len(edges.ends) // _EDGES_FOR_EACH_SAMPLED)
    sampled = edges.closeness.argsort(kind="stable")[np.linspace(0, len(edges.ends) - 1, count).astype(int)]
    with counting("Judging a sample", "pair", count) as tick:
        matching = edges.closeness[sampled][edges.match(sampled, tick)]
    if not len(matching):
        return -np.inf, _ALWAYS_JUDGED
    floor, close = np.quantile(matching, [_SHARE_MISSED, _SHARE_LOOSE])
    # A sample with few matches says little of how loose one can be.
    return min(floor - _SLACK - 1 / len(matching), _ALWAYS_JUDGED), min(close, _ALWAYS_JUDGED)


def _until_each_fails(edges: _Edges, loose: np.ndarray, askers: np.ndarray, tick: Tick) -> None:
    """Each text goes through its edges in turn, and stops at the first that doesn't match."""
    places, has_failed = ranks(askers), np.zeros(askers.max(initial=0) + 1, dtype=bool)
    for place in np.unique(places):
        turn = (places == place) & ~has_failed[askers]
        has_failed[askers[turn]] = ~edges.match(loose[turn], tick)


def _retry_while_it_pays(edges: _Edges, loose: np.ndarray, most: int, tick: Tick) -> None:
    """Judge the rest, the closest first, until too few match. A denser collection would have ever more of them."""
    left = edges.unjudged(loose)
    left, step = left[np.argsort(-edges.closeness[left], kind="stable")][:most], most // _STEPS
    for start in range(0, len(left), step):
        if edges.match(left[start : start + step], tick).mean() < _LEAST_YIELD:
            break


def judged_edges(pairs: np.ndarray, closeness: np.ndarray, matches: Matches, is_quick: bool) -> np.ndarray:
    """Those that were judged, of int32 `pairs` of a text and a neighbour."""
    is_pair = pairs[:, 0] != pairs[:, 1]
    pairs, closeness = pairs[is_pair], closeness[is_pair]
    edges = _Edges(pairs, closeness, matches)
    most_retried = max(_LEAST_RETRIED, len(pairs) // _PAIRS_FOR_EACH_RETRIED)
    floor, close = _limits(edges)
    floor = close if is_quick else floor
    loose = np.flatnonzero((closeness >= floor) & (closeness < close))
    loose = loose[np.lexsort([-closeness[loose], pairs[loose, 0]])]
    certain, askers = edges.unjudged(edges.of_pair[closeness >= close]), pairs[loose, 0]
    with counting("Judging", "pair", len(certain) + min(len(loose), len(np.unique(askers)) + most_retried)) as tick:
        edges.match(certain, tick)
        _until_each_fails(edges, edges.of_pair[loose], askers, tick)
        _retry_while_it_pays(edges, edges.of_pair[loose], most_retried, tick)
    return edges.ends[edges.is_judged]
