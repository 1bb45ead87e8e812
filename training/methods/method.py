"""A training method: its settings, and the points at which it may step in."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel

if TYPE_CHECKING:
    from torch import Tensor

    from ...data.pairs import Pairs
    from ...modeling import PairModel


class Context(NamedTuple):
    """What a run knows besides its training pairs."""

    replay: Pairs | None
    implies: Sequence[Sequence[str]]
    seed: int


class Method(BaseModel):
    """Its fields become the recipe's settings and the command's flags, and their defaults must switch it off.

    The command reads these files to show its help, so they import torch and NumPy only where they use them.
    """

    def change_pairs(self, pairs: Pairs, context: Context) -> Pairs:
        """Runs after the split, so that nothing derived from dev enters training."""
        return pairs

    def check(self, model: PairModel) -> None:
        """Refuse a model that the method can't work on."""

    def passes(self) -> int:
        """How many times a batch goes through the model, as one batch."""
        return 1

    def extra_loss(self, model: PairModel, scores: Sequence[Tensor], labels: Tensor) -> Tensor | float:
        """A sum over the labels, from each pass's scores."""
        return 0.0

    def around_step(self, model: PairModel, step: Callable[[], Any]) -> Any:
        """`step` is a forward and a backward pass, and returns the loss."""
        return step()
