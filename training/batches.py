"""Which pairs form a batch, and how they become tensors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from ..kinds.kind import BLANK

_BATCHES_SORTED_TOGETHER = 8


@dataclass
class PairCollator:
    """Tokenizes rows of `text_a`, `text_b` and `labels`."""

    tokenizer: PreTrainedTokenizerBase

    def __call__(self, rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
        sides = ([row[name] for row in rows] for name in ("text_a", "text_b"))
        batch = dict(self.tokenizer(*sides, padding=True, truncation=True, return_tensors="np"))
        batch["labels"] = np.array([row["labels"] for row in rows], dtype=np.float32).reshape(len(rows), -1)
        return {name: torch.from_numpy(array) for name, array in batch.items()}


class WithFiller(torch.utils.data.Dataset):
    """The rows, and at position -1 one without labels. Accelerate would even out the last step by repeating rows."""

    def __init__(self, rows: Sequence[dict[str, Any]]) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: int) -> dict[str, Any]:
        if at >= 0:
            return self.rows[at]
        return {"text_a": "a", "text_b": "b", "labels": np.full_like(self.rows[0]["labels"], BLANK)}


@dataclass
class LengthGroupedOrder(torch.utils.data.Sampler[int]):
    """Shuffled steps of like length. The order depends on the seed and the epoch alone, so a resumed run repeats it."""

    lengths: np.ndarray
    step_size: int
    multiple: int
    seed: int
    current_epoch: Callable[[], int]

    def __len__(self) -> int:
        return len(self.lengths) + -len(self.lengths) % self.multiple

    def __iter__(self) -> Iterator[int]:
        generator = np.random.default_rng([self.seed, self.current_epoch()])
        order, whole = generator.permutation(len(self.lengths)), len(self.lengths) // self.step_size * self.step_size
        pool = np.arange(whole) // (self.step_size * _BATCHES_SORTED_TOGETHER)
        steps = order[np.lexsort([self.lengths[order[:whole]], pool])].reshape(-1, self.step_size)
        yield from generator.permutation(steps).ravel().tolist()
        yield from order[whole:].tolist()
        yield from [-1] * (len(self) - len(order))
