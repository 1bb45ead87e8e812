"""Each head's metrics, with bootstrap intervals over pairs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kinds.kind import Head, Statistic
from ..scoring.decision import Decision

Figure = dict[str, float]
# A resample adds noise to each bin, and so always raises it: its percentiles would lie above the estimate.
_BIASED = "calibration_error"


class Answers(NamedTuple):
    """`probabilities` is (pairs, columns); `verdicts`, and `swapped` for the texts' other order, are (pairs, heads)."""

    probabilities: np.ndarray
    verdicts: np.ndarray
    swapped: np.ndarray

    @classmethod
    def of(cls, decision: Decision, both_orders: np.ndarray, groups: np.ndarray) -> "Answers":
        given, swapped = both_orders
        return cls(given, decision.verdicts(given, groups), decision.verdicts(swapped, groups))

    def select(self, rows: np.ndarray) -> "Answers":
        return Answers(*(array[rows] for array in self))


class Measures:
    """All metrics of all labelled heads as one statistic. `names` has the head and the metric of each number."""

    def __init__(self, heads: Sequence[Head], answers: Answers, labels: np.ndarray) -> None:
        self.heads, self._parts = [], []
        for head, verdicts, column in zip(heads, answers.verdicts.T, labels.T, strict=True):
            if len(rows := np.flatnonzero(~np.isnan(column))):
                statistic = head.kind.statistic(answers.probabilities[rows, head.columns], verdicts[rows], column[rows])
                self.heads.append(head)
                self._parts.append((statistic, rows))
        self.names = [(head.name, metric) for head in self.heads for metric in head.kind.metrics]
        self.averaged = {
            metric: [at for at, name in enumerate(self.names) if name[1] == metric] for _, metric in self.names
        }
        self.averaged["score"] = [self.names.index((head.name, head.kind.metrics[0])) for head in self.heads]
        self.averaged["ranking"] = [self.names.index((head.name, head.kind.ranking_metric)) for head in self.heads]

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate([statistic(weights[rows]) for statistic, rows in self._parts])

    def means(self, values: np.ndarray) -> np.ndarray:
        """The mean over the heads of each metric in `averaged`."""
        return np.array([values[places].mean() for places in self.averaged.values()])


def mean_metrics(heads: Sequence[Head], answers: Answers, labels: np.ndarray) -> dict[str, float]:
    """Each metric's mean over the heads that have it; "score" and "ranking" are those of each kind's own."""
    measures = Measures(heads, answers, labels)
    return dict(zip(measures.averaged, measures.means(measures(np.ones(len(labels)))).tolist(), strict=True))


def bootstrap(statistic: Statistic, pairs: int, recentred: Sequence[bool] | bool = False) -> list[Figure]:
    """Each of the statistic's numbers with its 95% percentile interval. The resamples are the same on every call.

    The interval of a `recentred` number, which can't be negative, is moved so that its median is the estimate.
    """
    generator = np.random.default_rng(0)
    count = 1000 if pairs <= 20_000 else 200
    draws = (np.bincount(generator.integers(pairs, size=pairs), minlength=pairs) for _ in range(count))
    value = statistic(np.ones(pairs))
    low, median, high = np.percentile([statistic(weights.astype(float)) for weights in draws], [2.5, 50, 97.5], axis=0)
    low, high = (np.where(recentred, np.maximum(0, bound + value - median), bound) for bound in (low, high))
    figures = np.stack([value, np.minimum(low, value), np.maximum(high, value)], axis=1).round(6).tolist()
    return [dict(zip(("value", "low", "high"), figure, strict=True)) for figure in figures]


def measure(heads: Sequence[Head], answers: Answers, labels: np.ndarray) -> dict[str, Any]:
    """Every metric of each labelled head, their means, and the share of decisions that flip when the texts swap."""
    measures, flips = Measures(heads, answers, labels), (answers.verdicts != answers.swapped).mean(1)
    means = {f"mean_{name}": measures.averaged[name] for name in ("f1", "score") if name in measures.averaged}

    def statistic(weights: np.ndarray) -> np.ndarray:
        values = measures(weights)
        return np.array(
            [*(values[places].mean() for places in means.values()), np.average(flips, weights=weights), *values]
        )

    recentred = [False] * (len(means) + 1) + [metric == _BIASED for _, metric in measures.names]
    figures = iter(bootstrap(statistic, len(labels), recentred))
    report: dict[str, Any] = {
        "pairs": len(labels),
        **{name: next(figures) for name in (*means, "flip_rate")},
        "heads": {},
    }
    for head in measures.heads:
        column = labels[:, list(heads).index(head)]
        given = column[~np.isnan(column)]
        counts = {"pairs": len(given), "positive": head.kind.counts(given).get("positive")}
        counts = {name: count for name, count in counts.items() if count is not None}
        report["heads"][head.name] = counts | {name: next(figures) for name in head.kind.metrics}
    return report


def figures_of(head_report: Mapping[str, Any]) -> dict[str, Figure]:
    return {name: figure for name, figure in head_report.items() if isinstance(figure, dict)}


def interval(figure: Figure) -> str:
    return f"{figure['value']:.3f} ({figure['low']:.3f} to {figure['high']:.3f})"


def paired_gain(
    heads: Sequence[Head], ours: Sequence[Answers], theirs: Sequence[Answers], labels: np.ndarray
) -> dict[str, Figure]:
    """Ours less theirs for each metric, as a mean over heads and runs, with both on the same resamples."""
    sides = [[Measures(heads, answers, labels) for answers in runs] for runs in (ours, theirs)]

    def statistic(weights: np.ndarray) -> np.ndarray:
        first, second = (np.mean([run.means(run(weights)) for run in runs], axis=0) for runs in sides)
        return first - second

    gains = dict(zip(sides[0][0].averaged, bootstrap(statistic, len(labels)), strict=True))
    return {name: gain for name, gain in gains.items() if name != "ranking"}
