"""Texts as the small vectors that find candidates: one for each window, in int8."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..portable.ragged import offsets_of, slices_under
from ..processes import gathered, my_share
from ..scoring.model import ModelScorer
from ..storage.staging import new_file
from ..terminal import counting, note
from .vectors import in_int8

_CHARACTERS_AT_ONCE = 250_000


def note_cut(model: ModelScorer, count: int) -> None:
    if count:
        note(f"Texts of which only the first {model.reader.limit:,} tokens are read: {count:,}.")


@dataclass(frozen=True)
class Encoder:
    """Gives each text's vectors as bytes.

    Attributes:
        progress: a folder that keeps each finished part, so that a run which was killed goes on from there.
        is_shared: whether a launcher's processes all make the same call, and may share its work.
    """

    model: ModelScorer
    progress: Path | None = None
    is_shared: bool = False

    @property
    def width(self) -> int:
        return self.model.settings.hidden_size * len(self.model.settings.pooling)

    def _encoded(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, int]:
        """The vectors, each text's number of them, and how many texts were cut."""
        tokens = self.model.tokenizer(texts)
        encoded = self.model.encode(tokens, np.float16)
        cut = sum(len(ids) > self.model.reader.limit for ids in tokens)
        return in_int8(encoded.windows), np.diff(encoded.window_offsets), cut

    def _part(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, int]:
        if self.progress is None:
            return self._encoded(texts)
        name = hashlib.sha256(json.dumps([self.model.fingerprint(as_saved=True), *texts]).encode()).hexdigest()
        if not (file := self.progress / f"{name}.npz").exists():
            with new_file(file) as staged, staged.open("wb") as stream:
                np.savez(stream, *self._encoded(texts))
        with np.load(file) as kept:
            return kept["arr_0"], kept["arr_1"], int(kept["arr_2"])

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        parts = [order[part] for part in slices_under(_CHARACTERS_AT_ONCE, [len(texts[at]) + 1 for at in order])]
        mine, done = parts[my_share(len(parts))] if self.is_shared else parts, []
        with counting("Encoding", "text", sum(map(len, mine))) as tick:
            for part in mine:
                done.append(self._part([texts[at] for at in part]))
                tick(len(part))
        done, result = gathered(done) if self.is_shared else done, [b""] * len(texts)
        for part, (vectors, counts, _) in zip(parts, done, strict=True):
            for at, (start, end) in zip(part, pairwise(offsets_of(counts).tolist()), strict=True):
                result[at] = vectors[start:end].tobytes()
        note_cut(self.model, sum(cut for _, _, cut in done))
        return result


def stacked(vectors: Sequence[bytes], width: int) -> tuple[np.ndarray, np.ndarray]:
    """All vectors as one array, and the place of the text that owns each."""
    counts = np.fromiter(map(len, vectors), dtype=int, count=len(vectors)) // width
    return np.frombuffer(b"".join(vectors), dtype=np.int8).reshape(-1, width), np.repeat(np.arange(len(counts)), counts)
