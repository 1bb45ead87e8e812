"""Encoded texts of unequal length, kept flat, and the batches that are cut from them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..arrays import Array, join, placed_like, take_rows

PADDING = -1
_HEAD_TOKEN_BUDGET = 4096


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges start, ..., start + length - 1, one after another."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


def flatten(rows: Sequence[Sequence[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(rows), dtype=np.int64)


def offsets_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def batches_under(budget: int, *lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Row numbers in batches of like length, each within `budget` tokens once every side is padded."""
    coarse = [np.log2(side + 1).round() for side in lengths[:-1]]
    order = np.lexsort([lengths[-1], *coarse])
    start = 0
    while start < len(order):
        rows = order[start : start + budget]
        widths = sum(np.maximum.accumulate(side[rows]) for side in lengths)
        count = max(1, int((widths * np.arange(1, len(rows) + 1) <= budget).sum()))
        yield rows[:count]
        start += count


def slices_under(budget: int, sizes: Sequence[int]) -> Iterator[slice]:
    """Runs of items, in order, whose sizes sum to at most `budget`. A larger item stands alone."""
    start, total = 0, 0
    for at, size in enumerate(sizes):
        if total and total + size > budget:
            yield slice(start, at)
            start, total = at, 0
        total += size
    if start < len(sizes):
        yield slice(start, len(sizes))


class Side(NamedTuple):
    """One side of a batch of pairs. Padding has the id -1, and a window that is padding is all zeros."""

    ids: Array
    states: Array
    windows: Array


class Texts(NamedTuple):
    """The ids and states of each text's own tokens, and a pooled vector for each of its windows."""

    ids: np.ndarray
    states: Array
    token_offsets: np.ndarray
    windows: Array
    window_offsets: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> "Texts":
        if len(parts) == 1:
            return parts[0]
        ids, states, token_offsets, windows, window_offsets = zip(*parts, strict=True)
        lengths, counts = (np.concatenate([*map(np.diff, each)]) for each in (token_offsets, window_offsets))
        arrays = np.concatenate(ids), np.concatenate(states), offsets_of(lengths)
        return cls(*arrays, np.concatenate(windows), offsets_of(counts))

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return self.token_offsets[rows + 1] - self.token_offsets[rows]

    def tokens(self, rows: np.ndarray) -> list[list[int]]:
        bounds = zip(self.token_offsets[rows].tolist(), self.token_offsets[rows + 1].tolist(), strict=True)
        return [self.ids[start:end].tolist() for start, end in bounds]

    def take(self, rows: np.ndarray) -> Side:
        tokens, filled = _grid(self.token_offsets, rows)
        windows, present = _grid(self.window_offsets, rows)
        ids = np.full(tokens.shape, PADDING, dtype=np.int64)
        ids[filled] = self.ids[tokens[filled]]
        if len(self.ids):
            states = take_rows(self.states, tokens)
        else:
            states = placed_like(self.states, np.zeros((*tokens.shape, self.states.shape[1]), dtype=np.float32))
        vectors = take_rows(self.windows, windows) * placed_like(self.windows, present[..., None])
        return Side(placed_like(self.states, ids), states, vectors)

    def select(self, rows: np.ndarray) -> "Texts":
        """These texts alone, as a copy."""
        lengths, counts = self.lengths(rows), self.window_offsets[rows + 1] - self.window_offsets[rows]
        tokens, windows = spans(self.token_offsets[rows], lengths), spans(self.window_offsets[rows], counts)
        return Texts(
            self.ids[tokens], self.states[tokens], offsets_of(lengths), self.windows[windows], offsets_of(counts)
        )


def _grid(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of the rows' items, padded with places that exist, and which of them are the rows' own."""
    starts, ends = offsets[rows, None], offsets[rows + 1, None]
    places = starts + np.arange(max(1, (ends - starts).max()))
    return np.minimum(places, ends - 1).clip(0), places < ends


def _in_turn(jobs: list[Callable[[], Array]]) -> list[Array]:
    return [job() for job in jobs]


def compare_rows(
    texts: Texts,
    rows: np.ndarray,
    details: Callable[[np.ndarray], np.ndarray],
    head: Callable[[Side, Side, Array], Array],
    budget: int = _HEAD_TOKEN_BUDGET,
    run: Callable[[list[Callable[[], Array]]], list[Array]] = _in_turn,
) -> Array:
    """What `head` makes of each pair of `rows`, in batches of like length. `details` gives those of some pairs."""

    def job(batch: np.ndarray) -> Array:
        return head(texts.take(rows[batch, 0]), texts.take(rows[batch, 1]), details(batch))

    batches = list(batches_under(budget, *texts.lengths(rows).T))
    return take_rows(join(*run([partial(job, batch) for batch in batches])), np.concatenate(batches).argsort())


def compare_neighbours(texts: Texts, details: np.ndarray, head: Callable[[Side, Side, Array], Array]) -> Array:
    """For the texts 2i and 2i + 1, and each row i of `details`."""
    rows = np.arange(2 * len(details)).reshape(-1, 2)
    return compare_rows(texts, rows, lambda pairs: placed_like(texts.states, details[pairs]), head)
