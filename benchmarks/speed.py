"""Training and prediction speed beside the peer, in one run. Run it on an idle machine."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

import likewise
from likewise import Matcher
from likewise.data.pairs import TextPair
from likewise.matcher import matcher_for
from likewise.scoring.starter import ENGLISH_READER
from likewise.training.workflows.train import train

from . import peer
from .accuracy import FIRST_RATE
from .harness import AVX2, Bench
from .made_up import write_csv
from .other_tools import run_elsewhere
from .splits import Task
from .timing import fastest, in_new_process
from .yes_no import mean_metrics

PEER_BI = "OnlineContrastiveLoss"
TRAINED = ("default", "student", "int8", "student int8", "small student int8")
_TIMED_PAIRS, _PAIRS_READ = 1000, 200


def training(bench: Bench, task: Task) -> dict[str, Any]:
    """Ours includes the probe, calibration, metrics, card and saving; the peer's is loading and training alone."""
    scratch = bench.work / "scratch"
    ours = partial(train, task.train, scratch / "timed", dev=task.dev, backbone=task.backbone, epochs=1, overwrite=True)
    theirs = partial(peer.train, PEER_BI, task.backbone, task.train, FIRST_RATE, 0, scratch)
    runs = {"peer": theirs, "peer, bf16": partial(theirs, bf16=True, use_cpu=True), "default": ours}
    figures = {name: in_new_process(run) for name, run in runs.items()}
    fastest_peer = min(figures[name]["seconds"] for name in ("peer", "peer, bf16"))
    return {name: own | {"ratio": fastest_peer / own["seconds"]} for name, own in figures.items()}


def student(bench: Bench, task: Task) -> Path:
    folder = bench.work / f"{task.name}-student"
    if not folder.exists():
        start = time.perf_counter()
        likewise.distill(bench.model(task), task.train, folder, dev=task.dev, resume=True)
        (bench.work / "distill-seconds").write_text(str(time.perf_counter() - start))
    return folder


def small_student(bench: Bench, task: Task) -> Path:
    if not (folder := bench.work / f"{task.name}-small-student").exists():
        teacher = bench.model(task, "best", recipe="best")
        likewise.distill(teacher, task.train, folder, dev=task.dev, layers=2, resume=True)
    return folder


def int8(folder: Path) -> Path:
    exported = folder.with_name(f"{folder.name}-int8")
    if not exported.exists():
        likewise.export(folder, exported, int8=True)
    return exported


def folder_of(bench: Bench, task: Task, name: str) -> Path:
    """Of one of `TRAINED`, made now unless it is there."""
    makers: dict[str, Callable[[Bench, Task], Path]] = {"student": student, "small student": small_student}
    folder = makers.get(name.removesuffix(" int8"), Bench.model)(bench, task)
    return int8(folder) if name.endswith("int8") else folder


def accuracy(bench: Bench, task: Task) -> dict[str, Any]:
    folders, figures = {name: folder_of(bench, task, name) for name in TRAINED}, dict[str, Any]()
    answers = {name: bench.answers(folder, task.test) for name, folder in folders.items()}
    for name, folder in folders.items():
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        figures[name] = {"f1": mean_metrics(answers[name], task.test.labels)["f1"], "megabytes": megabytes}
    figures["student"]["seconds to make"] = float((bench.work / "distill-seconds").read_text())
    for name, original in {"int8": "default", "student int8": "student"}.items():
        figures[name]["decisions_changed"] = (answers[original].verdicts != answers[name].verdicts).mean()
    return figures


def anew(matcher: Matcher, run: Callable[[Matcher], object]) -> None:
    """Texts and readings of the last round would be found in a cache."""
    if reader := matcher.scorer.encoder.backend.detail_reader:
        reader.parse_short.cache_clear()
        reader.parse_long.cache_clear()
    for stage in getattr(matcher.scorer, "stages", ()):
        stage._readings.clear()
    run(matcher)


def _rates(matchers: dict[str, Matcher], pairs: list[TextPair]) -> dict[str, float]:
    runs = {name: partial(anew, matcher, lambda each: each.predict(pairs)) for name, matcher in matchers.items()}
    return {name: len(pairs) / seconds for name, seconds in fastest(dict(runs), rounds=2).items()}


def prediction(bench: Bench, task: Task) -> dict[str, Any]:
    """Pairs a second. They are too few for worker processes to start."""
    pairs = task.test.texts[:_TIMED_PAIRS]
    matchers = {name: Matcher.from_pretrained(folder_of(bench, task, name)) for name in TRAINED}
    matchers |= {
        f"starter{', fast' * fast}": matcher_for(None, task.test.all_texts, fast=fast) for fast in (False, True)
    }
    theirs = run_elsewhere(bench.args.peers, "sentence_transformers", backbone=task.backbone, pairs=pairs)
    reading = run_elsewhere(bench.args.peers, "reader", name=ENGLISH_READER, pairs=pairs[:_PAIRS_READ])
    return {
        "ours": _rates(matchers, pairs),
        "peer": {name: len(pairs) / seconds for name, seconds in theirs.items()},
        "peer's reader": {name: _PAIRS_READ / seconds for name, seconds in reading.items()},
    }


def _on_cores(folder: Path, pairs: list[TextPair], cores: int, has_workers: bool) -> dict[str, float]:
    """The first third of the pairs starts any workers, and the rest is timed."""
    torch.set_num_threads(cores)
    matcher, third = Matcher.from_pretrained(folder), len(pairs) // 3
    run = matcher.predict if has_workers else matcher.scorer.score
    run(pairs[:third])
    start, own = time.perf_counter(), time.process_time()
    run(pairs[third:])
    return {"seconds": time.perf_counter() - start, "own seconds": time.process_time() - own}


def cores(bench: Bench, task: Task) -> dict[str, float]:
    """Pairs a second for the int8 student, and the share of one core's work that stays in the calling process."""
    folder, pairs, threads = int8(student(bench, task)), task.all_training_pairs.texts, torch.get_num_threads()
    ways = {"one core": (1, False), "threads": (threads, False), "processes": (threads, True)}
    found = {name: _on_cores(folder, pairs, *way) for name, way in ways.items()}
    rates = {name: (len(pairs) - len(pairs) // 3) / own["seconds"] for name, own in found.items()}
    return rates | {"serial share": found["processes"]["own seconds"] / found["one core"]["seconds"]}


def start_up(bench: Bench, task: Task) -> dict[str, float]:
    """The starter's pair is one that its reader reads."""
    pair = write_csv(bench.work / "scratch/pair.csv", ["text_a", "text_b"], [("How old is it?", "What is its age?")])
    predict = ["-m", "likewise", "predict"]
    commands: dict[str, list[Any]] = {
        "help": ["-m", "likewise", "--help"],
        "export": [*predict, int8(bench.model(task)), pair],
        "starter, fast": [*predict, pair, "--fast"],
        "starter": [*predict, pair],
        "torch": ["-c", "import torch"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    return fastest({name: partial(run, [sys.executable, *command]) for name, command in commands.items()}, rounds=4)


def main() -> None:
    bench = Bench("speed", __doc__, avx2=AVX2)
    for figure in (accuracy, start_up, prediction, cores, training):
        bench.measure(figure.__name__, figure, bench, bench.tasks["quora"])


if __name__ == "__main__":
    main()
