"""Thresholds, chosen on dev."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import logit, sigmoid
from ..scoring.decision import LENGTH_GROUPS, Decision
from .precision import CONFIDENCE, Guarantee, guarantee_precision

_CANDIDATE_LOGITS = np.linspace(-6, 6, 241)
_SMOOTHING = 0.3
# A length group with less than this in dev takes the head's threshold.
_GROUP_PAIRS, _GROUP_CLASS = 150, 30


def best_f1_threshold(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The peak of a smoothed F1 curve: the raw curve's highest spike is mostly the luck of the dev set."""
    if len(set(labels)) < 2:
        return 0.5
    logits = logit(probabilities.astype(float).clip(1e-7, 1 - 1e-7))
    said = (sigmoid((logits - candidate) / _SMOOTHING) for candidate in _CANDIDATE_LOGITS)
    f1 = [2 * (yes @ labels) / (yes.sum() + labels.sum()) for yes in said]
    return round(float(sigmoid(_CANDIDATE_LOGITS)[np.argmax(f1)]), 4)


def _for_best_f1(scores: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    thresholds = {"all": best_f1_threshold(scores, truth)}
    for number, name in enumerate(LENGTH_GROUPS):
        rows = groups == number
        smaller_class = min(truth[rows].sum(), (1 - truth[rows]).sum())
        if _GROUP_PAIRS <= rows.sum() < len(rows) and smaller_class >= _GROUP_CLASS:
            thresholds[name] = best_f1_threshold(scores[rows], truth[rows])
    return thresholds


def _guarantees(decision: Decision, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, Guarantee]:
    """Broad heads come first: a narrow one says yes only where they do, and that is what must be precise."""
    scores, found = decision.match_probabilities(probabilities), dict[str, Guarantee]()
    for _ in range(len(decision.implies) + 1):
        for narrow, broad in (rule for rule in decision.implies if rule[1] in found):
            scores[scores[:, decision.position(broad)] < found[broad].threshold, decision.position(narrow)] = 0
        for head, column, truth in zip(decision.outputs, scores.T, labels.T, strict=True):
            given = ~np.isnan(truth)
            if decision.goal.precision and head.kind.tunes_threshold and given.any():
                found[head.name] = guarantee_precision(column[given], truth[given], decision.goal.precision)
    return found


def fit_thresholds(decision: Decision, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Decision:
    """For the decision's goal. A head without any label keeps the thresholds that it has."""
    thresholds, guarantees = {}, _guarantees(decision, probabilities, labels)
    for head, scores, truth in zip(
        decision.outputs, decision.match_probabilities(probabilities).T, labels.T, strict=True
    ):
        given = ~np.isnan(truth)
        if decision.goal.threshold:
            thresholds[head.name] = {"all": decision.goal.threshold}
        elif head.name in guarantees:
            thresholds[head.name] = {"all": guarantees[head.name].threshold}
        elif not given.any() and decision.thresholds:
            thresholds[head.name] = decision.thresholds[head.name]
        elif head.kind.tunes_threshold:
            thresholds[head.name] = _for_best_f1(scores[given], truth[given], groups[given])
        else:
            thresholds[head.name] = {"all": head.kind.default_threshold}
    return replace(decision, thresholds=thresholds)


def guarantee_report(decision: Decision, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """For each head with a precision goal, whether these pairs prove it."""
    return {
        head: {"holds": found.holds, "confidence": CONFIDENCE, "more_pairs": found.more_pairs}
        for head, found in _guarantees(decision, probabilities, labels).items()
    }
