"""Co-attention: each token is compared with what it aligns to on the other side."""

import torch
from torch import Tensor, nn

from ..inputs.ragged import PADDING, Side
from .evidence import weighted_mean
from .fast_layers import Float32Linear

# The evidence is a handful of inputs beside a thousand others, and learns too slowly at their scale.
_EVIDENCE_SCALE = 3.0


class CoAttention(nn.Module):
    def __init__(self, hidden_size: int, evidence_size: int, size: int) -> None:
        super().__init__()
        self.compare = Float32Linear(3 * hidden_size + evidence_size, size)

    def forward(self, side: Side, other: Side, alignment: Tensor, evidence: Tensor) -> Tensor:
        """The side's comparisons, pooled by mean and by maximum: (pairs, 2 * size)."""
        states, aligned = side.states, alignment @ other.states
        inputs = torch.cat([states, states - aligned, states * aligned, _EVIDENCE_SCALE * evidence], dim=-1)
        compared = self.compare(inputs).relu()
        filled = (side.ids != PADDING).to(compared.dtype)
        return torch.cat([weighted_mean(compared, filled), (compared * filled[..., None]).amax(1)], dim=-1)
