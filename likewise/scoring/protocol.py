"""What the layers above need of a model, an export or an ensemble, and what a model needs of its runtime."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ..data.pairs import TextPair
from ..portable.details import DetailReader
from ..portable.ragged import Side
from ..portable.reading import Row
from ..storage.layouts import Layout
from .decision import Decision
from .lanes import Lanes

if TYPE_CHECKING:
    from ..modeling import PairModel
    from .model import ModelScorer


class Scores(NamedTuple):
    """`logits` is (pairs, columns). `truncated` says of each pair whether some text was left out."""

    logits: np.ndarray
    truncated: np.ndarray


class Scorer(Protocol):
    decision: Decision

    @property
    def kind(self) -> str: ...

    @property
    def layout(self) -> Layout: ...

    @property
    def symmetric(self) -> bool: ...

    @property
    def models(self) -> "list[ModelScorer]":
        """The single models that it is made of."""

    @property
    def embedder(self) -> "ModelScorer":
        """The one whose vectors find candidates in a collection."""

    @property
    def single(self) -> "ModelScorer | None":
        """Itself, unless it is an ensemble."""

    @property
    def trainable(self) -> "PairModel | None":
        """Its torch model, if it is one such model."""

    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores:
        """Calibrated logits for clean texts. The details named in `ignoring` are given their usual values."""

    def converted(self, convert: "Callable[[ModelScorer], ModelScorer]") -> "Scorer":
        """The same, with each model replaced."""

    def fingerprint(self, as_saved: bool = False) -> str:
        """A hash of the weights. `as_saved` trusts the one that loading has just checked."""

    def size(self) -> int:
        """The weights' bytes."""

    def save(self, folder: Path) -> None: ...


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

    def lanes(self, tokens: int) -> Lanes:
        """How it best takes work of this size."""

    def run_encoder(self, rows: list[Row]) -> np.ndarray:
        """The states of all rows, end to end."""

    def run_head(self, first: Side, second: Side, details: np.ndarray) -> np.ndarray:
        """Calibrated logits."""

    def fingerprint(self) -> str: ...

    def size(self) -> int: ...

    def save(self, folder: Path) -> None: ...


def is_starter(scorer: Scorer) -> bool:
    return scorer.single is not None and scorer.single.settings.starter


def score_both_orders(scorer: Scorer, pairs: Sequence[TextPair]) -> Scores:
    """Logits of (2, pairs, columns): as given, and with the texts swapped."""
    if scorer.symmetric:
        logits, truncated = scorer.score(pairs)
        return Scores(np.stack([logits, logits]), truncated)
    logits, truncated = scorer.score(both_orders(pairs))
    return Scores(logits.reshape(2, len(pairs), -1), truncated[: len(pairs)])


def both_orders(pairs: Sequence[TextPair]) -> list[TextPair]:
    return [*pairs, *((second, first) for first, second in pairs)]
