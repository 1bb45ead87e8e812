"""Training and prediction speed beside the peer, in one run. Run it on an idle machine."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import likewise
from likewise import Matcher
from likewise.training.workflows.train import train

from . import peer
from .accuracy import FIRST_RATE
from .harness import Bench
from .other_tools import run_elsewhere
from .splits import Task
from .timing import fastest, in_new_process
from .yes_no import mean_metrics

PEER_BI = "OnlineContrastiveLoss"
_TIMED_PAIRS = 1000
_STUDENTS: dict[str, Any] = {"student": {}, "one-layer": {"layers": 1, "width": 0.17}}


def training(bench: Bench, task: Task) -> dict[str, Any]:
    """Ours includes the probe, calibration, metrics, card and saving; the peer's is loading and training alone."""
    scratch = bench.work / "scratch"
    ours = partial(train, task.train, scratch / "timed", dev=task.dev, backbone=task.backbone, epochs=1, overwrite=True)
    runs = {
        "peer": partial(peer.train, PEER_BI, task.backbone, task.train, FIRST_RATE, 0, scratch),
        "default": ours,
    }
    figures = {name: in_new_process(run) for name, run in runs.items()}
    return {name: own | {"ratio": figures["peer"]["seconds"] / own["seconds"]} for name, own in figures.items()}


def student(bench: Bench, task: Task, name: str = "student") -> Path:
    folder = bench.work / f"{task.name}-{name}"
    if not folder.exists():
        likewise.distill(bench.model(task), task.train, folder, dev=task.dev, resume=True, **_STUDENTS[name])
    return folder


def int8(folder: Path) -> Path:
    exported = folder.with_name(f"{folder.name}-int8")
    if not exported.exists():
        likewise.export(folder, exported, int8=True)
    return exported


def folders_of(bench: Bench, task: Task) -> dict[str, Path]:
    default, small, smallest = bench.model(task), student(bench, task), student(bench, task, "one-layer")
    exports = {"int8": int8(default), "student int8": int8(small), "one-layer int8": int8(smallest)}
    return {"default": default, "student": small} | exports


def accuracy(bench: Bench, task: Task) -> dict[str, Any]:
    folders, figures = folders_of(bench, task), dict[str, Any]()
    answers = {name: bench.answers(folder, task.test) for name, folder in folders.items()}
    for name, folder in folders.items():
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        figures[name] = {"f1": mean_metrics(answers[name], task.test.labels)["f1"], "megabytes": megabytes}
    for name, original in {"int8": "default", "student int8": "student"}.items():
        figures[name]["decisions_changed"] = (answers[original].verdicts != answers[name].verdicts).mean()
    return figures


def anew(matcher: Matcher, run: Callable[[Matcher], object]) -> None:
    """Texts that were read in the last round would be found in a cache."""
    if reader := matcher.scorer.encoder.backend.detail_reader:
        reader.parse_short.cache_clear()
        reader.parse_long.cache_clear()
    run(matcher)


def prediction(bench: Bench, task: Task) -> dict[str, Any]:
    """Pairs a second."""
    pairs, folders = task.test.texts[:_TIMED_PAIRS], folders_of(bench, task)
    matchers = {name: Matcher.from_pretrained(folder) for name, folder in folders.items()}
    matchers["bf16"] = Matcher.from_pretrained(folders["default"], dtype="bfloat16")
    theirs = run_elsewhere(bench.args.peers, "sentence_transformers", backbone=task.backbone, pairs=pairs)
    runs = {name: partial(anew, matcher, lambda each: each.predict(pairs)) for name, matcher in matchers.items()}
    sides = {"ours": fastest(dict(runs), rounds=3), "peer": theirs}
    return {side: {name: len(pairs) / own for name, own in seconds.items()} for side, seconds in sides.items()}


def start_up(bench: Bench, task: Task) -> dict[str, float]:
    first_answer = (
        f"import likewise; likewise.Matcher.from_pretrained({str(int8(bench.model(task)))!r}).predict(('a', 'b'))"
    )
    commands = {"help": ["-m", "likewise", "--help"], "export": ["-c", first_answer], "torch": ["-c", "import torch"]}
    run = partial(subprocess.run, check=True, capture_output=True)
    return fastest({name: partial(run, [sys.executable, *command]) for name, command in commands.items()}, rounds=3)


def main() -> None:
    bench = Bench("speed", __doc__)
    for figure in (accuracy, start_up, prediction, training):
        bench.measure(figure.__name__, figure, bench, bench.tasks["quora"])


if __name__ == "__main__":
    main()
