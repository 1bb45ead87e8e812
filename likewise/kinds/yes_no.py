"""A head that says yes or no."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .kind import Kind, Statistic
from .metrics import calibration_bins, calibration_error, calibration_panel, calibration_remarks, ratio

_CURVE_RECALLS = np.linspace(0.02, 1, 50)
_FEW_MATCHES = 30


@dataclass(frozen=True)
class YesNo(Kind):
    """A label is 1 or 0, or anything between them if a teacher made it."""

    name = "yes_no"
    metrics = ("f1", "accuracy", "precision", "recall", "average_precision", "calibration_error")
    ranking_metric = "average_precision"
    tunes_threshold = True

    @classmethod
    def from_values(cls, values: Sequence[float | str]) -> tuple[Self, list[float]]:
        return cls(), [float(value) if value in (0, 1) else np.nan for value in values]

    def groups(self, labels: np.ndarray) -> np.ndarray:
        return (labels >= 0.5).astype(int)

    def counts(self, labels: np.ndarray) -> dict[str, int]:
        return {"positive": int((labels >= 0.5).sum()), "negative": int((labels < 0.5).sum())}

    def calibration_targets(self, labels: np.ndarray) -> np.ndarray:
        """Platt's softened targets keep a small dev set modest."""
        positives, negatives = labels.sum(), (1 - labels).sum()
        return np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def votes(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        return matches[:, None].astype(float)

    def answers(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        return matches

    def table_columns(self, probabilities: np.ndarray, matches: np.ndarray) -> dict[str, np.ndarray]:
        return {"probability": probabilities[:, 0], "decision": matches.astype(np.int8)}

    def statistic(self, probabilities: np.ndarray, verdicts: np.ndarray, labels: np.ndarray) -> Statistic:
        # The sorting is done once, so a resample costs a few sums.
        order = np.argsort(-probabilities[:, 0], kind="stable")
        scores, said, truth = probabilities[order, 0].astype(float), verdicts[order].astype(float), labels[order]
        last_of_ties, bins = np.flatnonzero(np.diff(scores, append=-np.inf)), calibration_bins(scores)

        def measure(unsorted_weights: np.ndarray) -> np.ndarray:
            weights = unsorted_weights[order]
            found = weights * truth
            total, positives, predicted, correct = weights.sum(), found.sum(), weights @ said, found @ said
            hits, seen = found.cumsum()[last_of_ties], weights.cumsum()[last_of_ties]
            return np.array(
                [
                    ratio(2 * correct, predicted + positives),
                    ratio(total - predicted - positives + 2 * correct, total),
                    ratio(correct, predicted),
                    ratio(correct, positives),
                    ratio((np.diff(hits, prepend=0) * hits / np.maximum(seen, 1)).sum(), positives),
                    calibration_error(bins, scores - truth, weights),
                ]
            )

        return measure

    def panels(self, probabilities: np.ndarray, labels: np.ndarray) -> list[dict[str, Any]]:
        order = np.argsort(-probabilities[:, 0], kind="stable")
        last_of_ties = np.flatnonzero(np.diff(probabilities[order, 0], append=-np.inf))
        hits = labels[order].cumsum()[last_of_ties]
        precision, recall = hits / (last_of_ties + 1), hits / max(1, labels.sum())
        best = [round(float(precision[recall >= level].max(initial=0)), 4) for level in _CURVE_RECALLS]
        curve = {"axes": ["recall", "precision"], "x": _CURVE_RECALLS.round(4).tolist(), "y": best}
        return [{"title": "Precision and recall", **curve}, calibration_panel(probabilities[:, 0], labels)]

    def describe(self) -> str:
        return "a probability, and yes or no"

    def remarks(self, figures: Mapping[str, Any]) -> list[str]:
        precision, recall = figures["precision"]["value"], figures["recall"]["value"]
        remarks = [f"{precision:.3f} of its yes answers are right; it finds {recall:.3f} of the matches"]
        if figures["positive"] < _FEW_MATCHES:
            remarks.append(f"dev has only {figures['positive']} matches, so the threshold is rough")
        return remarks + calibration_remarks(figures["calibration_error"]["value"])
