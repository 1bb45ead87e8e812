"""Losses for yes/no heads. Each is a sum over the labels that are not blank; the caller divides."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

BLANK = -100


def binary_loss(logits: Tensor, labels: Tensor, focal_gamma: float = 0.0) -> Tensor:
    """Cross-entropy, for hard or soft labels; with a gamma above 0, focal loss (Lin and others, 2017)."""
    targets = labels.clamp(min=0)
    losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    if focal_gamma:
        losses = losses * (targets - logits.sigmoid()).abs().clamp(min=1e-12) ** focal_gamma
    return (losses * (labels != BLANK)).sum()


def symmetric_kl(first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
    """R-Drop's term: the mean of KL(p, q) and KL(q, p) for two passes' logits, in its closed form for yes/no."""
    return ((first.sigmoid() - second.sigmoid()) * (first - second) * (labels != BLANK)).sum() / 2
