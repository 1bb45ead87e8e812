"""A head that chooses among named classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .kind import Kind, Statistic, Tensor
from .metrics import calibration_bins, calibration_error, calibration_panel, calibration_remarks, ratio

MOST_CLASSES = 100
_LEAST_PROBABILITY = 1e-7


def _spelling(name: str) -> str:
    return " ".join(name.casefold().split())


@dataclass(frozen=True)
class Classes(Kind):
    """A label is the class's position in `names`.

    Attributes:
        same: the class of a text against itself. Its probability is the head's probability of a match.
        unrelated: the class of two texts that have nothing in common.
    """

    name = "classes"
    metrics = ("accuracy", "macro_f1", "calibration_error")
    ranking_metric = "accuracy"

    names: tuple[str, ...]
    same: str | None = field(default=None, compare=False)
    unrelated: str | None = field(default=None, compare=False)

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def class_names(self) -> Sequence[str]:
        return self.names

    def column_names(self, head: str) -> list[str]:
        return [f"{head}={name}" for name in self.names]

    @classmethod
    def _of(cls, names: Sequence[str]) -> Self:
        """Names that differ only in case or spacing are one class, which is written as it first came."""
        first = {_spelling(name): name for name in reversed(names)}
        if len(first) > MOST_CLASSES:
            raise ValueError(f"it has {len(first):,} classes, and the limit is {MOST_CLASSES}")
        return cls(tuple(first[spelling] for spelling in sorted(first)))

    @classmethod
    def from_values(cls, values: Sequence[float | str]) -> tuple[Self, list[float]]:
        names = [value if isinstance(value, str) else f"{value:.15g}" for value in values]
        kind = cls._of(names)
        return kind, [kind._position(name) for name in names]

    def _position(self, name: str) -> int:
        spellings = [_spelling(known) for known in self.names]
        if _spelling(name) not in spellings:
            raise ValueError(f"the class {name!r} is not one of {list(self.names)}")
        return spellings.index(_spelling(name))

    def joined(self, other: Self) -> Self:
        return self._of(self.names + other.names)

    def translate(self, labels: np.ndarray, source: Self) -> np.ndarray:
        translated = labels.copy()
        for position in np.unique(labels[~np.isnan(labels)]):
            translated[labels == position] = self._position(source.names[int(position)])
        return translated

    def groups(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(int)

    def counts(self, labels: np.ndarray) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.groups(labels), minlength=self.width).tolist(), strict=True))

    def targets(self, labels: np.ndarray) -> np.ndarray:
        if labels.shape[1] == self.width:
            return labels
        if not np.isin(labels[~np.isnan(labels)], range(self.width)).all():
            raise ValueError(f"A class's label is its position, from 0, in {list(self.names)}.")
        return np.where(np.isnan(labels), np.nan, labels == np.arange(self.width))

    def calibration_targets(self, labels: np.ndarray) -> np.ndarray:
        """Softened as Platt's are: as if each class had been seen once more."""
        chosen = self.targets(labels)
        seen = chosen @ chosen.sum(0)[:, None]
        return (chosen * seen + 1) / (seen + self.width)

    def activate(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1)

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        return -(targets * scores.log_softmax(-1)).sum(-1)

    def logits(self, scores: Tensor) -> Tensor:
        probabilities = scores.softmax(-1).clamp(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return probabilities.log() - (1 - probabilities).log()

    def certain(self, is_same: bool) -> list[int]:
        chosen = self.same if is_same else self.unrelated
        return [0 if chosen is None else 1 if name == chosen else -1 for name in self.names]

    def anchored(self, same: np.ndarray, unrelated: np.ndarray, closeness: np.ndarray, labels: np.ndarray) -> Self:
        """Training seldom shows equal texts, so the model's word for them is weighed with how close each class lies."""
        counts = np.bincount(self.groups(labels), minlength=self.width)
        mean_closeness = (np.bincount(self.groups(labels), closeness, self.width) + 0.5) / (counts + 1)
        fitting = int((same + mean_closeness).argmax())
        others = np.where(np.arange(self.width) == fitting, -np.inf, unrelated - mean_closeness)
        return replace(self, same=self.names[fitting], unrelated=self.names[int(others.argmax())])

    def match_probability(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, self._position(self.same or self.names[0])]

    def verdicts(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        return probabilities.argmax(1)

    def votes(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        return np.eye(self.width)[probabilities.argmax(1)]

    def answers(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        return np.array(self.names)[probabilities.argmax(1)]

    def table_columns(self, probabilities: np.ndarray, matches: np.ndarray) -> dict[str, np.ndarray]:
        each = {f"{name}_probability": column for name, column in zip(self.names, probabilities.T, strict=True)}
        return {"class": self.answers(probabilities, matches), **each}

    def _confusion(self, verdicts: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        cells = labels.astype(int) * self.width + verdicts.astype(int)
        return np.bincount(cells, weights, minlength=self.width**2).reshape(self.width, -1)

    def statistic(self, probabilities: np.ndarray, verdicts: np.ndarray, labels: np.ndarray) -> Statistic:
        confidence = probabilities.max(1).astype(float)
        bins, excess = calibration_bins(confidence), confidence - (verdicts == labels)

        def measure(weights: np.ndarray) -> np.ndarray:
            table = self._confusion(verdicts, labels, weights)
            mentions = table.sum(0) + table.sum(1)
            f1 = 2 * table.diagonal()[mentions > 0] / mentions[mentions > 0]
            error = calibration_error(bins, excess, weights)
            return np.array([ratio(table.trace(), table.sum()), ratio(f1.sum(), len(f1)), error])

        return measure

    def panels(self, probabilities: np.ndarray, labels: np.ndarray) -> list[dict[str, Any]]:
        verdicts = probabilities.argmax(1)
        grid = {"grid": self._confusion(verdicts, labels).tolist(), "names": list(self.names)}
        confusion = {"title": "Confusion", "axes": ["predicted", "labelled"], **grid}
        return [confusion, calibration_panel(probabilities.max(1), verdicts == labels)]

    def describe(self) -> str:
        return f"one of {', '.join(self.names)}, with a probability for each"

    def remarks(self, figures: Mapping[str, Any]) -> list[str]:
        return calibration_remarks(figures["calibration_error"]["value"])
