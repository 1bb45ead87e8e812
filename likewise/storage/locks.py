"""One writer at a time for each path, across threads and processes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import LikewiseError


def hidden_beside(target: Path, purpose: str) -> Path:
    return target.with_name(f".{target.name}.{purpose}")


@contextmanager
def locked(target: Path, wait: bool) -> Iterator[None]:
    """The system lets go of the lock when its process dies. Without `wait`, a second writer is refused."""
    from filelock import FileLock, Timeout

    file = hidden_beside(target, "lock")
    lock = FileLock(file, timeout=-1 if wait else 0)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise LikewiseError(f"Another run is writing {target}. Wait for it, or choose another --output.") from None
    except OSError as error:
        raise LikewiseError(f"Can't write in {target.parent} ({error.strerror}). Choose another --output.") from error
    try:
        yield
    finally:
        # A waiter notices that the file it locked is gone, and tries again. On Windows filelock removes it.
        with suppress(OSError):
            file.unlink()
        lock.release()
