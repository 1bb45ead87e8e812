"""Texts as the small vectors that find candidates: one for each window, in int8."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ..inputs.ragged import offsets_of, slices_under
from ..processes import gathered, my_share
from ..scoring.executor import Executor
from ..terminal import Tick, counting, note
from .checkpoint import NOT_KEPT, Arrays, Checkpoint
from .vectors import in_int8

_CHARACTERS_AT_ONCE = 250_000


def note_cut(model: Executor, count: int) -> None:
    if count:
        note(f"Texts of which only the first {model.token_limit:,} tokens are read: {count:,}.")


@dataclass(frozen=True)
class Vectoriser:
    """Gives each text's vectors.

    Attributes:
        is_shared: whether a launcher's processes all make the same call, and may share its work.
        tick: is told how many texts have just been encoded. Without it, each call shows a bar of its own.
    """

    model: Executor
    checkpoint: Checkpoint = NOT_KEPT
    is_shared: bool = False
    tick: Tick | None = None

    def _encoded(self, texts: Sequence[str]) -> Arrays:
        vectors, counts, is_cut = self.model.embed(texts)
        return in_int8(vectors), counts, is_cut

    def _each_encoded(self, parts: list[list[str]]) -> Iterator[Arrays]:
        with nullcontext(self.tick) if self.tick else counting("Encoding", "text", sum(map(len, parts))) as tick:
            for part in parts:
                yield self.checkpoint.part(partial(self._encoded, part), "vectors", part)
                tick(len(part))

    def _in_parts(self, texts: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """The places of some texts of like length, their vectors, and each one's number of them."""
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        most = _CHARACTERS_AT_ONCE * self.model.batch_scale
        places = [order[part] for part in slices_under(most, [len(texts[at]) + 1 for at in order])]
        parts, cut = [[texts[at] for at in part] for part in places], 0
        done = self._each_encoded(parts[my_share(len(parts))] if self.is_shared else parts)
        for part, (vectors, counts, is_cut) in zip(places, gathered([*done]) if self.is_shared else done, strict=True):
            cut += int(is_cut.sum())
            yield part, vectors, counts
        note_cut(self.model, cut)

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        result = [b""] * len(texts)
        for part, vectors, counts in self._in_parts(texts):
            for at, (start, end) in zip(part, pairwise(offsets_of(counts).tolist()), strict=True):
                result[at] = vectors[start:end].tobytes()
        return result

    def stacked(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """All vectors as one array, and the place of the text that owns each."""
        # A bytearray grows in place, where joining arrays would hold them twice.
        content, owners = bytearray(), [np.zeros(0, dtype=int)]
        for part, vectors, counts in self._in_parts(texts):
            content += vectors.tobytes()
            owners.append(np.repeat(part, counts))
        return np.frombuffer(content, dtype=np.int8).reshape(-1, self.model.width), np.concatenate(owners)
