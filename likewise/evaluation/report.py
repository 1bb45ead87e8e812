"""All that is measured of a model's answers on labelled pairs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.pairs import Pairs
from ..data.splitting import fold_numbers
from ..data.training_pairs import TrainingPairs
from ..scoring.decision import LENGTH_GROUPS, length_groups
from .metrics import Answers, measure

FOLDS = 5
_LOOKALIKE_OVERLAP = 0.7


def cross_fit(dev: Pairs, answer: Callable[[np.ndarray], Answers]) -> Answers:
    """Each pair's answer under a rule chosen without it. `answer` fits on the rows marked, and answers all rows."""
    folds = fold_numbers(dev, FOLDS, seed=0)
    by_fold = [answer(folds != fold) for fold in range(folds.max() + 1)]
    return Answers(*(np.stack(arrays)[folds, np.arange(len(dev))] for arrays in zip(*by_fold, strict=True)))


def _overlap(first: str, second: str) -> float:
    left, right = ({text[at : at + 2] for at in range(len(text))} for text in (first.lower(), second.lower()))
    return len(left & right) / len(left | right)


def _lookalikes(pairs: Pairs, verdicts: np.ndarray) -> dict[str, int]:
    """The classic failure: texts that share nearly all their wording and are labelled no."""
    alike = np.array([_overlap(*pair) >= _LOOKALIKE_OVERLAP for pair in pairs.texts])
    yes_or_no = [kind.tunes_threshold for kind in pairs.kinds.values()]
    traps = alike[:, None] & (pairs.labels == 0) & yes_or_no
    return {"labelled_no": int(traps.sum()), "called_yes": int((traps & (verdicts == 1)).sum())}


def full_report(pairs: Pairs, answers: Answers, truncated: np.ndarray, seen: TrainingPairs) -> dict[str, Any]:
    report, groups = measure(pairs.outputs, answers, pairs.labels), length_groups(pairs.texts)
    by_group = {}
    for number in np.unique(groups):
        rows = groups == number
        figures = dict(report) if rows.all() else measure(pairs.outputs, answers.select(rows), pairs.labels[rows])
        by_group[LENGTH_GROUPS[number]] = figures
    extras = {"truncated": int(truncated.sum()), "lookalikes": _lookalikes(pairs, answers.verdicts)}
    return report | extras | {"seen": seen.overlap(pairs.texts), "groups": by_group}


def plots(pairs: Pairs, probabilities: np.ndarray) -> dict[str, list[dict[str, Any]]]:
    """For each labelled head, the panels that its kind draws."""
    panels = {}
    for head, labels in zip(pairs.outputs, pairs.labels.T, strict=True):
        if (given := ~np.isnan(labels)).any():
            panels[head.name] = head.kind.panels(probabilities[given, head.columns], labels[given])
    return panels
