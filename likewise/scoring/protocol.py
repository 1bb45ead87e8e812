"""What the layers above need of a judge and of an encoder, and what a model needs of its runtime."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ..data.pairs import TextPair
from ..inputs.ragged import Side
from ..inputs.reading import EncoderRow
from ..rules.details import DetailReader
from ..storage.layouts import Layout
from .decision import Decision
from .workers import Workers

if TYPE_CHECKING:
    from ..modeling import PairModel


class Scores(NamedTuple):
    """`logits` is (pairs, columns). `truncated` says of each pair whether some text was left out."""

    logits: np.ndarray
    truncated: np.ndarray


class Judge(Protocol):
    """Scores pairs of texts. Unless it is `symmetric`, their order matters."""

    @property
    def decision(self) -> Decision: ...

    @property
    def symmetric(self) -> bool: ...

    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores:
        """Calibrated logits for clean texts. The details named in `ignoring` are given their usual values."""


class Embeddings(NamedTuple):
    """A vector for each window of some texts; each text's number of them, and whether its end was left out."""

    vectors: np.ndarray
    counts: np.ndarray
    truncated: np.ndarray


class Encoder(Protocol):
    """Turns texts into vectors of `width` numbers, and reads at most `token_limit` tokens of each."""

    @property
    def width(self) -> int: ...

    @property
    def token_limit(self) -> int: ...

    def embed(self, texts: Sequence[str]) -> Embeddings: ...


class Backend(Protocol):
    """Runs the encoder and the head. Arrays come and go as NumPy's."""

    @property
    def settings(self) -> Any:
        """The model's `Settings`, with its `hidden_size`."""

    @property
    def layout(self) -> Layout: ...

    @property
    def trainable(self) -> "PairModel | None": ...

    @property
    def detail_reader(self) -> DetailReader | None: ...

    def workers(self, tokens: int) -> Workers:
        """How it best takes work of this size."""

    def run_encoder(self, rows: list[EncoderRow]) -> np.ndarray:
        """The states of all rows, end to end."""

    def run_head(self, first: Side, second: Side, details: np.ndarray) -> np.ndarray:
        """Calibrated logits."""

    def with_rarities(self, change: Callable[[np.ndarray], np.ndarray]) -> "Backend":
        """A copy that shares the encoder, and whose table of the tokens' rarities is changed."""

    def fingerprint(self) -> str: ...

    def size(self) -> int: ...

    def save(self, folder: Path) -> None: ...


def both_orders(judge: Judge, pairs: Sequence[TextPair]) -> Sequence[TextPair]:
    """The pairs as given and then, unless that would change nothing, with their texts swapped."""
    return pairs if judge.symmetric else [*pairs, *((second, first) for first, second in pairs)]


def by_order(values: np.ndarray, count: int) -> np.ndarray:
    """(2, pairs, ...), from the values of what `both_orders` gave for `count` pairs."""
    return np.stack([values[:count], values[len(values) - count :]])


def score_both_orders(judge: Judge, pairs: Sequence[TextPair]) -> Scores:
    logits, truncated = judge.score(both_orders(judge, pairs))
    return Scores(by_order(logits, len(pairs)), truncated[: len(pairs)])
