"""What a kind of head owns: its labels, loss, calibration, decision and metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

BLANK = -100

# A torch tensor. The kinds use only its methods, so that a runtime without torch can load them.
Tensor = Any
# Takes a weight for each pair: all ones for the data as they are, or a resample's counts.
Statistic = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Kind(ABC):
    """A head has `width` logits, and the sigmoid of each is a number from 0 to 1. The defaults suit a width of one.

    A label is one number for a pair. A target is what the sigmoids should be for that label.

    Attributes:
        name: its key in the registry.
        metrics: the names of what `statistic` returns. The first is the headline.
        ranking_metric: the one that chooses an epoch, because it needs no threshold.
        default_threshold: what decides a match unless one is chosen.
        tunes_threshold: whether a threshold is chosen on dev.
    """

    name: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    ranking_metric: ClassVar[str]
    default_threshold: ClassVar[float] = 0.5
    tunes_threshold: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return 1

    @property
    def class_names(self) -> Sequence[str]:
        """What its columns are the probabilities of, if they are those of classes."""
        return ()

    def column_names(self, head: str) -> list[str]:
        return [head]

    @classmethod
    @abstractmethod
    def from_values(cls, values: Sequence[float | str]) -> tuple[Self, list[float]]:
        """The kind that fits a column's distinct values, and the label of each: NaN if it has none."""

    def joined(self, other: Self) -> Self:
        """The kind that holds the labels of both."""
        return self

    def translate(self, labels: np.ndarray, source: Self) -> np.ndarray:
        """Labels of `source` as this kind's. Raises ValueError for one that it can't hold."""
        return labels

    @abstractmethod
    def groups(self, labels: np.ndarray) -> np.ndarray:
        """A small whole number for each label, by which splits and samples are balanced."""

    @abstractmethod
    def counts(self, labels: np.ndarray) -> dict[str, int]:
        """How many labels each group has, by the group's name."""

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """(pairs, width) for labels of (pairs, 1), or for soft ones as `soft_labels` gives them."""
        return labels

    def soft_labels(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def calibration_targets(self, labels: np.ndarray) -> np.ndarray:
        return self.targets(labels)

    def activate(self, scores: Tensor) -> Tensor:
        """The head's scores as the numbers that its targets are compared with."""
        return scores.sigmoid()

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Each pair's cross-entropy."""
        return (scores.logaddexp(scores.new_zeros(())) - targets * scores).sum(-1)

    def logits(self, scores: Tensor) -> Tensor:
        """Calibrated scores as logits whose sigmoid is the answer, as stock loaders assume."""
        return scores

    def certain(self, is_same: bool) -> list[int]:
        """The sign of each logit for a text against itself, or against one that can't be read. 0 leaves it be."""
        return [1 if is_same else -1]

    def anchored(self, same: np.ndarray, unrelated: np.ndarray, closeness: np.ndarray, labels: np.ndarray) -> Self:
        """The kind after learning its certain answers.

        Args:
            same, unrelated: the model's mean probabilities for equal texts, and for texts of different pairs.
            closeness, labels: for some labelled pairs, the rank of their texts' cosine, from 0 to 1.
        """
        return self

    def match_probability(self, probabilities: np.ndarray) -> np.ndarray:
        """How surely each pair means the same, from 0 to 1."""
        return probabilities[:, 0]

    def verdicts(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """Each decision as a whole number."""
        return matches

    def votes(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """What a member of a voting ensemble gives in place of its probabilities."""
        return probabilities

    @abstractmethod
    def answers(self, probabilities: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """What the user asked for, in the terms of the labels."""

    @abstractmethod
    def table_columns(self, probabilities: np.ndarray, matches: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that a written table gets, by the ends of their names."""

    @abstractmethod
    def statistic(self, probabilities: np.ndarray, verdicts: np.ndarray, labels: np.ndarray) -> Statistic:
        """The `metrics` of pairs that all have a label."""

    @abstractmethod
    def panels(self, probabilities: np.ndarray, labels: np.ndarray) -> list[dict[str, Any]]:
        """What the card plots: a `title`, `axes`, and either `x` and `y` or a `grid` of counts with its `names`."""

    @abstractmethod
    def describe(self) -> str:
        """What the head gives, for the card."""

    def remarks(self, figures: Mapping[str, Any]) -> list[str]:
        """What the head's measured figures say against it."""
        return []


# The names of yes/no heads, or each head's kind by its name.
Heads = Sequence[str] | Mapping[str, Kind]


class Head(NamedTuple):
    name: str
    kind: Kind
    columns: slice


def heads_of(kinds: Mapping[str, Kind]) -> list[Head]:
    heads, start = [], 0
    for name, kind in kinds.items():
        heads.append(Head(name, kind, slice(start, start + kind.width)))
        start += kind.width
    return heads


def targets_of(heads: Sequence[Head], labels: np.ndarray) -> np.ndarray:
    """(pairs, columns), with NaN for a blank. `labels` has a column for each head or, if soft, for each logit."""
    labels = np.where(labels == BLANK, np.nan, labels)
    is_soft = labels.shape[1] != len(heads)
    parts = (labels[:, head.columns] if is_soft else labels[:, [at]] for at, head in enumerate(heads))
    return np.hstack([head.kind.targets(part) for head, part in zip(heads, parts, strict=True)])
