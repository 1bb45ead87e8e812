"""Pairs of texts as a model reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data.pairs import TextPair
from ..inputs.reading import Reader
from ..inputs.tokens import TokenPair
from ..rules.certainty import known_answer_for_texts
from ..rules.details import DetailReader, read_details

Rows = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Prepared:
    """Each array and list has an entry for each pair.

    Attributes:
        texts, whole: the two texts, and all of their tokens.
        tokens: those that the encoder reads.
        known, truncated: any certain answer, and whether the pair is too long to be read whole.
        fixed: details, by position, that take this value whatever the texts say.
    """

    texts: Sequence[TextPair]
    whole: Sequence[TokenPair]
    tokens: Sequence[TokenPair]
    known: np.ndarray
    truncated: np.ndarray
    detail_reader: DetailReader | None
    fixed: Mapping[int, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, reader: Reader, details: DetailReader | None, texts: Sequence[TextPair], whole: Sequence[TokenPair]
    ) -> "Prepared":
        tokens = [details.unshared(pair) for pair in whole] if details else whole
        known = [known_answer_for_texts(reader, details, *each) for each in zip(texts, tokens, strict=True)]
        lengths = ((len(first), len(second)) for first, second in whole)
        truncated = [reader.kept(*pair) != pair for pair in lengths]
        return cls(texts, whole, tokens, np.array(known, dtype=int), np.array(truncated, dtype=bool), details)

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def detail_count(self) -> int:
        return len(self.detail_reader.names) if self.detail_reader else 0

    def select(self, rows: np.ndarray) -> "Prepared":
        texts = [self.texts[at] for at in rows]
        whole, tokens = ([each[at] for at in rows] for each in (self.whole, self.tokens))
        return Prepared(texts, whole, tokens, self.known[rows], self.truncated[rows], self.detail_reader, self.fixed)

    def details(self, rows: Rows) -> np.ndarray:
        """Read only when asked for, so that it can be done while the encoder runs."""
        _, values = read_details(self.detail_reader, [self.whole[at] for at in rows], [self.texts[at] for at in rows])
        for position, value in self.fixed.items():
            values[:, position] = value
        return values
