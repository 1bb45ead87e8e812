"""One vector for a stretch of states, in each of sentence-transformers' ways."""

import numpy as np

from ..arrays import Array, pool_rows, take_rows
from .ragged import offsets_of, spans

MODES = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")


def pool(mode: str, states: Array, starts: np.ndarray, lengths: np.ndarray, skipped: np.ndarray) -> Array:
    """Pool each stretch, less its first `skipped` states."""
    firsts, counts = starts + skipped, np.maximum(lengths - skipped, 1)
    if mode in ("cls", "lasttoken"):
        return take_rows(states, firsts if mode == "cls" else firsts + counts - 1)
    rows, runs = spans(firsts, counts), offsets_of(counts)[:-1]
    if mode == "max":
        return pool_rows(states, rows, runs, None)
    weights = spans(skipped + 1, counts) if mode == "weightedmean" else np.ones(len(rows))
    totals = np.add.reduceat(weights, runs) ** (0.5 if mode == "mean_sqrt_len_tokens" else 1)
    return pool_rows(states, rows, runs, (weights / np.repeat(totals, counts)).astype(np.float32))
