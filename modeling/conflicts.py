"""Conflicts cap the probability of a match, however alike two texts otherwise are."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from ..arrays import discounted
from ..rules.details import PRIORS, conflicts_among
from .configuration import PairConfig

# A replaced word is no conflict where the encoder finds its partner this alike, and a whole one where this unlike.
_ALIKE, _UNLIKE = 0.55, 0.35
# The tolerance of a conflict that takes nothing off.
NO_CAP = 100.0


def prior_tolerance(names: Sequence[str]) -> Tensor:
    chances = [PRIORS[kind][closeness == "apart"] for kind, closeness in (name.split(", ") for name in names)]
    return torch.tensor(chances, dtype=torch.float32, device="cpu").logit()


class Conflicts(nn.Module):
    """`tolerance` is, for each column and conflict, the logit of the chance that the conflict doesn't matter.

    A head of classes has no such cap: its probe weighs the conflicts like any other evidence.
    """

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.capped = [not head.kind.class_names for head in config.outputs for _ in range(head.kind.width)]
        self.names = conflicts_among(config.details)
        self.tolerance = nn.Parameter(torch.zeros(len(self.capped), len(self.names)))

    def weighed(self, values: Tensor, likeness: Tensor) -> Tensor:
        """The conflicts' values, given how alike the encoder finds the tokens that differ, (pairs, 1)."""
        doubt = ((_ALIKE - likeness.detach()) / (_ALIKE - _UNLIKE)).clamp(0, 1)
        is_word = torch.tensor([name.startswith("word,") for name in self.names], device=values.device)
        return torch.where(is_word, values * doubt, values)

    def forward(self, scores: Tensor, values: Tensor) -> Tensor:
        log_share = values @ logsigmoid(self.tolerance.float()).T
        return discounted(scores, log_share * torch.tensor(self.capped, device=scores.device), torch)
