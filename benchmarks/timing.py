"""Time and peak memory."""

import json
import multiprocessing
import pkgutil
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener


def fastest(runs: dict[str, Callable[[], object]], rounds: int = 2) -> dict[str, float]:
    """Each contender's best time, in seconds. They take turns, so that a slow moment doesn't fall on one of them."""
    seconds = dict.fromkeys(runs, float("inf"))
    for name in [*runs] * rounds:
        start = time.perf_counter()
        runs[name]()
        seconds[name] = min(seconds[name], time.perf_counter() - start)
    return seconds


def peak_gb() -> float:
    # Not getrusage: its peak starts from that of the parent.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e9


def _measured(run: Callable[[], object]) -> dict[str, float]:
    return fastest({"seconds": run}, rounds=1) | {"peak_gb": peak_gb()}


def in_new_process(run: Any) -> dict[str, float]:
    """The time of a picklable call, without the imports, and its process's peak memory. Needs Linux."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, run).result()


def command_run(*arguments: object, call: str = "") -> dict[str, float]:
    """The time of a likewise command from start to end, and its peak memory. A page is stopped once it is ready.

    `call` is the dotted name of a function that the command calls, whose own time is then given too.
    """
    command, start = [sys.executable, "-m", __name__, call, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        if route := {"label": "next", "review": "state"}.get(str(arguments[0])):
            address = re.findall(r"http://\S+", process.stdout.readline())[0]
            build_opener(ProxyHandler({})).open(f"{address}/{route}").close()
            process.terminate()
        figures = process.stdout.read().splitlines()[-1]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return {"seconds": time.perf_counter() - start} | json.loads(figures)


def _clock(call: str, figures: dict[str, float]) -> None:
    owner_name, _, name = call.rpartition(".")
    owner = pkgutil.resolve_name(owner_name)
    function = getattr(owner, name)

    def clocked(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments, **options)
        figures["call_seconds"] = time.perf_counter() - start
        return result

    setattr(owner, name, clocked)


def _run_command(call: str) -> None:
    from likewise.cli import main

    figures: dict[str, float] = {}
    if call:
        _clock(call, figures)
    try:
        main()
    finally:
        print("\n" + json.dumps(figures | {"peak_gb": peak_gb()}))


if __name__ == "__main__":
    _run_command(sys.argv.pop(1))
