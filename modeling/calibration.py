"""The last layer: from a head's scores to logits whose sigmoids are calibrated."""

import torch
from torch import Tensor, nn

from .configuration import PairConfig


class Calibration(nn.Module):
    """A scale and a shift for each score, and then no head's logit above that of a head which it implies."""

    scale: Tensor
    shift: Tensor

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.heads = config.outputs
        self.register_buffer("scale", torch.ones(self.heads[-1].columns.stop))
        self.register_buffer("shift", torch.zeros(self.heads[-1].columns.stop))
        self.implies = [[config.heads.index(name) for name in rule] for rule in config.implies]

    def reset(self) -> None:
        nn.init.ones_(self.scale)
        nn.init.zeros_(self.shift)

    def forward(self, scores: Tensor) -> Tensor:
        scaled = scores * self.scale + self.shift
        logits = [head.kind.logits(scaled[:, head.columns]) for head in self.heads]
        # One round for each rule carries a bound down the longest chain.
        for narrow, broad in self.implies * len(self.implies):
            logits[narrow] = torch.minimum(logits[narrow], logits[broad])
        return torch.cat(logits, dim=1)
