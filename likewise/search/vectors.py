"""Finds the nearest vectors. It knows nothing of texts or models."""

from collections.abc import Sequence

import numpy as np

from ..terminal import Tick, counting

# Up to here, comparing with every vector is about as quick as sorting them into lists, and misses none.
EXACT_UP_TO = 20_000
_SCORES_AT_ONCE, _QUERIES_AT_ONCE, _FEW_QUERIES, _LEAST_QUERIES = 2**22, 250_000, 8, 64
_LISTS_PER_ROOT, _SAMPLED_PER_LIST, _ROUNDS, _PROBES = 2, 40, 6, 32
# Up to here, a pass for each neighbour is quicker than one partition.
_TAKEN_ONE_BY_ONE = 12

# For each query: some keys, and the value of each.
Found = tuple[np.ndarray, np.ndarray]


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def ranks(owners: np.ndarray) -> np.ndarray:
    """For sorted `owners`, each item's place among those of its owner."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)


def in_int8(vectors: np.ndarray) -> np.ndarray:
    """Each with its own scale, which a cosine doesn't need."""
    vectors = vectors.astype(np.float32)
    return np.rint(127 * vectors / np.abs(vectors).max(1, keepdims=True, initial=1e-12)).astype(np.int8)


def _highest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and values of each row's `count` highest. It may overwrite `scores`."""
    if count > _TAKEN_ONE_BY_ONE:
        places = scores.argpartition(-count, axis=1)[:, -count:].copy()
        return places, np.take_along_axis(scores, places, axis=1)
    rows, places = np.arange(len(scores)), np.empty((len(scores), count), dtype=int)
    values = np.empty(places.shape, scores.dtype)
    for rank in range(count):
        places[:, rank] = best = scores.argmax(1)
        values[:, rank], scores[rows, best] = scores[rows, best], -np.inf
    return places, values


def _merged(first: Found, second: Found, count: int) -> Found:
    """The `count` best keys of each row, and their values."""
    keys, values = map(np.hstack, zip(first, second, strict=True))
    if keys.shape[1] <= count:
        return keys, values
    best = values.argpartition(-count, axis=1)[:, -count:]
    return np.take_along_axis(keys, best, axis=1), np.take_along_axis(values, best, axis=1)


def _exactly(known: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    if known.dtype == np.int8 and len(queries) <= _FEW_QUERIES:
        # Turning the known vectors into floats would cost more than the comparison.
        from usearch.index import MetricKind, search

        found = search(known, queries, count, MetricKind.Cos, exact=True, threads=1)
        return found.keys.astype(int).reshape(len(queries), count), 1 - found.distances.reshape(len(queries), count)
    known, step, keys, cosines = unit(known), max(_LEAST_QUERIES, _SCORES_AT_ONCE // len(known)), [], []
    for start in range(0, len(queries), step):
        places, highest = _highest(unit(queries[start : start + step]) @ known.T, count)
        keys.append(places)
        cosines.append(highest)
    return np.concatenate(keys), np.concatenate(cosines)


def _grouped(lists: np.ndarray, count: int) -> list[np.ndarray]:
    """For each list, the rows of `lists` that name it."""
    rows = (lists.argsort(axis=None, kind="stable") // lists.shape[1]).astype(np.int32)
    return np.split(rows, np.bincount(lists.ravel(), minlength=count).cumsum()[:-1])


def _inverted_lists(known: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each list's centre and members, by k-means on a sample that is the same every time."""
    count = min(len(known), round(_LISTS_PER_ROOT * len(known) ** 0.5))
    sample = unit(known[np.random.default_rng(0).permutation(len(known))[: count * _SAMPLED_PER_LIST]])
    centres = sample[:count].copy()
    for _ in range(_ROUNDS):
        for at, members in enumerate(_grouped(_exactly(centres, sample, 1)[0], count)):
            centres[at] = sample[members].mean(0) if len(members) else centres[at]
    lists = _grouped(_exactly(centres, known, 1)[0], count)
    return centres[[len(members) > 0 for members in lists]], [members for members in lists if len(members)]


class _Best:
    """The best keys that each query has been offered. Its products are cosines but for the query's own length."""

    def __init__(self, queries: np.ndarray, count: int) -> None:
        self.queries, self.keys = queries, np.zeros((len(queries), count), dtype=np.int32)
        self.products = np.full(self.keys.shape, -np.inf, dtype=np.float32)

    def offer(self, rows: np.ndarray, keys: np.ndarray, vectors: np.ndarray) -> None:
        products = self.queries[rows].astype(np.float32) @ vectors.T
        # Most visits find nothing better than what the query has.
        gains = products.max(1) > self.products[rows].min(1)
        rows, count = rows[gains], self.keys.shape[1]
        places, found = _highest(products[gains], min(count, len(keys)))
        merged = _merged((self.keys[rows], self.products[rows]), (keys[places], found), count)
        self.keys[rows], self.products[rows] = merged

    def cosines(self) -> np.ndarray:
        lengths = np.sqrt(np.einsum("ij,ij->i", self.queries, self.queries, dtype=np.float32))
        return (self.products / lengths.clip(1e-12)[:, None]).clip(-1)


def _by_inverted_file(known: np.ndarray, queries: np.ndarray, count: int, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
    """IVF. The queries that visit a list do so together, so that the work is large matrix products."""
    (centres, lists), best = _inverted_lists(known), _Best(queries, count)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        visited, closeness = _exactly(centres, queries[start : start + _QUERIES_AT_ONCE], min(_PROBES, len(lists)))
        visited = np.take_along_axis(visited, (-closeness).argsort(1), axis=1)
        # After its nearest lists, a query finds little that is better.
        for turn in np.hsplit(visited, [2]):
            for members, visitors in zip(lists, _grouped(turn, len(lists)), strict=True):
                vectors, step = unit(known[members]), max(_LEAST_QUERIES, _SCORES_AT_ONCE // len(members))
                for first in range(0, len(visitors), step):
                    best.offer(start + visitors[first : first + step], members, vectors)
        tick(len(visited))
    return best.keys, best.cosines()


def nearest(known: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(queries, count): the places of the known vectors with the highest cosine, in no order, and those cosines."""
    count = min(count, len(known))
    if not (count and len(queries)):
        return np.empty((len(queries), 0), dtype=int), np.empty((len(queries), 0))
    if len(known) <= EXACT_UP_TO:
        return _exactly(known, queries, count)
    if len(queries) <= EXACT_UP_TO:
        # As floats, all known vectors at once would take four times their room.
        blocks = np.array_split(np.arange(len(known)), -(-len(known) // EXACT_UP_TO))
        return nearest_in_blocks([(known[rows[0] : rows[-1] + 1], rows) for rows in blocks], queries, count)
    with counting("Finding neighbours", "vector", len(queries)) as tick:
        return _by_inverted_file(known, queries, count, tick)


def nearest_in_blocks(
    blocks: Sequence[tuple[np.ndarray, np.ndarray]], queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, for blocks of vectors with a key for each. It gives those keys."""
    keys, cosines = np.empty((len(queries), 0), dtype=int), np.empty((len(queries), 0))
    for vectors, own_keys in blocks:
        places, found = nearest(vectors, queries, count)
        keys, cosines = _merged((keys, cosines), (own_keys[places], found), count)
    return keys, cosines
