"""Other processes that hold a copy of a scorer and run calls on it: on this machine, or on a Ray cluster."""

import pickle
import signal
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol

from ..errors import LikewiseError, first_line, require_extra
from .scorer import Scorer

# It takes the scorer, and then its own arguments.
Call = Callable[..., Any]

_IDLE_SECONDS = 30


class Pool(Protocol):
    """`count` is its number of workers."""

    count: int

    def map(self, call: Call, arguments: Sequence[tuple[Any, ...]]) -> list[Any]: ...


_held: list[Scorer] = []


def _hold(pickled: bytes) -> None:
    # Ctrl-C is for the calling process, which then ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _held[:] = [pickle.loads(pickled)]


def _on_held(call: Call, arguments: tuple[Any, ...]) -> Any:
    return call(_held[0], *arguments)


class LocalPool:
    """Its workers end when they are idle, and start again when there is work. They don't import the user's script."""

    def __init__(self, scorer: Scorer, count: int, threads_each: int) -> None:
        from loky import ProcessPoolExecutor

        self.count = count
        self._processes = ProcessPoolExecutor(
            count,
            timeout=_IDLE_SECONDS,
            initializer=_hold,
            initargs=(pickle.dumps(scorer),),
            env=dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), str(threads_each)),
        )
        weakref.finalize(self, self._processes.shutdown, kill_workers=True)

    def map(self, call: Call, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        return list(self._processes.map(_on_held, [call] * len(arguments), arguments))


@lru_cache(1)
def _fetched(reference: Any) -> Scorer:
    import ray

    return pickle.loads(ray.get(reference))


def _on_fetched(references: list[Any], call: Call, arguments: tuple[Any, ...]) -> Any:
    return call(_fetched(references[0]), *arguments)


class RayPool:
    """Ray runs a call again if its worker dies."""

    def __init__(self, scorer: Scorer, address: str) -> None:
        require_extra("ray", "--ray", "ray")
        import ray

        try:
            if not ray.is_initialized():
                ray.init(address, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise LikewiseError(
                f"No Ray cluster answers at {address!r} ({first_line(error)}). Start one with `ray start --head`."
            ) from error
        self.count = max(1, int(ray.cluster_resources().get("CPU", 1)))
        # In a list, the reference reaches a task as it is, and so each worker fetches the scorer only once.
        self._task, self._references = ray.remote(_on_fetched), [ray.put(pickle.dumps(scorer))]

    def map(self, call: Call, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        import ray

        try:
            return ray.get([self._task.remote(self._references, call, each) for each in arguments])
        except LikewiseError as error:
            raise getattr(error, "cause", error) from None
