"""From probabilities to decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..errors import LikewiseError
from ..kinds.kind import Head, Kind, heads_of
from ..kinds.kind_registry import kinds_from, saved_form
from ..tables.names import are_one_head

LENGTH_GROUPS = ("short-short", "short-long", "long-long")
# Bytes need no tokenizer and treat languages alike: this is about 90 English words, or 170 Chinese characters.
LONGEST_SHORT_TEXT = 512

Thresholds = dict[str, dict[str, float]]
Threshold = float | Mapping[str, float] | None


def length_groups(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Each pair's position in `LENGTH_GROUPS`, which is its number of long texts."""
    return np.array([sum(len(text.encode()) > LONGEST_SHORT_TEXT for text in pair) for pair in pairs], dtype=int)


@dataclass(frozen=True)
class Goal:
    """What a threshold is for: the best F1, unless a precision is wanted or the threshold is given."""

    precision: float | None = None
    threshold: float | None = None

    def __bool__(self) -> bool:
        return bool(self.precision or self.threshold)


@dataclass(frozen=True)
class Decision:
    """`thresholds[head]` has one for "all" pairs and any for a length group. Without them, each kind has a default."""

    kinds: Mapping[str, Kind]
    implies: Sequence[Sequence[str]] = ()
    thresholds: Thresholds | None = None
    goal: Goal = Goal()

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> "Decision":
        kinds = kinds_from(saved.get("kinds") or [{"head": head} for head in saved["heads"]])
        return cls(kinds, saved["implies"], saved["thresholds"], Goal(**saved.get("goal") or {}))

    def saved(self) -> dict[str, Any]:
        rules = {"implies": self.implies, "thresholds": self.thresholds}
        return {"kinds": saved_form(self.kinds), **rules, "goal": asdict(self.goal)}

    @property
    def heads(self) -> list[str]:
        return list(self.kinds)

    @property
    def outputs(self) -> list[Head]:
        return heads_of(self.kinds)

    @property
    def first_columns(self) -> list[int]:
        """Each head's first column, which is the only one of a yes/no head."""
        return [head.columns.start for head in self.outputs]

    def position(self, head: str) -> int:
        if head not in self.kinds:
            raise LikewiseError(f"The model has no head {head!r}. Its heads are {self.heads}.")
        return self.heads.index(head)

    def deciding(self, head: str | None) -> list[int]:
        """The positions of the heads that must say yes: the one that is named, or else all."""
        return list(range(len(self.heads))) if head is None else [self.position(head)]

    def as_heads_of(self, other: "Decision") -> list[Head]:
        """This model's heads that answer another's. A lone "is_duplicate" or the like stands for a lone head."""
        names = self.heads if are_one_head(self.heads, other.heads) else other.heads
        if [self.kinds.get(name) for name in names] != list(other.kinds.values()):
            raise LikewiseError(
                f"One model has the heads {self.heads}, and another {other.heads}. "
                "Use models with the same heads, of the same kinds, classes and scales."
            )
        return [self.outputs[self.position(name)] for name in names]

    def columns_for(self, other: "Decision") -> list[int]:
        return [at for head in self.as_heads_of(other) for at in range(head.columns.start, head.columns.stop)]

    def threshold(self, head: str, group: str = "all") -> float:
        if not self.thresholds:
            return self.kinds[head].default_threshold
        return self.thresholds[head].get(group, self.thresholds[head]["all"])

    def at(self, threshold: Threshold) -> "Decision":
        """With this threshold for every head, or with one for each head that it names."""
        if threshold is None:
            return self
        given = threshold if isinstance(threshold, Mapping) else dict.fromkeys(self.heads, threshold)
        if not all(0 <= value <= 1 for value in given.values()):
            raise LikewiseError("A threshold is a probability, from 0 to 1.")
        current = self.thresholds or {head: {"all": self.threshold(head)} for head in self.heads}
        return replace(
            self, thresholds=current | {self.heads[self.position(head)]: {"all": given[head]} for head in given}
        )

    def match_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """(pairs, heads), from (pairs, columns)."""
        return np.stack([head.kind.match_probability(probabilities[:, head.columns]) for head in self.outputs], axis=1)

    @property
    def threshold_table(self) -> np.ndarray:
        """(length groups, heads)."""
        return np.array([[self.threshold(head, group) for head in self.heads] for group in LENGTH_GROUPS])

    @property
    def chained_implies(self) -> list[Sequence[str]]:
        """The rules, often enough over that applying them in turn carries a bound down the longest chain."""
        return [*self.implies] * len(self.implies)

    def with_implied(self, heads: list[int]) -> list[int]:
        """These heads' positions, and those of the heads that must say yes for them to."""
        found = set(heads)
        for narrow, broad in self.chained_implies:
            found |= {self.position(broad)} if self.position(narrow) in found else set()
        return sorted(found)

    def capped(self, by_head: np.ndarray) -> np.ndarray:
        """(pairs, heads), in which no head's value is above that of a head which it implies."""
        capped = by_head.copy()
        for narrow, broad in (map(self.position, rule) for rule in self.chained_implies):
            capped[:, narrow] = np.minimum(capped[:, narrow], capped[:, broad])
        return capped

    def __call__(self, probabilities: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Whether each pair matches, by each head."""
        return self.capped(self.match_probabilities(probabilities) >= self.threshold_table[groups])

    def verdicts(self, probabilities: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Each head's decision as a whole number: 1 or 0, or a class's position."""
        each = zip(self.outputs, self(probabilities, groups).T, strict=True)
        return np.stack([head.kind.verdicts(probabilities[:, head.columns], said) for head, said in each], axis=1)

    def votes(self, probabilities: np.ndarray, groups: np.ndarray) -> np.ndarray:
        each = zip(self.outputs, self(probabilities, groups).T, strict=True)
        return np.hstack([head.kind.votes(probabilities[:, head.columns], said) for head, said in each])
