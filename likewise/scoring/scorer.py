"""A judge that can be saved: a model, a pretrained classifier, a cascade or an ensemble."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import sigmoid
from ..data.pairs import TextPair
from ..errors import LikewiseError
from ..inputs.ragged import Texts
from ..storage.layouts import Layout
from .decision import Decision
from .prediction import Prediction, decide
from .protocol import Scores, score_both_orders

if TYPE_CHECKING:
    from ..modeling import PairModel
    from .model import ModelScorer

# Calibrates on the labels that are not blank, and gives the pairs' probabilities in both orders.
Calibrate = Callable[[np.ndarray], np.ndarray]
Convert = Callable[[Any], Any]


class Scorer(ABC):
    """A `Judge` that is made of single models.

    Attributes:
        kind: what it is called on its card.
        token_limit: the most tokens that it reads of a text.
        trainable: its torch model, if it is one such model.
        is_starter: whether its probabilities come from the built-in prior, and from no labels.
        reuses_states: whether `score_from_states` is any quicker than `score`.
    """

    kind: str
    layout: Layout
    decision: Decision
    symmetric: bool
    token_limit: int
    trainable: "PairModel | None" = None
    reuses_states = False

    @property
    @abstractmethod
    def models(self) -> "Sequence[ModelScorer]":
        """Those that have likewise's own architectures."""

    @property
    def is_starter(self) -> bool:
        return False

    @property
    def encoder(self) -> "ModelScorer":
        """The model whose vectors find candidates in a collection."""
        if not self.models:
            raise LikewiseError(
                "A pretrained cross-encoder scores pairs, and has no vectors to find them by. Leave the model out, and "
                "name this one as --reader, or as --judge of a search."
            )
        return min(self.models, key=lambda model: model.settings.is_cross)

    @abstractmethod
    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores: ...

    def without_reader(self) -> "Scorer":
        """The first stage, if it is a cascade."""
        return self

    def predict(self, pairs: Sequence[TextPair], decision: Decision, ignoring: Collection[str] = ()) -> Prediction:
        return decide(decision, self.score(pairs, ignoring), pairs)

    def reading(self, pairs: Sequence[TextPair]) -> dict[str, np.ndarray]:
        """The logits that a cascade weighs, by name, for the texts in the order given."""
        return {"match": self.score(pairs).logits[:, 0]}

    def calibrator(self, pairs: Sequence[TextPair]) -> tuple[Calibrate, np.ndarray]:
        """A way to fit its last step to these pairs' labels, and which pairs are truncated. By default it has none."""
        fixed = score_both_orders(self, pairs)
        return lambda _: sigmoid(fixed.logits), fixed.truncated

    def score_from_states(self, states: Texts, rows: np.ndarray, pairs: Sequence[TextPair]) -> Scores:
        """As `score`, for pairs whose texts stand at these `rows` of the encoder's `states`."""
        return self.score(pairs)

    @abstractmethod
    def converted(self, convert: "Convert") -> "Scorer":
        """The same, with each model or classifier replaced."""

    @abstractmethod
    def fingerprint(self, as_saved: bool = False) -> str:
        """A hash of the weights. `as_saved` trusts the one that loading has just checked."""

    def size(self) -> int:
        """The weights' bytes."""
        return sum(model.backend.size() for model in self.models)

    @abstractmethod
    def save(self, folder: Path) -> None: ...
