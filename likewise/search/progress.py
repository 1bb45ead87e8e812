"""Finished parts of a long job, kept so that a run which was killed goes on from there."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..scoring.protocol import Scorer
from ..storage.staging import new_file

Arrays = Sequence[np.ndarray]


class Progress:
    """For the work of one `scorer`. Without a `folder`, nothing is kept."""

    def __init__(self, folder: Path | None = None, scorer: Scorer | None = None) -> None:
        self.folder, self.model = folder, scorer.fingerprint(as_saved=True) if folder and scorer else ""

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


NOT_KEPT = Progress()
