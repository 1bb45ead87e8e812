"""Time and peak memory."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def fastest(runs: dict[str, Callable[[], object]], rounds: int = 2) -> dict[str, float]:
    """Each contender's best time, in seconds. They take turns, so that a slow moment doesn't fall on one of them."""
    seconds = dict.fromkeys(runs, float("inf"))
    for name in [*runs] * rounds:
        start = time.perf_counter()
        runs[name]()
        seconds[name] = min(seconds[name], time.perf_counter() - start)
    return seconds


def _measured(run: Callable[[], object]) -> dict[str, float]:
    seconds = fastest({"run": run}, rounds=1)["run"]
    # Not getrusage: its peak starts from that of the parent.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": seconds, "peak_gb": int(kilobytes) * 1024 / 1e9}


def in_new_process(run: Any) -> dict[str, float]:
    """The time of a picklable call, without the imports, and its process's peak memory. Needs Linux."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, run).result()
