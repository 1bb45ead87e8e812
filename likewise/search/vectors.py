"""Finds the nearest vectors. It knows nothing of texts or models."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..processes import thread_count
from ..terminal import counting

# Up to here, comparing with every vector is as quick as a graph, and misses none.
EXACT_UP_TO = 20_000
_SCORES_AT_ONCE, _QUERIES_AT_ONCE, _FEW_QUERIES, _LEAST_QUERIES = 2**22, 20_000, 8, 64
# Up to here, a pass for each neighbour is quicker than one partition.
_TAKEN_ONE_BY_ONE = 12


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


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


def _by_graph(
    known: np.ndarray, queries: np.ndarray, count: int, tick: Callable[[int], None]
) -> tuple[np.ndarray, np.ndarray]:
    from usearch.index import Index

    graph = Index(ndim=known.shape[1], metric="cos", dtype="i8")
    for start in range(0, len(known), _QUERIES_AT_ONCE):
        added = in_int8(known[start : start + _QUERIES_AT_ONCE])
        # One thread builds the same graph every time, so the same input gives the same output.
        graph.add(np.arange(start, start + len(added)), added, threads=1)
        tick(len(added))
    keys, cosines = np.empty((len(queries), count), dtype=np.int32), np.empty((len(queries), count), dtype=np.float32)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        part = slice(start, start + _QUERIES_AT_ONCE)
        # With a single query the result would have another shape.
        found: Any = graph.search(in_int8(np.concatenate([queries[part], queries[:1]])), count, threads=thread_count())
        is_filled = (np.arange(count) < found.counts[:, None])[:-1]
        keys[part] = np.where(is_filled, found.keys[:-1], found.keys[:-1, :1])
        cosines[part] = 1 - np.where(is_filled, found.distances[:-1], found.distances[:-1, :1])
        tick(len(is_filled))
    return keys, cosines


def nearest(known: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(queries, count): the places of the known vectors with the highest cosine, in no order, and those cosines."""
    count = min(count, len(known))
    if not (count and len(queries)):
        return np.empty((len(queries), 0), dtype=int), np.empty((len(queries), 0))
    if min(len(known), len(queries)) <= EXACT_UP_TO:
        return _exactly(known, queries, count)
    with counting("Finding neighbours", "vector", len(known) + len(queries)) as tick:
        return _by_graph(known, queries, count, tick)


def nearest_in_blocks(
    blocks: Sequence[tuple[np.ndarray, np.ndarray]], queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, for blocks of vectors with a key for each. It gives those keys."""
    keys, cosines = np.empty((len(queries), 0), dtype=int), np.empty((len(queries), 0))
    for vectors, own_keys in blocks:
        places, found = nearest(vectors, queries, count)
        keys, cosines = np.hstack([keys, own_keys[places]]), np.hstack([cosines, found])
        if keys.shape[1] > count:
            best, cosines = _highest(cosines, count)
            keys = np.take_along_axis(keys, best, axis=1)
    return keys, cosines
