"""Calibration and thresholds, chosen on dev."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import precision_recall_curve

from ..scoring.decision import LENGTH_GROUPS, Decision

_CANDIDATE_LOGITS = np.linspace(-6, 6, 241)
_SMOOTHING = 0.3
# A length group with less than this in dev takes the head's threshold.
_GROUP_PAIRS, _GROUP_CLASS = 150, 30


def fit_platt(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The scale and shift that make scores calibrated logits. Platt's softened targets keep a small dev set modest."""
    if len(scores) == 0:
        return 1.0, 0.0
    positives, negatives = labels.sum(), (1 - labels).sum()
    targets = np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = weights[0] * scores + weights[1]
        errors = expit(logits) - targets
        return (np.logaddexp(0, logits) - targets * logits).sum(), np.array([errors @ scores, errors.sum()])

    # A scale at or below zero would undo the model's ranking.
    scale, shift = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.05, 100), (None, None)]).x
    return float(scale), float(shift)


def best_f1_threshold(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The peak of a smoothed F1 curve: the raw curve's highest spike is mostly the luck of the dev set."""
    logits = logit(probabilities.astype(float).clip(1e-7, 1 - 1e-7))
    said = (expit((logits - candidate) / _SMOOTHING) for candidate in _CANDIDATE_LOGITS)
    f1 = [2 * (yes @ labels) / (yes.sum() + labels.sum()) for yes in said]
    return round(float(expit(_CANDIDATE_LOGITS[np.argmax(f1)])), 4)


def precision_threshold(probabilities: np.ndarray, labels: np.ndarray, wanted: float) -> float:
    """The lowest threshold that reaches the precision or, if none does, that comes closest."""
    precision, _, thresholds = precision_recall_curve(labels, probabilities)
    at = int(np.argmax(precision[:-1] >= min(wanted, precision[:-1].max())))
    return float(thresholds[at] + (thresholds[at - 1] if at else 0)) / 2


@dataclass(frozen=True)
class Goal:
    """What a threshold is for: the best F1, unless a precision is wanted or the threshold is given."""

    precision: float | None = None
    threshold: float | None = None

    def choose(self, probabilities: np.ndarray, labels: np.ndarray) -> float:
        if self.threshold is not None or len(set(labels)) < 2:
            return self.threshold or 0.5
        if self.precision is not None:
            return precision_threshold(probabilities, labels, self.precision)
        return best_f1_threshold(probabilities, labels)


def fit_thresholds(
    decision: Decision, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray, goal: Goal
) -> Decision:
    thresholds = {}
    for head, scores, truth in zip(decision.heads, probabilities.T, labels.T, strict=True):
        given = ~np.isnan(truth)
        thresholds[head] = {"all": goal.choose(scores[given], truth[given])}
        for number, name in enumerate(LENGTH_GROUPS):
            rows = given & (groups == number)
            smaller_class = min(truth[rows].sum(), (1 - truth[rows]).sum())
            if _GROUP_PAIRS <= rows.sum() < given.sum() and smaller_class >= _GROUP_CLASS:
                thresholds[head][name] = goal.choose(scores[rows], truth[rows])
    return replace(decision, thresholds=thresholds)
