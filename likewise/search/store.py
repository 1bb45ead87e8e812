"""Distinct texts, each encoded once."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..portable.ragged import Texts, joined, offsets_of
from ..scoring.model import ModelScorer
from ..scoring.protocol import Scorer
from ..terminal import note
from .vectors import Nearest


def caching_model(scorer: Scorer) -> ModelScorer | None:
    """The scorer itself, if it can judge a pair from its texts' stored states."""
    return scorer.single if scorer.single and not scorer.single.settings.is_cross else None


def encode(scorer: Scorer, texts: Sequence[str]) -> Texts:
    """In half precision. A model that can't use token states keeps only the windows' vectors."""
    tokens, limit = scorer.embedder.tokenizer(texts), scorer.embedder.reader.limit
    if cut := sum(len(ids) > limit for ids in tokens):
        note(f"Texts of which only the first {limit:,} tokens are read: {cut:,}.")
    states = scorer.embedder.encode(tokens, np.float16)
    if caching_model(scorer):
        return states
    return states._replace(
        ids=states.ids[:0].copy(), states=states.states[:0].copy(), token_offsets=offsets_of([0] * len(texts))
    )


class Store:
    """Clean, distinct texts with their states. Every window is a vector, so a passage anywhere can be found."""

    def __init__(self, texts: list[str], states: Texts, nearest: Nearest | None = None) -> None:
        self.texts, self.states, self.nearest = texts, states, nearest or Nearest(states.windows)

    @classmethod
    def of(cls, scorer: Scorer, texts: list[str]) -> "Store":
        return cls(texts, encode(scorer, texts))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {text: number for number, text in enumerate(self.texts)}

    def extend(self, other: "Store") -> None:
        self.numbers.update({text: number for number, text in enumerate(other.texts, len(self.texts))})
        self.states = joined([self.states, other.states]) if self.texts else other.states
        self.texts = self.texts + other.texts
        self.nearest.grow_to(self.states.windows)


def owners_of_nearest(nearest: Nearest, window_offsets: np.ndarray, queries: Texts, count: int) -> list[np.ndarray]:
    """For each query, the texts that own the `count` nearest vectors of each of its windows."""
    keys = nearest.search(queries.windows, count)
    windows = (np.concatenate(keys[start:end]) for start, end in pairwise(queries.window_offsets))
    return [np.unique(np.searchsorted(window_offsets, found, side="right") - 1) for found in windows]
