"""Finished parts of a long job, kept so that a run which was killed goes on from there."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..scoring.scorer import Scorer
from ..storage.staging import new_file

Arrays = Sequence[np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    """Without a `folder`, nothing is kept. `model` is the fingerprint of the one whose work it is."""

    folder: Path | None = None
    model: str = ""

    def for_model(self, scorer: Scorer) -> "Checkpoint":
        return Checkpoint(self.folder, scorer.fingerprint(as_saved=True)) if self.folder else self

    def part(self, compute: Callable[[], Arrays], *inputs: Any) -> Arrays:
        """`inputs` are all else that the result depends on, as arrays or as JSON's values."""
        if self.folder is None:
            return compute()
        digest = hashlib.sha256(self.model.encode())
        for each in inputs:
            digest.update(
                np.ascontiguousarray(each).data if isinstance(each, np.ndarray) else json.dumps(each).encode()
            )
        if (file := self.folder / f"{digest.hexdigest()}.npz").exists():
            with np.load(file) as kept:
                return list(kept.values())
        arrays = compute()
        with new_file(file) as staged, staged.open("wb") as stream:
            np.savez(stream, *arrays)
        return arrays


NOT_KEPT = Checkpoint()
