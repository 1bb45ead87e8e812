"""A judge that can be saved: a model, an export or an ensemble."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data.pairs import TextPair
from ..inputs.ragged import Texts
from ..storage.layouts import Layout
from .decision import Decision
from .protocol import Scores

if TYPE_CHECKING:
    from ..modeling import PairModel
    from .model import ModelScorer


class Scorer(ABC):
    """A `Judge` that is made of single models.

    Attributes:
        kind: what it is called on its card.
        trainable: its torch model, if it is one such model.
        is_starter: whether its probabilities come from the built-in prior, and from no labels.
        reuses_states: whether `score_from_states` is any quicker than `score`.
    """

    kind: str
    layout: Layout
    decision: Decision
    symmetric: bool
    trainable: "PairModel | None" = None
    reuses_states = False

    @property
    @abstractmethod
    def models(self) -> "Sequence[ModelScorer]": ...

    @property
    def is_starter(self) -> bool:
        return False

    @property
    def encoder(self) -> "ModelScorer":
        """The model whose vectors find candidates in a collection."""
        return min(self.models, key=lambda model: model.settings.is_cross)

    @abstractmethod
    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores: ...

    def score_from_states(self, states: Texts, rows: np.ndarray, pairs: Sequence[TextPair]) -> Scores:
        """As `score`, for pairs whose texts stand at these `rows` of the encoder's `states`."""
        return self.score(pairs)

    @abstractmethod
    def converted(self, convert: "Callable[[ModelScorer], ModelScorer]") -> "Scorer":
        """The same, with each model replaced."""

    @abstractmethod
    def fingerprint(self, as_saved: bool = False) -> str:
        """A hash of the weights. `as_saved` trusts the one that loading has just checked."""

    def size(self) -> int:
        """The weights' bytes."""
        return sum(model.backend.size() for model in self.models)

    @abstractmethod
    def save(self, folder: Path) -> None: ...
