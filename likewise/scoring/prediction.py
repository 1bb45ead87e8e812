"""What a model says of some pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import sigmoid
from ..data.pairs import TextPair
from .decision import Decision, length_groups
from .protocol import Scores


@dataclass(frozen=True)
class Prediction:
    """A model's answers.

    Attributes:
        heads: the heads' names.
        probabilities: (pairs, heads), how surely each pair means the same. For a graded head this is the score's
            place on its scale, and for classes the probability of the class that equal texts get.
        matches: (pairs, heads), whether that reaches the head's threshold.
        truncated: (pairs,), whether some text was left out.
        answers: for each head, bools, scores on the labels' scale, or class names.
        class_probabilities: for each head of classes, (pairs, classes).
        classes: for each head of classes, their names in that order.
        table: the columns that `likewise predict` adds, but for `truncated`.
    """

    heads: list[str]
    probabilities: np.ndarray
    matches: np.ndarray
    truncated: np.ndarray
    answers: dict[str, np.ndarray]
    class_probabilities: dict[str, np.ndarray]
    classes: dict[str, list[str]]
    table: dict[str, np.ndarray]

    @classmethod
    def joined(cls, parts: Sequence["Prediction"], rows: np.ndarray) -> "Prediction":
        """These `rows` of the parts, laid end to end."""

        def join(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {name: join([each[name] for each in values]) for name in values[0]}
            return np.concatenate(values)[rows] if isinstance(values[0], np.ndarray) else values[0]

        return cls(**join([vars(part) for part in parts]))


def decide(decision: Decision, scores: Scores, pairs: Sequence[TextPair]) -> Prediction:
    probabilities = sigmoid(scores.logits)
    matches = decision(probabilities, length_groups(pairs))
    answers, distributions, classes, table = {}, {}, {}, dict[str, np.ndarray]()
    for (name, kind, columns), said in zip(decision.outputs, matches.T, strict=True):
        answers[name] = kind.answers(probabilities[:, columns], said)
        table |= {f"{name}_{end}": cells for end, cells in kind.table_columns(probabilities[:, columns], said).items()}
        if kind.class_names:
            distributions[name], classes[name] = probabilities[:, columns], list(kind.class_names)
    likelihoods = decision.match_probabilities(probabilities)
    return Prediction(decision.heads, likelihoods, matches, scores.truncated, answers, distributions, classes, table)
