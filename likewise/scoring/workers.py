"""Small jobs side by side, each on one core.

That beats sharing each job among the cores: its numbers stay in the core's cache, and while one job is in Python,
which holds the interpreter, the others are in the runtime, which doesn't.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

Job = Callable[[], Any]

CORE_TOKENS = 512
_this_thread = threading.local()


def worker_number() -> int:
    """Of the worker that calls it, from 0."""
    return getattr(_this_thread, "worker", 0)


@dataclass(frozen=True)
class Workers:
    """How a runtime takes its work.

    Attributes:
        count: how many jobs run at once.
        most_tokens: the size of an encoder's job.
        on_start, on_end: called in each new thread, and in the caller's once all have ended.
    """

    count: int
    most_tokens: int = CORE_TOKENS
    on_start: Job = lambda: None
    on_end: Job = lambda: None

    def job_size(self, total: int, most: int) -> int:
        """Little work is still shared among all workers."""
        return min(most, 1 + total * 9 // (8 * self.count)) if self.count > 1 else most

    def _start(self, numbers: Iterator[int]) -> None:
        _this_thread.worker = next(numbers)
        self.on_start()

    def run(self, jobs: Sequence[Job], meanwhile: Sequence[Job] = ()) -> list[Any]:
        """The results of `jobs`. Those `meanwhile` give none, and are spread evenly among the others."""
        every = [*jobs, *meanwhile]
        if self.count == 1 or len(jobs) <= 1:
            return [job() for job in every][: len(jobs)]
        places = [at / len(kind) for kind in (jobs, meanwhile) for at in range(len(kind))]
        # New threads each time, because those of a pool would not outlive a fork.
        pool = ThreadPoolExecutor(self.count, initializer=self._start, initargs=(iter(range(self.count)),))
        try:
            futures = {at: pool.submit(every[at]) for at in sorted(range(len(every)), key=places.__getitem__)}
            return [futures[at].result() for at in range(len(every))][: len(jobs)]
        finally:
            pool.shutdown(cancel_futures=True)
            self.on_end()
