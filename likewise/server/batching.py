"""One thread runs the model. Pairs that wait for it are scored together."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..data.pairs import TextPair
from ..inputs.ragged import slices_under
from ..scoring.protocol import Judge, Scores

# A large request goes in parts of this size, so that small ones get their turn in between.
_CHARACTERS_IN_A_PART, _CHARACTERS_IN_A_BATCH, _CHARACTERS_FOR_A_PAIR = 16_000, 32_000, 20
_SHARE_LINGERED, _LONGEST_LINGER = 0.5, 0.02


def _size(pair: TextPair) -> int:
    return len(pair[0]) + len(pair[1]) + _CHARACTERS_FOR_A_PAIR


class _Part(NamedTuple):
    judge: Judge
    pairs: Sequence[TextPair]
    scores: asyncio.Future[Scores]


class Worker:
    """Whatever came while one batch ran is the next. A lone client never waits for a batch to fill."""

    def __init__(self, on_batch: Callable[[int], object]) -> None:
        self.on_batch, self._thread = on_batch, ThreadPoolExecutor(1)
        self._waiting = deque[_Part]()
        self._working: asyncio.Task[None] | None = None

    async def run[Result](self, job: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, job)

    def _next_batch(self) -> list[_Part]:
        batch, size = list[_Part](), 0
        while self._waiting and size < _CHARACTERS_IN_A_BATCH:
            if batch and self._waiting[0].judge is not batch[0].judge:
                break
            # The part of a client that has left is already cancelled.
            if not (part := self._waiting.popleft()).scores.done():
                batch.append(part)
                size += sum(map(_size, part.pairs))
        return batch

    async def _score(self, batch: list[_Part]) -> None:
        pairs, start = [pair for part in batch for pair in part.pairs], 0
        self.on_batch(len(pairs))
        try:
            logits, truncated = await self.run(lambda: batch[0].judge.score(pairs))
        except Exception as error:
            for part in (part for part in batch if not part.scores.done()):
                part.scores.set_exception(error)
            return
        for part in batch:
            own, start = slice(start, start + len(part.pairs)), start + len(part.pairs)
            if not part.scores.done():
                part.scores.set_result(Scores(logits[own], truncated[own]))

    async def _linger(self, expected: int, seconds: float) -> None:
        """Clients that were just answered soon ask again. With no pause, they would stay in two small batches."""
        end = time.perf_counter() + min(seconds, _LONGEST_LINGER)
        while expected > 1 and len(self._waiting) < expected and time.perf_counter() < end:
            await asyncio.sleep(0.0005)

    async def _work(self) -> None:
        while batch := self._next_batch():
            start = time.perf_counter()
            await self._score(batch)
            await self._linger(len(batch) + len(self._waiting), _SHARE_LINGERED * (time.perf_counter() - start))

    async def score(self, judge: Judge, pairs: Sequence[TextPair]) -> Scores:
        scored = []
        for part in list(slices_under(_CHARACTERS_IN_A_PART, list(map(_size, pairs)))) or [slice(0)]:
            self._waiting.append(waiting := _Part(judge, pairs[part], asyncio.get_running_loop().create_future()))
            if self._working is None or self._working.done():
                self._working = asyncio.create_task(self._work())
            scored.append(await waiting.scores)
        return Scores(*map(np.concatenate, zip(*scored, strict=True)))
