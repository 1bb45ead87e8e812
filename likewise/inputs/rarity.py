"""How common each token is in some texts. One that only a few hold counts as unseen, and so leaves no trace."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .ragged import flatten
from .tokens import Tokens

LEAST_TEXTS = 10
_MOST_COUNTED = 100_000

Tokenize = Callable[[Sequence[str]], list[Tokens]]


def text_counts(tokenize: Tokenize, texts: Iterable[str], size: int) -> tuple[np.ndarray, int]:
    """In how many different texts each token stands, with 0 for fewer than `LEAST_TEXTS`; and the number of texts."""
    distinct = sorted(set(texts))
    tokens = tokenize(distinct[:: 1 + len(distinct) // _MOST_COUNTED])
    counts = np.bincount(flatten([list(set(ids)) for ids in tokens]), minlength=size)
    return counts * (counts >= LEAST_TEXTS), len(tokens)


def rarities(tokenize: Tokenize, texts: Iterable[str], size: int) -> np.ndarray:
    """Each token's inverse document frequency, from 0 to 1."""
    counts, total = text_counts(tokenize, texts, size)
    return 1 - np.log1p(counts) / np.log1p(total + 1)
