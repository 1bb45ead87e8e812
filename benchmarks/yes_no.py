"""The metrics, for answers whose heads are all yes/no."""

from collections.abc import Sequence

import numpy as np

from likewise.evaluation import metrics
from likewise.evaluation.metrics import Answers, Figure
from likewise.kinds.kind import Head, heads_of
from likewise.kinds.yes_no import YesNo


def _heads(labels: np.ndarray) -> list[Head]:
    return heads_of({str(number): YesNo() for number in range(labels.shape[1])})


def mean_metrics(answers: Answers, labels: np.ndarray) -> dict[str, float]:
    means = metrics.mean_metrics(_heads(labels), answers, labels)
    return {name: means[name] for name in YesNo.metrics}


def paired_gain(ours: Sequence[Answers], theirs: Sequence[Answers], labels: np.ndarray) -> dict[str, Figure]:
    gains = metrics.paired_gain(_heads(labels), ours, theirs, labels)
    return {name: gains[name] for name in YesNo.metrics}
