"""Encoded texts of unequal length, kept flat, and the batches that are cut from them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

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


class Side(NamedTuple):
    """One side of a batch of pairs. Padding has the id -1, and a window that is padding is all zeros."""

    ids: Tensor
    states: Tensor
    windows: Tensor


class Texts(NamedTuple):
    """The ids and states of each text's own tokens, and a pooled vector for each of its windows."""

    ids: Tensor
    states: Tensor
    token_offsets: np.ndarray
    windows: Tensor
    window_offsets: np.ndarray

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return self.token_offsets[rows + 1] - self.token_offsets[rows]

    def tokens(self, rows: np.ndarray) -> list[list[int]]:
        ids, starts, ends = self.ids.cpu().numpy(), self.token_offsets[rows], self.token_offsets[rows + 1]
        return [ids[start:end].tolist() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def take(self, rows: np.ndarray) -> Side:
        ids, filled = _grid(self.ids, self.token_offsets, rows)
        states, _ = _grid(self.states, self.token_offsets, rows)
        windows, present = _grid(self.windows, self.window_offsets, rows)
        return Side(ids.long().masked_fill(~filled, PADDING), states.float(), windows.float() * present[..., None])


def _grid(flat: Tensor, offsets: np.ndarray, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    starts, ends = offsets[rows, None], offsets[rows + 1, None]
    places = starts + np.arange(max(1, (ends - starts).max()))
    filled = torch.as_tensor(places < ends, device=flat.device)
    if len(flat) == 0:
        return flat.new_zeros(*places.shape, *flat.shape[1:]), filled
    index = torch.as_tensor(np.minimum(places, ends - 1).clip(0).ravel(), device=flat.device)
    return flat.index_select(0, index).unflatten(0, places.shape), filled


def compare(
    head: Callable[[Side, Side], Tensor], left: Texts, left_rows: np.ndarray, right: Texts, right_rows: np.ndarray
) -> Tensor:
    """Apply `head` to the pairs (left[i], right[j]) in batches of like length; the result is in the given order."""
    batches = list(batches_under(_HEAD_TOKEN_BUDGET, left.lengths(left_rows), right.lengths(right_rows)))
    results = torch.cat([head(left.take(left_rows[batch]), right.take(right_rows[batch])) for batch in batches])
    return results[torch.as_tensor(np.concatenate(batches).argsort(), device=results.device)]
