"""16 clients send single pairs to `likewise serve`, and to the peer behind a plain route. Run it on an idle machine."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from likewise import Matcher
from likewise.data.pairs import TextPair

from .harness import AVX2, Bench
from .speed import int8, student
from .splits import Task
from .timing import fastest

CLIENTS, TIMED, WARM_UP = 16, 2000, 100
_HEAD = "POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"


@contextmanager
def started(*arguments: Any) -> Iterator[tuple[int, int]]:
    """The server's port and process id."""
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield int(re.findall(r"1:(\d+)", process.stdout.readline())[0]), process.pid
        finally:
            process.kill()


def _send(port: int, pairs: Iterable[TextPair]) -> list[float]:
    """Each request's seconds. The clients share the server's cores, so they are as light as can be."""
    waiting, seconds = iter(pairs), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for pair in waiting:
            body, start = json.dumps({"pairs": [pair]}), time.perf_counter()
            writer.write(f"{_HEAD}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 200")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
            seconds.append(time.perf_counter() - start)
        writer.close()

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    asyncio.run(all_clients())
    return seconds


def _under_load(pairs: list[TextPair], *command: Any) -> dict[str, float]:
    with started(*command) as (port, _):
        _send(port, pairs[-WARM_UP:])
        start = time.perf_counter()
        median, slowest = 1000 * np.quantile(_send(port, pairs[:TIMED]), [0.5, 0.99])
        return {"pairs_per_second": TIMED / (time.perf_counter() - start), "median_ms": median, "p99_ms": slowest}


def load(bench: Bench, task: Task) -> dict[str, Any]:
    pairs = task.test.texts
    figures = {"CrossEncoder": _under_load(pairs, "benchmarks.peer_server", task.backbone)}
    for name, folder in {"default": bench.model(task), "int8": int8(bench.model(task))}.items():
        seconds = fastest({"batch": partial(Matcher.from_pretrained(folder).predict, pairs[:TIMED])}, rounds=1)["batch"]
        figures[name] = _under_load(pairs, "likewise", "serve", folder, "--port", 0) | {"batch_rate": TIMED / seconds}
    return figures


def memory(bench: Bench, task: Task) -> dict[int, float]:
    """Megabytes after so many requests, each with texts that are new. Needs Linux."""
    words, figures, done = [text.split()[-3:] for text in task.train.all_texts], {}, 0
    with started("likewise", "serve", int8(student(bench, task)), "--port", 0) as (port, process):
        for count in (10_000, 50_000, 100_000):
            _send(
                port,
                ((f"{' '.join(words[at % 9973])} {at}", f"{words[at % 7919][0]} {at}") for at in range(done, count)),
            )
            (kilobytes,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
            figures[done := count] = int(kilobytes) / 1000
    return figures


if __name__ == "__main__":
    serving = Bench("serving", __doc__, avx2=AVX2)
    for figure in (load, memory):
        serving.measure(figure.__name__, figure, serving, serving.tasks["quora"])
