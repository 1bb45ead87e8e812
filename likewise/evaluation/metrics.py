"""Metrics of yes/no heads, with bootstrap intervals over pairs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

CALIBRATION_BINS = 10
HEAD_METRICS = ("f1", "accuracy", "precision", "recall", "average_precision", "calibration_error")

# A statistic takes a weight for each pair: all ones for the data as they are, or a resample's counts.
Statistic = Callable[[np.ndarray], np.ndarray]


class Answers(NamedTuple):
    """(pairs, heads) each. `swapped` holds the decisions with the texts in the other order."""

    probabilities: np.ndarray
    matches: np.ndarray
    swapped: np.ndarray

    def select(self, rows: np.ndarray) -> "Answers":
        return Answers(*(array[rows] for array in self))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def calibration_bins(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def head_statistic(probabilities: np.ndarray, matches: np.ndarray, labels: np.ndarray) -> Statistic:
    """One head's `HEAD_METRICS`. The sorting is done once, so a resample costs a few sums."""
    rows = np.flatnonzero(~np.isnan(labels))
    rows = rows[np.argsort(-probabilities[rows], kind="stable")]
    scores, said, truth = probabilities[rows].astype(float), matches[rows].astype(float), labels[rows]
    last_of_ties, bins = np.flatnonzero(np.diff(scores, append=-np.inf)), calibration_bins(scores)

    def statistic(all_weights: np.ndarray) -> np.ndarray:
        weights = all_weights[rows]
        found = weights * truth
        total, positives, predicted, correct = weights.sum(), found.sum(), (weights * said).sum(), (found * said).sum()
        hits, seen = found.cumsum()[last_of_ties], weights.cumsum()[last_of_ties]
        return np.array(
            [
                _ratio(2 * correct, predicted + positives),
                _ratio(total - predicted - positives + 2 * correct, total),
                _ratio(correct, predicted),
                _ratio(correct, positives),
                _ratio((np.diff(hits, prepend=0) * hits / np.maximum(seen, 1)).sum(), positives),
                _ratio(np.abs(np.bincount(bins, weights * scores - found)).sum(), total),
            ]
        )

    return statistic


def _all_heads(answers: Answers, labels: np.ndarray) -> Statistic:
    """(heads, metrics), for the heads that have any label."""
    columns = zip(answers.probabilities.T, answers.matches.T, labels.T, strict=True)
    statistics = [head_statistic(*column) for column in columns if not np.isnan(column[2]).all()]
    return lambda weights: np.array([statistic(weights) for statistic in statistics])


def mean_metrics(answers: Answers, labels: np.ndarray) -> dict[str, float]:
    """Each metric's mean over the heads, without intervals."""
    return dict(zip(HEAD_METRICS, _all_heads(answers, labels)(np.ones(len(labels))).mean(0).tolist(), strict=True))


def bootstrap(statistic: Statistic, pairs: int) -> list[dict[str, float]]:
    """Each of the statistic's numbers with its 95% percentile interval. The resamples are the same on every call."""
    generator = np.random.default_rng(0)
    count = 1000 if pairs <= 20_000 else 200
    draws = (np.bincount(generator.integers(pairs, size=pairs), minlength=pairs) for _ in range(count))
    low, high = np.percentile([statistic(weights.astype(float)) for weights in draws], [2.5, 97.5], axis=0)
    figures = np.stack([statistic(np.ones(pairs)), low, high], axis=1).round(6).tolist()
    return [dict(zip(("value", "low", "high"), figure, strict=True)) for figure in figures]


def measure(heads: Sequence[str], answers: Answers, labels: np.ndarray) -> dict[str, Any]:
    """Every metric of each labelled head, the mean F1, and the share of decisions that flip when the texts swap."""
    per_head, flips = _all_heads(answers, labels), (answers.matches != answers.swapped).mean(1)

    def statistic(weights: np.ndarray) -> np.ndarray:
        table = per_head(weights)
        return np.array([table[:, 0].mean(), np.average(flips, weights=weights), *table.ravel()])

    figures = iter(bootstrap(statistic, len(labels)))
    report: dict[str, Any] = {"pairs": len(labels), "mean_f1": next(figures), "flip_rate": next(figures), "heads": {}}
    for head, column in zip(heads, labels.T, strict=True):
        if given := int((~np.isnan(column)).sum()):
            counts = {"pairs": given, "positive": int(np.nansum(column))}
            report["heads"][head] = counts | {name: next(figures) for name in HEAD_METRICS}
    return report


def paired_gain(ours: Sequence[Answers], theirs: Sequence[Answers], labels: np.ndarray) -> dict[str, dict[str, float]]:
    """Ours less theirs for each metric, as a mean over heads and runs, with both on the same resamples."""
    sides = [[_all_heads(answers, labels) for answers in runs] for runs in (ours, theirs)]

    def statistic(weights: np.ndarray) -> np.ndarray:
        first, second = (np.mean([run(weights) for run in runs], axis=(0, 1)) for runs in sides)
        return first - second

    return dict(zip(HEAD_METRICS, bootstrap(statistic, len(labels)), strict=True))
