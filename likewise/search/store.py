"""A collection of texts, encoded once: cached token states, and a vector index over their windows."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from usearch.index import Index as VectorIndex

from ..matcher import Matcher, Prediction
from ..modeling.ragged import Texts, offsets_of
from ..scoring.model import ModelScorer
from ..terminal import note

_PAIRS_AT_ONCE = 20_000
_VECTORS_FILE = "vectors.usearch"


def _joined(first: Texts, second: Texts) -> Texts:
    def offsets(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.concatenate([old, new[1:] + old[-1]])

    return Texts(
        torch.cat([first.ids, second.ids]),
        torch.cat([first.states, second.states]),
        offsets(first.token_offsets, second.token_offsets),
        torch.cat([first.windows, second.windows]),
        offsets(first.window_offsets, second.window_offsets),
    )


class Encoded:
    """Texts with their states in half precision. A model that can't use cached states keeps only the vectors."""

    def __init__(self, matcher: Matcher, texts: list[str], states: Texts | None = None) -> None:
        self.matcher, self.texts = matcher, texts
        scorer = matcher.scorer
        self.caching: ModelScorer | None = scorer if isinstance(scorer, ModelScorer) and not scorer.is_cross else None
        if states is None:
            tokens, limit = scorer.embedder.tokenize(texts), scorer.embedder.reader.limit
            if cut := sum(len(ids) > limit for ids in tokens):
                note(f"Texts of which only the first {limit:,} tokens are read: {cut:,}.")
            states = scorer.embedder.encode(tokens, torch.float16)
            if not self.caching:
                states = states._replace(ids=states.ids[:0], states=states.states[:0].clone())
                states = states._replace(token_offsets=offsets_of([0] * len(texts)))
        self.states = states

    def judge(self, rows: np.ndarray, other: "Encoded", other_rows: np.ndarray) -> Prediction:
        """The model's answer for each pair (self[row], other[other_row])."""
        pairs = [(self.texts[first], other.texts[second]) for first, second in zip(rows, other_rows, strict=True)]
        if not (self.caching and pairs):
            return self.matcher.predict(pairs)
        logits = []
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            tokens = list(zip(self.states.tokens(rows[part]), other.states.tokens(other_rows[part]), strict=True))
            scored = self.caching.compare(self.states, rows[part], other.states, other_rows[part])
            logits.append(self.caching.settle(scored, pairs[part], tokens))
        return self.matcher.decide(np.concatenate(logits), pairs, np.zeros(len(pairs), dtype=bool))


class Collection(Encoded):
    """Every window of a text is a vector of its own, so a passage anywhere in it can be found."""

    def __init__(self, matcher: Matcher, states: Texts | None = None, texts: Sequence[str] = ()) -> None:
        super().__init__(matcher, list(texts), states)
        self.vectors: Any = VectorIndex(ndim=self.states.windows.shape[1], metric="cos", dtype="f16")
        self._is_mapped = False

    def add(self, texts: list[str]) -> None:
        new, known = Encoded(self.matcher, texts).states, len(self.states.windows)
        if self._is_mapped:
            self.vectors, self._is_mapped = VectorIndex.restore(self.vectors.save()), False
        if texts:
            # One thread builds the same graph every time, so the same input gives the same output.
            self.vectors.add(known + np.arange(len(new.windows)), new.windows.numpy(), threads=1)
        self.states = _joined(self.states, new) if self.texts else new
        self.texts += texts

    def candidates(self, queries: Encoded, count: int) -> list[np.ndarray]:
        """For each query, the rows of the texts that own its windows' `count` nearest vectors."""
        if not (self.texts and queries.texts):
            return [np.empty(0, dtype=int) for _ in queries.texts]
        found = self.vectors.search(queries.states.windows.numpy(), count, threads=torch.get_num_threads())
        if len(queries.states.windows) == 1:
            keys = [found.keys]
        else:
            keys = [row[:filled] for row, filled in zip(found.keys, found.counts, strict=True)]
        ends = queries.states.window_offsets
        nearest = (np.concatenate(keys[start:end]).astype(int) for start, end in pairwise(ends))
        return [np.unique(np.searchsorted(self.states.window_offsets, own, side="right") - 1) for own in nearest]

    def save(self, folder: Path) -> None:
        for name, array in self.states._asdict().items():
            np.save(folder / f"{name}.npy", np.asarray(array))
        (folder / _VECTORS_FILE).write_bytes(self.vectors.save())

    @classmethod
    def load(cls, folder: Path, matcher: Matcher, texts: list[str]) -> "Collection":
        """The states and vectors stay on disk, and are paged in as searches touch them."""
        arrays = {name: np.load(folder / f"{name}.npy", mmap_mode="c", allow_pickle=False) for name in Texts._fields}
        tensors: dict[str, Any] = {
            name: array if "offsets" in name else torch.from_numpy(array) for name, array in arrays.items()
        }
        collection = cls(matcher, Texts(**tensors), texts)
        collection.vectors.view(str(folder / _VECTORS_FILE))
        collection._is_mapped = True
        if len(texts) + 1 != len(arrays["window_offsets"]) or len(collection.vectors) != len(arrays["windows"]):
            raise ValueError("its texts, states and vectors differ in number")
        return collection
