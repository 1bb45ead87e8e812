"""Conflicts cap the probability of a match, however alike two texts otherwise are."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from ..portable.details import CONFLICTS, PRIORS
from .configuration import PairConfig

_REPLACED_WORD = [CONFLICTS.index("word, close"), CONFLICTS.index("word, apart")]
# A replaced word is no conflict where the encoder finds its partner this alike, and a whole one where this unlike.
_ALIKE, _UNLIKE = 0.55, 0.35


def prior_tolerance() -> Tensor:
    return torch.tensor(list(PRIORS.values()), dtype=torch.float32, device="cpu").flatten().logit()


def weighed(values: Tensor, likeness: Tensor) -> Tensor:
    """The conflicts' values, given how alike the encoder finds the tokens that differ, (pairs, 1)."""
    doubt = ((_ALIKE - likeness.detach()) / (_ALIKE - _UNLIKE)).clamp(0, 1)
    is_word = torch.tensor([at in _REPLACED_WORD for at in range(len(CONFLICTS))], device=values.device)
    return torch.where(is_word, values * doubt, values)


def discounted(scores: Tensor, log_share: Tensor) -> Tensor:
    """The logit of sigmoid(scores) * exp(log_share), in a form that is exact where nothing is taken off."""
    scores = scores.clamp(max=30)
    return scores + log_share - (1 + scores.exp() * (1 - log_share.exp())).log()


class Conflicts(nn.Module):
    """`tolerance` is, for each column and conflict, the logit of the chance that the conflict doesn't matter.

    A head of classes has no such cap: its probe weighs the conflicts like any other evidence.
    """

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.capped = [not head.kind.class_names for head in config.outputs for _ in range(head.kind.width)]
        self.tolerance = nn.Parameter(torch.zeros(len(self.capped), len(CONFLICTS)))

    def forward(self, scores: Tensor, values: Tensor) -> Tensor:
        log_share = values @ logsigmoid(self.tolerance.float()).T
        return discounted(scores, log_share * torch.tensor(self.capped, device=scores.device))
