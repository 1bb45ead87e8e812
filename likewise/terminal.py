"""Notes and progress, on stderr. Users' text is shown as text, never as escape codes or markup."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

LINES_SHOWN = 10  # of the lines that share a fault

# Is told how many items have just been done.
Tick = Callable[[int], None]

log = logging.getLogger("likewise")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def is_main_process() -> bool:
    return rank() <= 0


def note(message: str) -> None:
    """Something the user should know; Python prints it unless the "likewise" logger is set otherwise."""
    if is_main_process():
        with tqdm.external_write_mode(sys.stderr):
            log.warning(printable(message))


@contextmanager
def progress(description: str, unit: str, delay: float = 0) -> Iterator[Callable[[int, int | None], None]]:
    """A bar with the time left. Call what it yields with the count done so far and the total, if that is known."""
    with tqdm(desc=description, unit=unit, disable=not is_main_process(), delay=delay, mininterval=1) as bar:

        def show(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


@contextmanager
def counting(description: str, unit: str, expected: int) -> Iterator[Tick]:
    """A bar for work that may turn out to be more than `expected`. Call what it yields with each count done."""
    with progress(description, unit, delay=1) as show:
        done = 0

        def tick(count: int) -> None:
            nonlocal done
            done += count
            show(done, max(expected, done))

        yield tick


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hide transformers' load reports and bars: what matters in them, a missing weight, is raised as an error."""
    from transformers.utils import logging as transformers_logging

    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    # transformers 4, which Inference Endpoints run, has no such hook.
    set_hook = getattr(transformers_logging, "set_tqdm_hook", lambda _: None)
    hook = set_hook(lambda make, args, kwargs: make(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        set_hook(hook)
