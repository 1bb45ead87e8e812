"""How texts of any length become rows for the encoder, and its states become `Texts` again."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, join, take_rows
from .pooling import pool
from .ragged import Texts, flatten, offsets_of, spans
from .settings import Settings
from .tokens import TokenPair, Tokens, split_evenly


class EncoderRow(NamedTuple):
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
RunEncoder = Callable[[list[EncoderRow]], Array]


class Reader:
    """Reads each text alone, as the bi-encoder does."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.opening = [*settings.prefix_ids, *settings.prompt_ids]
        self.room = settings.window_length - len(self.opening) - len(settings.suffix_ids)
        self.limit = self.room if settings.long_texts == "truncate" else settings.max_tokens

    def kept(self, first: int, second: int) -> tuple[int, int]:
        """How many tokens are read of two texts of these lengths."""
        return min(first, self.limit), min(second, self.limit)

    def cut(self, pair: TokenPair) -> TokenPair:
        first, second = self.kept(len(pair[0]), len(pair[1]))
        return pair[0][:first], pair[1][:second]

    def rows_of(self, text: Tokens) -> list[EncoderRow]:
        wrapped = ([*self.opening, *part, *self.settings.suffix_ids] for part in split_evenly(text, self.room))
        return [EncoderRow(ids, len(ids)) for ids in wrapped]

    def read_texts(self, run: RunEncoder, texts: Sequence[Tokens]) -> Texts:
        texts = [text[: self.limit] for text in texts]
        return self.read_windows(run, texts, [self.rows_of(text) for text in texts])

    def read_windows(self, run: RunEncoder, texts: Sequence[Tokens], rows_by_text: list[list[EncoderRow]]) -> Texts:
        before, framing = len(self.opening), self.settings.window_length - self.room
        rows: list[EncoderRow] = []
        windows = []
        for added in rows_by_text:
            numbered = enumerate(added, len(rows))
            windows.append([Window(at, before, len(row.ids) - framing, 0, len(row.ids)) for at, row in numbered])
            rows += added
        return self.gather(run, rows, texts, windows)

    def read_pairs(self, run: RunEncoder, pairs: Sequence[TokenPair]) -> Texts:
        """Pair i's sides are the texts 2i and 2i + 1."""
        return self.read_joined(run, pairs)

    def read_joined(self, run: RunEncoder, pairs: Sequence[TokenPair]) -> Texts:
        """As `read_pairs`, for pairs that are already in their order, and cut."""
        return self.read_texts(run, [side for pair in pairs for side in pair])

    def gather(
        self, run: RunEncoder, rows: list[EncoderRow], texts: Sequence[Tokens], windows: list[list[Window]]
    ) -> Texts:
        """Encode the rows, and pick each text's states and pooled vectors out of them."""
        states = run(rows)
        row, start, length, pool_start, pool_length = np.array([window for text in windows for window in text]).T
        row_start = offsets_of([len(each.ids) for each in rows])[row]
        skips_prompt = self.settings.prompt_ids and not self.settings.pool_prompt and self.settings.head != "cls"
        skipped = start - pool_start if skips_prompt else np.zeros_like(start)
        vectors = [pool(mode, states, row_start + pool_start, pool_length, skipped) for mode in self.settings.pooling]
        return Texts(
            flatten(texts).astype(np.int32),
            take_rows(states, spans(row_start + start, length)),
            offsets_of([len(text) for text in texts]),
            join(*vectors, axis=1),
            offsets_of([len(text) for text in windows]),
        )
