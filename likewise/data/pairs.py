"""The one table of labelled pairs that training and evaluation work on."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import LikewiseError
from ..tables.names import are_one_head
from ..terminal import note
from .texts import pair_key

if TYPE_CHECKING:
    from datasets import Dataset

TextPair = tuple[str, str]


@dataclass(frozen=True)
class Pairs:
    """`labels` is (pairs, heads), with NaN for a blank; `origins` names each pair's file and line."""

    texts: list[TextPair]
    heads: list[str]
    labels: np.ndarray
    origins: list[str]

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, rows: Sequence[int] | np.ndarray) -> "Pairs":
        rows = np.asarray(rows, dtype=int)
        return Pairs([self.texts[at] for at in rows], self.heads, self.labels[rows], [self.origins[at] for at in rows])

    def with_heads(self, heads: Sequence[str]) -> "Pairs":
        """Labels in the columns of `heads`: blank for a head that is not here."""
        labels = np.full((len(self), len(heads)), np.nan)
        for at, head in enumerate(heads):
            if head in self.heads:
                labels[:, at] = self.labels[:, self.heads.index(head)]
        return Pairs(self.texts, list(heads), labels, self.origins)

    def __add__(self, other: "Pairs") -> "Pairs":
        heads = list(dict.fromkeys(self.heads + other.heads))
        labels = np.concatenate([self.with_heads(heads).labels, other.with_heads(heads).labels])
        return Pairs(self.texts + other.texts, heads, labels, self.origins + other.origins)

    def for_heads(self, heads: Sequence[str]) -> "Pairs":
        """The pairs that label any of a model's heads. A lone "is_duplicate" or the like stands for a lone head."""
        if are_one_head(heads, self.heads):
            return Pairs(self.texts, list(heads), self.labels, self.origins)
        if not set(heads) & set(self.heads):
            raise LikewiseError(
                f"The labels are for {self.heads}, and the heads are {list(heads)}. Rename the columns."
            )
        if others := [head for head in self.heads if head not in heads]:
            note(f"The labels for {others} are left out: the heads are {list(heads)}.")
        pairs = self.with_heads(heads)
        return pairs.select(np.flatnonzero(~np.isnan(pairs.labels).all(1)))

    def keys(self, symmetric: bool = True) -> list[tuple[str, ...]]:
        return [pair_key(*pair, symmetric) for pair in self.texts]

    def without(self, other: "Pairs") -> "Pairs":
        """The pairs of which `other` holds no copy."""
        known = set(other.keys())
        return self.select([at for at, key in enumerate(self.keys()) if key not in known])

    def counts(self) -> dict[str, dict[str, int]]:
        return {
            head: {"positive": int((column >= 0.5).sum()), "negative": int((column < 0.5).sum())}
            for head, column in zip(self.heads, self.labels.T, strict=True)
        }

    def summary(self) -> dict[str, Any]:
        """Sizes, and a hash that identifies the data without revealing it."""
        digest = hashlib.sha256(json.dumps([self.texts, self.heads, self.labels.tolist()]).encode())
        return {"pairs": len(self), "heads": self.counts(), "fingerprint": digest.hexdigest()[:16]}

    def to_dataset(self) -> "Dataset":
        """The columns `text_a`, `text_b` and `labels`, with -100 for a blank, as a Trainer takes them."""
        from datasets import Dataset

        texts = {name: [pair[side] for pair in self.texts] for side, name in enumerate(("text_a", "text_b"))}
        return Dataset.from_dict(texts | {"labels": np.nan_to_num(self.labels, nan=-100).tolist()})
