"""The metrics as a module of the `evaluate` library. It needs no network."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

# Absolute, because evaluate.load copies this file.
from likewise.evaluation.metrics import Answers, measure
from likewise.kinds.kind import heads_of
from likewise.kinds.yes_no import YesNo


class PairMetrics(evaluate.Metric):
    """F1, accuracy, precision, recall, average precision and calibration error, with bootstrap intervals.

    `predictions` are probabilities and `references` are 1, 0 or -100 for a blank: a number for each pair, or a list
    with one for each head. `compute` also takes `heads` (names), `thresholds`, and `swapped`, the probabilities
    with the texts in the other order, from which it adds the flip rate.
    """

    def _info(self) -> evaluate.MetricInfo:
        number = datasets.Value("float64")
        shapes = (datasets.List(number), number)
        features = [datasets.Features({"predictions": shape, "references": shape}) for shape in shapes]
        return evaluate.MetricInfo(description="Metrics of a pair matcher.", citation="", features=features)

    def _compute(
        self,
        predictions: Sequence[Any],
        references: Sequence[Any],
        heads: Sequence[str] | None = None,
        thresholds: float | Sequence[float] = 0.5,
        swapped: Sequence[Any] | None = None,
    ) -> dict[str, Any]:
        probabilities, labels, reverse = (
            np.array(list(values), dtype=float).reshape(len(predictions), -1)
            for values in (predictions, references, predictions if swapped is None else swapped)
        )
        if not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise ValueError("predictions must be probabilities. Apply a sigmoid to logits first.")
        width, cutoffs = labels.shape[1], np.asarray(thresholds)
        heads = heads or (["match"] if width == 1 else [str(head) for head in range(width)])
        answers = Answers(probabilities, probabilities >= cutoffs, reverse >= cutoffs)
        report = measure(heads_of(dict.fromkeys(heads, YesNo())), answers, np.where(labels == -100, np.nan, labels))
        return {name: value for name, value in report.items() if name != "flip_rate" or swapped is not None}
