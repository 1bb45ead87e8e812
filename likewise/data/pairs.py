"""The one table of labelled pairs that training and evaluation work on."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import LikewiseError
from ..kinds.kind import BLANK, Head, Heads, Kind, heads_of
from ..kinds.yes_no import YesNo
from ..tables.names import are_one_head
from ..terminal import note
from .texts import pair_key

if TYPE_CHECKING:
    from datasets import Dataset

TextPair = tuple[str, str]
# The numbers of two texts or records, the lower one first.
Edge = tuple[int, int]


def as_dataset(texts: Sequence[TextPair], labels: np.ndarray) -> "Dataset":
    from datasets import Dataset

    sides = {name: [pair[side] for pair in texts] for side, name in enumerate(("text_a", "text_b"))}
    return Dataset.from_dict(sides | {"labels": np.nan_to_num(labels, nan=BLANK).tolist()})


@dataclass(frozen=True)
class Pairs:
    """Pairs of texts with their labels.

    Attributes:
        labels: (pairs, heads): 1 or 0, a grade, or a class's position. NaN is a blank.
        origins: each pair's file and line.
        other_kinds: the kind of each head that is not yes/no.
    """

    texts: list[TextPair]
    heads: list[str]
    labels: np.ndarray
    origins: list[str]
    other_kinds: Mapping[str, Kind] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {head: self.other_kinds.get(head, YesNo()) for head in self.heads}

    @property
    def outputs(self) -> list[Head]:
        return heads_of(self.kinds)

    @property
    def all_texts(self) -> list[str]:
        return [text for pair in self.texts for text in pair]

    def select(self, rows: Sequence[int] | np.ndarray) -> "Pairs":
        rows = np.asarray(rows, dtype=int)
        texts, origins = [self.texts[at] for at in rows], [self.origins[at] for at in rows]
        return replace(self, texts=texts, labels=self.labels[rows], origins=origins)

    def _labels_as(self, head: str, kind: Kind) -> np.ndarray:
        if head not in self.heads:
            return np.full(len(self), np.nan)
        source = self.kinds[head]
        try:
            if type(source) is not type(kind):
                raise ValueError(f"they were read as {source.name}, and the head is {kind.name}".replace("_", "/"))
            return kind.translate(self.labels[:, self.heads.index(head)], source)
        except ValueError as error:
            raise LikewiseError(f"The labels for {head!r} don't fit: {error}. Mend or rename that column.") from None

    def with_heads(self, heads: Heads) -> "Pairs":
        """Labels in the columns of `heads`, and in the terms of their kinds if those are given. Others are blank."""
        kinds = heads if isinstance(heads, Mapping) else {head: self.other_kinds.get(head, YesNo()) for head in heads}
        labels = np.array([self._labels_as(*each) for each in kinds.items()]).reshape(len(kinds), len(self)).T
        return Pairs(self.texts, list(kinds), labels, self.origins, kinds)

    def __add__(self, other: "Pairs") -> "Pairs":
        kinds = self.kinds
        for head, kind in other.kinds.items():
            kinds[head] = kind.joined(kinds[head]) if type(kinds.get(head)) is type(kind) else kinds.get(head, kind)
        labels = np.concatenate([self.with_heads(kinds).labels, other.with_heads(kinds).labels])
        return Pairs(self.texts + other.texts, list(kinds), labels, self.origins + other.origins, kinds)

    def named_as(self, heads: Heads) -> "Pairs":
        """A lone "is_duplicate" or the like stands for a model's lone head."""
        if not are_one_head(list(heads), self.heads):
            return self
        return replace(self, heads=list(heads), other_kinds=dict(zip(heads, self.kinds.values(), strict=True)))

    def for_heads(self, heads: Heads) -> "Pairs":
        """The pairs that label any of a model's heads."""
        named = self.named_as(heads)
        if not set(heads) & set(named.heads):
            raise LikewiseError(
                f"The labels are for {self.heads}, and the heads are {list(heads)}. Rename the columns."
            )
        if others := [head for head in named.heads if head not in heads]:
            note(f"The labels for {others} are left out: the heads are {list(heads)}.")
        pairs = named.with_heads(heads)
        return pairs if named is not self else pairs.select(np.flatnonzero(~np.isnan(pairs.labels).all(1)))

    def of_head(self, head: str) -> "Pairs":
        """The pairs that have a label for this head, with that label alone."""
        own = self.with_heads([head])
        return own.select(np.flatnonzero(~np.isnan(own.labels[:, 0])))

    def keys(self, symmetric: bool = True) -> list[tuple[str, ...]]:
        return [pair_key(*pair, symmetric) for pair in self.texts]

    def without(self, other: "Pairs") -> "Pairs":
        """The pairs of which `other` holds no copy."""
        known = set(other.keys())
        return self.select([at for at, key in enumerate(self.keys()) if key not in known])

    def groups(self) -> np.ndarray:
        """(pairs, heads): each label's group, such as its class, and -1 for a blank."""
        columns = zip(self.kinds.values(), self.labels.T, strict=True)
        groups = [np.where(np.isnan(column), -1, kind.groups(np.nan_to_num(column))) for kind, column in columns]
        return np.array(groups, dtype=int).reshape(len(self.heads), len(self)).T

    def counts(self) -> dict[str, dict[str, int]]:
        """For each head, how many labels are of each class."""
        columns = zip(self.kinds.items(), self.labels.T, strict=True)
        return {head: kind.counts(column[~np.isnan(column)]) for (head, kind), column in columns}

    def summary(self) -> dict[str, Any]:
        """Sizes, and a hash that identifies the data without revealing it."""
        digest = hashlib.sha256(json.dumps([self.texts, self.heads, self.labels.tolist()]).encode())
        return {"pairs": len(self), "heads": self.counts(), "fingerprint": digest.hexdigest()[:16]}

    def to_dataset(self) -> "Dataset":
        """The columns `text_a`, `text_b` and `labels`, with -100 for a blank, as a Trainer takes them."""
        return as_dataset(self.texts, self.labels)
