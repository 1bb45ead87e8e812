"""Learns from a head's own labels how much each conflict matters to it, starting from the prior."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..arrays import discounted
from ..data.pairs import Pairs
from ..kinds.kind import Kind
from ..modeling import PairModel
from ..modeling.conflicts import NO_CAP, prior_tolerance
from ..modeling.tensors import batch_on
from ..rules.details import EXACT_CONFLICTS
from ..scoring.model import ModelScorer
from .linear import minimise

# The prior's deviation, in logits: for each conflict, and for all together, so that a head which ignores numbers and
# names is expected to ignore dates too.
_DEVIATION, _SHARED_DEVIATION = 1.5, 1.0
# People who label quickly miss many a changed number, and their misses must not teach the model to. And few labelled
# pairs reverse a meaning, so there the rules' false alarms would decide. So a yes/no head tolerates these conflicts at
# most this often, unless its labels tolerate them more often than they don't, by far.
_UPHELD = (*EXACT_CONFLICTS, "denial, close", "opposite, close", "order, close")
_MOST_TOLERATED = 0.06
_OVERRULED = 0.65
_PRIOR_PAIRS = 4
# In log-likelihood: how much better dev must be without a conflict, so that a stray label or two lift none.
_LEAST_GAIN = 2.0


def _upheld(kind: Kind, names: list[str], values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Those of `_UPHELD` whose pairs are not mostly labelled yes. One that few pairs have goes with the others."""
    has = values > 0.5
    yes, count = labels @ has, has.sum(0)
    with_any = has[:, ::2].any(1) & ~has[:, names.index("one-sided, close")]
    usually = labels[with_any].sum() / (with_any.sum() + _PRIOR_PAIRS)
    is_overruled = (yes + _PRIOR_PAIRS * usually) / (count + _PRIOR_PAIRS) > _OVERRULED
    return np.isin(names, _UPHELD) & ~is_overruled & kind.tunes_threshold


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
        scores = discounted(numbers @ weights[:-1] + weights[-1], conflicts @ logsigmoid(tolerance), torch)
        return kind.loss(scores[:, None], wanted).sum() + (weights - torch.as_tensor(start))[:-1].square().sum() / (
            2 * c
        )

    def joint_loss(flat: Tensor) -> Tensor:
        weights, shifts, shared = flat[:size], flat[size:-1], flat[-1]
        surprise = shifts.square().sum() / (2 * _DEVIATION**2) + shared.square() / (2 * _SHARED_DEVIATION**2)
        return loss(weights, prior + shifts + shared) + surprise

    flat = torch.from_numpy(minimise(joint_loss, np.r_[start, np.zeros(len(prior) + 1)]))
    tolerance = prior + flat[size:-1] + flat[-1]
    upheld = torch.from_numpy(_upheld(kind, names, values, targets[:, 0]))
    tolerance = torch.where(upheld, tolerance.sigmoid().clamp(max=_MOST_TOLERATED).logit(), tolerance)
    return minimise(lambda weights: loss(weights, tolerance), flat[:size].numpy())[:, None], tolerance.numpy()


@torch.no_grad()
def lift_unhelpful_conflicts(scorer: ModelScorer, model: PairModel, dev: Pairs) -> None:
    """A conflict that only costs a head on dev no longer caps it, unless it is exact or dev's labels uphold it."""
    if (conflicts := model.classifier.conflicts) is None:
        return
    count, fitted = len(conflicts.names), conflicts.tolerance.clone()

    @torch.no_grad()
    def scores_and_values(*batch: Any) -> np.ndarray:
        given = batch_on(model.device, *batch)
        values = model.classifier.features(*given).numbers[:, -count:]
        return torch.cat([model.classifier(*given), values], dim=1).cpu().numpy()

    conflicts.tolerance.fill_(NO_CAP)
    found = torch.from_numpy(scorer.run(scores_and_values, scorer.prepare(dev.texts)))
    conflicts.tolerance.copy_(fitted)
    for (_, kind, columns), labels in zip(model.config.outputs, dev.labels.T, strict=True):
        if kind.class_names or not (given := ~np.isnan(labels)).any():
            continue
        scores, values = found[given][:, columns], found[given][:, -count:]
        targets, log_shares = (
            torch.from_numpy(kind.targets(labels[given, None])).float(),
            logsigmoid(fitted[columns]).cpu(),
        )
        # The first row has every conflict, and each other row lacks one.
        kept = torch.cat([torch.ones(1, count), 1 - torch.eye(count)])
        capped = (discounted(scores, (values * row) @ log_shares.T, torch) for row in kept)
        losses = np.array([kind.loss(each, targets).sum() for each in capped])
        upheld = _upheld(kind, conflicts.names, values.numpy(), targets[:, 0].numpy())
        lifted = (losses[0] - losses[1:] > _LEAST_GAIN) & ~upheld & ~np.isin(conflicts.names, EXACT_CONFLICTS)
        conflicts.tolerance[columns, torch.from_numpy(lifted)] = NO_CAP
