"""All that is measured of a model's answers on labelled pairs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve

from ..data.pairs import Pairs
from ..data.splitting import fold_numbers
from ..scoring.decision import LENGTH_GROUPS, length_groups
from .metrics import Answers, calibration_bins, measure

FOLDS = 5
_LOOKALIKE_OVERLAP = 0.7
_CURVE_RECALLS = np.linspace(0.02, 1, 50)


def cross_fit(dev: Pairs, answer: Callable[[np.ndarray], Answers]) -> Answers:
    """Each pair's answer under a rule chosen without it. `answer` fits on the rows marked, and answers all rows."""
    folds = fold_numbers(dev, FOLDS, seed=0)
    by_fold = [answer(folds != fold) for fold in range(folds.max() + 1)]
    return Answers(*(np.stack(arrays)[folds, np.arange(len(dev))] for arrays in zip(*by_fold, strict=True)))


def _overlap(first: str, second: str) -> float:
    left, right = ({text[at : at + 2] for at in range(len(text))} for text in (first.lower(), second.lower()))
    return len(left & right) / len(left | right)


def _lookalikes(pairs: Pairs, matches: np.ndarray) -> dict[str, int]:
    """The classic failure: texts that share nearly all their wording and are labelled no."""
    alike = np.array([_overlap(*pair) >= _LOOKALIKE_OVERLAP for pair in pairs.texts])
    traps = alike[:, None] & (pairs.labels == 0)
    return {"labelled_no": int(traps.sum()), "called_yes": int((traps & matches).sum())}


def full_report(pairs: Pairs, answers: Answers, truncated: np.ndarray) -> dict[str, Any]:
    report, groups = measure(pairs.heads, answers, pairs.labels), length_groups(pairs.texts)
    by_group = {}
    for number in np.unique(groups):
        rows = groups == number
        own = dict(report) if rows.all() else measure(pairs.heads, answers.select(rows), pairs.labels[rows])
        by_group[LENGTH_GROUPS[number]] = own
    extras = {"truncated": int(truncated.sum()), "lookalikes": _lookalikes(pairs, answers.matches)}
    return report | extras | {"groups": by_group}


def curves(pairs: Pairs, probabilities: np.ndarray) -> dict[str, dict[str, list[float]]]:
    """For each head, the points of its precision-recall curve and of its calibration plot."""
    points = {}
    for head, column, labels in zip(pairs.heads, probabilities.T, pairs.labels.T, strict=True):
        scores, truth = column[~np.isnan(labels)], labels[~np.isnan(labels)]
        precision, recall, _ = precision_recall_curve(truth, scores)
        bins = calibration_bins(scores)
        lines: dict[str, Any] = {
            "recall": _CURVE_RECALLS,
            "precision": [precision[recall >= level].max() for level in _CURVE_RECALLS],
            "predicted": [scores[bins == number].mean() for number in np.unique(bins)],
            "observed": [truth[bins == number].mean() for number in np.unique(bins)],
        }
        points[head] = {name: [round(float(value), 4) for value in line] for name, line in lines.items()}
    return points
