"""The heads' losses together. Each is a sum over the labels that are not blank; the caller divides."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from ..kinds.kind import Head, targets_of
from .tensors import beside


def labelled(heads: Sequence[Head], labels: Tensor) -> Iterator[tuple[Head, Tensor, Tensor]]:
    """Each head with its targets, and a mask of the pairs that have any."""
    targets = beside(labels, targets_of(heads, labels.float().cpu().numpy())).float()
    for head in heads:
        yield head, targets[:, head.columns].nan_to_num(0), ~targets[:, head.columns.start].isnan()


def summed_loss(
    heads: Sequence[Head], scores: Tensor, labels: Tensor, focal_gamma: float = 0.0, smoothing: float = 0.0
) -> Tensor:
    """Cross-entropy, for hard or soft labels; with a gamma above 0, focal loss (Lin and others, 2017)."""
    total = scores.new_zeros(())
    for head, targets, given in labelled(heads, labels):
        targets = targets * (1 - smoothing) + smoothing / max(2, head.kind.width)
        losses = head.kind.loss(scores[:, head.columns], targets)
        if focal_gamma:
            misses = (targets - head.kind.activate(scores[:, head.columns])).abs().amax(-1)
            losses = losses * misses.clamp(min=1e-12) ** focal_gamma
        total = total + (losses * given).sum()
    return total
