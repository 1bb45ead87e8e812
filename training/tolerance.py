"""Learns from a head's own labels how much each conflict matters to it, starting from the prior."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..kinds.kind import Kind
from ..modeling.conflicts import discounted, prior_tolerance
from .linear import minimise

# The prior's deviation, in logits: for each conflict, and for all together, so that a head which ignores numbers and
# names is expected to ignore dates too.
_DEVIATION, _SHARED_DEVIATION = 1.5, 1.0
# Labels overrule a strong prior only where they tolerate the conflict more often than this. People who label quickly
# miss many a changed number, and their misses must not teach the model to.
_OVERRULED, _STRONG, _MOST_TOLERATED, _PRIOR_PAIRS = 0.65, 0.1, 0.06, 4


def _overruled(names: list[str], values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether the pairs that have each conflict are mostly labelled yes. One that few have goes with the others."""
    has = values > 0.5
    yes, count = labels @ has, has.sum(0)
    with_any = has[:, ::2].any(1) & ~has[:, names.index("one-sided, close")]
    usually = labels[with_any].sum() / (with_any.sum() + _PRIOR_PAIRS)
    return (yes + _PRIOR_PAIRS * usually) / (count + _PRIOR_PAIRS) > _OVERRULED


def fit_with_conflicts(
    kind: Kind,
    inputs: np.ndarray,
    names: list[str],
    values: np.ndarray,
    targets: np.ndarray,
    c: float,
    start: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The probe's weights, as `fit_linear` gives them, and the tolerance of each conflict in `values`.

    The penalty pulls the weights towards `start`, whose last entry is the bias.
    """
    numbers, conflicts, wanted = map(torch.as_tensor, (inputs, values, targets))
    prior, size = prior_tolerance(names).double(), inputs.shape[1] + 1

    def loss(weights: Tensor, tolerance: Tensor) -> Tensor:
        scores = discounted(numbers @ weights[:-1] + weights[-1], conflicts @ logsigmoid(tolerance))
        return kind.loss(scores[:, None], wanted).sum() + (weights - torch.as_tensor(start))[:-1].square().sum() / (
            2 * c
        )

    def joint_loss(flat: Tensor) -> Tensor:
        weights, shifts, shared = flat[:size], flat[size:-1], flat[-1]
        surprise = shifts.square().sum() / (2 * _DEVIATION**2) + shared.square() / (2 * _SHARED_DEVIATION**2)
        return loss(weights, prior + shifts + shared) + surprise

    flat = torch.from_numpy(minimise(joint_loss, np.r_[start, np.zeros(len(prior) + 1)]))
    tolerance = prior + flat[size:-1] + flat[-1]
    if kind.tunes_threshold:
        upheld = (prior.sigmoid() < _STRONG) & ~torch.from_numpy(_overruled(names, values, targets[:, 0]))
        tolerance = torch.where(upheld, tolerance.sigmoid().clamp(max=_MOST_TOLERATED).logit(), tolerance)
    return minimise(lambda weights: loss(weights, tolerance), flat[:size].numpy())[:, None], tolerance.numpy()
