"""Which pairs and texts a model has seen, as hashes. They stay beside the model, and are never published."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..storage.layouts import SEEN
from .texts import pair_key, text_key


def _hashes(keys: Iterable[str]) -> np.ndarray:
    digests = b"".join(hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(digests, dtype="<u8")


def _of_pairs(pairs: Iterable[Sequence[str]]) -> np.ndarray:
    return _hashes("\n".join(pair_key(first, second)) for first, second in pairs)


def _none() -> np.ndarray:
    return _hashes([])


@dataclass(frozen=True)
class TrainingPairs:
    """A pair is recognised in any case, spacing or order.

    Attributes:
        pairs, texts: what the weights were trained on.
        tuned: the pairs that chose the calibration and thresholds.
        complete: False if the weights were also trained on pairs that are not recorded here.
    """

    pairs: np.ndarray = field(default_factory=_none)
    texts: np.ndarray = field(default_factory=_none)
    tuned: np.ndarray = field(default_factory=_none)
    complete: bool = False

    @classmethod
    def of(cls, pairs: Sequence[Sequence[str]], texts: Iterable[str] = ()) -> "TrainingPairs":
        every = {*texts, *(text for pair in pairs for text in pair)}
        return cls(np.unique(_of_pairs(pairs)), np.unique(_hashes(map(text_key, every))), complete=True)

    def __add__(self, other: "TrainingPairs") -> "TrainingPairs":
        merged = (np.union1d(getattr(self, name), getattr(other, name)) for name in ("pairs", "texts", "tuned"))
        return TrainingPairs(next(merged), next(merged), next(merged), self.complete and other.complete)

    def tuned_on(self, pairs: Sequence[Sequence[str]]) -> "TrainingPairs":
        return replace(self, tuned=np.unique(_of_pairs(pairs)))

    def was_trained_on(self, pairs: Sequence[Sequence[str]]) -> np.ndarray:
        return np.isin(_of_pairs(pairs), self.pairs)

    def overlap(self, pairs: Sequence[Sequence[str]]) -> dict[str, int]:
        """How many of these pairs were trained on, hold a text that was, and chose the thresholds."""
        known_texts = np.isin(_hashes(text_key(text) for pair in pairs for text in pair), self.texts)
        return {
            "trained_on": int(self.was_trained_on(pairs).sum()),
            "shared_texts": int(known_texts.reshape(-1, 2).any(1).sum()),
            "tuned_on": int(np.isin(_of_pairs(pairs), self.tuned).sum()),
            "recorded": self.complete,
        }

    def save(self, folder: Path, fingerprint: str | None) -> None:
        if len(self.texts) or len(self.tuned) or self.complete:
            np.savez(folder / SEEN, **vars(self), fingerprint=fingerprint or "")

    @classmethod
    def load(cls, folder: Path, fingerprint: str | None = None) -> "TrainingPairs":
        """With a `fingerprint`, a record that was saved with other weights counts as incomplete."""
        if not (folder / SEEN).is_file():
            return cls()
        with np.load(folder / SEEN, allow_pickle=False) as saved:
            complete = bool(saved["complete"]) and fingerprint in (None, str(saved["fingerprint"]))
            return cls(saved["pairs"], saved["texts"], saved["tuned"], complete)
