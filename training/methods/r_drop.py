"""R-Drop (Liang and others, 2021): two dropout passes are drawn together by their symmetric KL divergence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from ...errors import LikewiseError
from .method import Method

if TYPE_CHECKING:
    from torch import Tensor

    from ...modeling import PairModel


class RDrop(Method):
    r_drop: float = Field(default=0.0, ge=0, description="The weight of the divergence between two dropout passes.")

    def check(self, model: PairModel) -> None:
        if self.r_drop and not any(getattr(layer, "p", 0) for layer in model.backbone.modules()):
            raise LikewiseError(
                "R-Drop compares two dropout passes, and this encoder has no dropout. Set dropout: 0.1."
            )

    def passes(self) -> int:
        return 2 if self.r_drop else 1

    def extra_loss(self, model: PairModel, scores: Sequence[Tensor], labels: Tensor) -> Tensor | float:
        from ...modeling.losses import labelled

        total: Tensor | float = 0.0
        for head, _, given in labelled(model.config.outputs, labels) if self.r_drop else ():
            first, second = (each[:, head.columns] for each in scores[:2])
            # The mean of KL(p, q) and KL(q, p), in its closed form.
            divergence = ((head.kind.activate(first) - head.kind.activate(second)) * (first - second)).sum(-1) / 2
            total = total + self.r_drop * (divergence * given).sum()
        return total
