"""Finds the nearest vectors. It knows nothing of texts or models."""

from pathlib import Path
from typing import Any

import numpy as np

from ..processes import thread_count

# Up to here, comparing with every vector is as quick as a graph, and misses none.
EXACT_UP_TO = 20_000
_SCORES_AT_ONCE = 2**24


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _exactly(known: np.ndarray, queries: np.ndarray, count: int) -> list[np.ndarray]:
    step, found = max(1, _SCORES_AT_ONCE // len(known)), []
    for start in range(0, len(queries), step):
        found += list((unit(queries[start : start + step]) @ known.T).argpartition(-count, axis=1)[:, -count:].copy())
    return found


class Nearest:
    """A vector's key is its position. A large set is searched through a usearch graph."""

    def __init__(self, vectors: np.ndarray, graph: Any = None) -> None:
        self.vectors, self._graph = vectors, graph
        self._unit: np.ndarray | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.vectors, self.graph_bytes())

    @classmethod
    def load(cls, vectors: np.ndarray, file: Path) -> "Nearest":
        return _restored(vectors, file.read_bytes() if len(vectors) > EXACT_UP_TO else b"")

    def grow_to(self, vectors: np.ndarray) -> None:
        """`vectors` starts with those that it has."""
        self.vectors, self._unit = vectors, None

    @property
    def graph(self) -> Any:
        if self._graph is None:
            from usearch.index import Index

            self._graph = Index(ndim=self.vectors.shape[1], metric="cos", dtype="f16")
        if (known := len(self._graph)) < len(self.vectors):
            # One thread builds the same graph every time, so the same input gives the same output.
            self._graph.add(np.arange(known, len(self.vectors)), self.vectors[known:], threads=1)
        return self._graph

    def graph_bytes(self) -> bytes:
        return bytes(self.graph.save()) if len(self.vectors) > EXACT_UP_TO else b""

    def search(self, queries: np.ndarray, count: int) -> list[np.ndarray]:
        """For each query, the keys of the `count` vectors with the highest cosine, in no order."""
        count = min(count, len(self.vectors))
        if not (count and len(queries)):
            return [np.empty(0, dtype=int) for _ in queries]
        if len(self.vectors) <= EXACT_UP_TO:
            self._unit = unit(self.vectors) if self._unit is None else self._unit
            return _exactly(self._unit, queries, count)
        found = self.graph.search(queries, count, threads=thread_count())
        if len(queries) == 1:
            return [found.keys.astype(int)]
        return [keys[:filled].astype(int) for keys, filled in zip(found.keys, found.counts, strict=True)]


def _restored(vectors: np.ndarray, graph: bytes) -> Nearest:
    if not graph:
        return Nearest(vectors)
    from usearch.index import Index

    return Nearest(vectors, Index.restore(graph))
