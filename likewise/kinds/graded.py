"""A head that gives a score on the labels' own scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .kind import BLANK, Kind, Statistic
from .metrics import binned_means, calibration_bins, ratio


def _correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    first, second = (values - ratio(weights @ values, weights.sum()) for values in (first, second))
    return ratio(weights @ (first * second), np.sqrt((weights @ first**2) * (weights @ second**2)))


def _ranks(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each value's mean rank in a resample, given its place among the distinct values."""
    sizes = np.bincount(places, weights)
    return (sizes.cumsum() - sizes / 2)[places]


@dataclass(frozen=True)
class Graded(Kind):
    """The sigmoid is the grade's place between `low` and `high`, and is trained as a soft yes."""

    name = "graded"
    metrics = ("spearman", "pearson", "mean_absolute_error")
    ranking_metric = "spearman"
    # Four of five is "mostly equivalent" on the STS scale.
    default_threshold = 0.8

    low: float
    high: float

    @classmethod
    def from_values(cls, values: Sequence[float | str]) -> tuple[Self, list[float]]:
        labels = [np.nan if isinstance(value, str) else value for value in values]
        grades = [label for label in labels if np.isfinite(label)]
        if BLANK in grades:
            raise ValueError(f"the grade {BLANK} is taken to mean a blank, so shift the scale")
        return cls(min(grades, default=0), max(grades, default=0)), labels

    def joined(self, other: Self) -> Self:
        return type(self)(min(self.low, other.low), max(self.high, other.high))

    def groups(self, labels: np.ndarray) -> np.ndarray:
        return (self.targets(labels) > 0.5).astype(int)

    def counts(self, labels: np.ndarray) -> dict[str, int]:
        upper = int(self.groups(labels).sum())
        return {"upper half": upper, "lower half": len(labels) - upper}

    def targets(self, labels: np.ndarray) -> np.ndarray:
        return ((labels - self.low) / (self.high - self.low or 1)).clip(0, 1)

    def soft_labels(self, targets: np.ndarray) -> np.ndarray:
        return self.low + targets * (self.high - self.low)

    def answers(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        # Rounded, so that a certain answer is the end of the scale itself.
        return self.soft_labels(probabilities[:, 0].round(6))

    def table_columns(self, probabilities: np.ndarray, matches: np.ndarray) -> dict[str, np.ndarray]:
        return {"score": self.answers(probabilities, matches), "decision": matches.astype(np.int8)}

    def statistic(self, probabilities: np.ndarray, verdicts: np.ndarray, labels: np.ndarray) -> Statistic:
        scores = self.soft_labels(probabilities[:, 0].astype(float))
        score_places, label_places = (np.unique(values, return_inverse=True)[1] for values in (scores, labels))

        def measure(weights: np.ndarray) -> np.ndarray:
            spearman = _correlation(_ranks(score_places, weights), _ranks(label_places, weights), weights)
            error = ratio(weights @ np.abs(scores - labels), weights.sum())
            return np.array([spearman, _correlation(scores, labels, weights), error])

        return measure

    def panels(self, probabilities: np.ndarray, labels: np.ndarray) -> list[dict[str, Any]]:
        bins, scores = calibration_bins(probabilities[:, 0]), self.soft_labels(probabilities[:, 0])
        points = {"x": binned_means(bins, scores), "y": binned_means(bins, labels), "range": [self.low, self.high]}
        return [{"title": "Grades", "axes": ["predicted grade", "mean label"], "diagonal": True, **points}]

    def describe(self) -> str:
        return f"a score from {self.low:g} to {self.high:g}"
