"""How texts of any length become rows for the encoder, and its states become `Texts` again."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .configuration import PairConfig
from .ragged import Texts, flatten, offsets_of, spans
from .tokens import TokenPair, Tokens, split_evenly


class Row(NamedTuple):
    """What the encoder sees at once; `second` is where the second text begins, if there is one."""

    ids: Tokens
    second: int


class Window(NamedTuple):
    """Where a piece of a text lies in its row, and the stretch of that row which is pooled into its vector."""

    row: int
    start: int
    length: int
    pool_start: int
    pool_length: int


# Returns the states of all rows, end to end in the given order.
RunEncoder = Callable[[list[Row]], Tensor]


def gather_texts(run: RunEncoder, rows: list[Row], texts: Sequence[Tokens], windows: list[list[Window]]) -> Texts:
    states = run(rows)
    row, start, length, pool_start, pool_length = np.array([window for text in windows for window in text]).T
    row_start = offsets_of([len(each.ids) for each in rows])[row]
    own, pooled, bags, ids = (
        torch.as_tensor(array, device=states.device)
        for array in (
            spans(row_start + start, length),
            spans(row_start + pool_start, pool_length),
            offsets_of(pool_length)[:-1],
            flatten(texts),
        )
    )
    return Texts(
        ids,
        states.index_select(0, own),
        offsets_of([len(text) for text in texts]),
        embedding_bag(pooled, states.float(), bags, mode="mean"),
        offsets_of([len(text) for text in windows]),
    )


class Reader:
    """Reads each text alone, as the bi-encoder does."""

    def __init__(self, config: PairConfig) -> None:
        self.config = config
        self.room = config.window_length - len(config.prefix_ids) - len(config.suffix_ids)
        self.limit = self.room if config.long_texts == "truncate" else config.max_tokens

    def kept(self, first: int, second: int) -> tuple[int, int]:
        """How many tokens are read of two texts of these lengths."""
        return min(first, self.limit), min(second, self.limit)

    def rows_of(self, text: Tokens) -> list[Row]:
        wrapped = ([*self.config.prefix_ids, *part, *self.config.suffix_ids] for part in split_evenly(text, self.room))
        return [Row(ids, len(ids)) for ids in wrapped]

    def read_texts(self, run: RunEncoder, texts: Sequence[Tokens]) -> Texts:
        texts = [text[: self.limit] for text in texts]
        before, specials = len(self.config.prefix_ids), self.config.window_length - self.room
        rows: list[Row] = []
        windows = []
        for text in texts:
            own = self.rows_of(text)
            numbered = enumerate(own, len(rows))
            windows.append([Window(at, before, len(row.ids) - specials, 0, len(row.ids)) for at, row in numbered])
            rows += own
        return gather_texts(run, rows, texts, windows)

    def read_pairs(self, run: RunEncoder, pairs: Sequence[TokenPair]) -> Texts:
        """Pair i's sides are the texts 2i and 2i + 1."""
        return self.read_texts(run, [side for pair in pairs for side in pair])
