"""From probabilities to yes or no."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LENGTH_GROUPS = ("short-short", "short-long", "long-long")
# Bytes need no tokenizer and treat languages alike: this is about 90 English words, or 170 Chinese characters.
LONGEST_SHORT_TEXT = 512

Thresholds = dict[str, dict[str, float]]


def length_groups(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Each pair's position in `LENGTH_GROUPS`, which is its number of long texts."""
    return np.array([sum(len(text.encode()) > LONGEST_SHORT_TEXT for text in pair) for pair in pairs], dtype=int)


@dataclass(frozen=True)
class Decision:
    """`thresholds[head]` has one for "all" pairs and any for a length group. Without them, 0.5 decides."""

    heads: list[str]
    implies: Sequence[Sequence[str]] = ()
    thresholds: Thresholds | None = None

    def threshold(self, head: str, group: str = "all") -> float:
        return self.thresholds[head].get(group, self.thresholds[head]["all"]) if self.thresholds else 0.5

    def __call__(self, probabilities: np.ndarray, groups: np.ndarray) -> np.ndarray:
        table = np.array([[self.threshold(head, group) for head in self.heads] for group in LENGTH_GROUPS])
        matches = probabilities >= table[groups]
        for narrow, broad in [*self.implies] * len(self.implies):
            matches[:, self.heads.index(narrow)] &= matches[:, self.heads.index(broad)]
        return matches
