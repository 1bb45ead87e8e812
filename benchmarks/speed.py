"""Training and prediction speed beside the peer, in one run. Run it on an idle machine."""

import subprocess
import sys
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
_TIMED_PAIRS, _DEDUPED = 1000, 10_000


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


def student(bench: Bench, task: Task) -> Path:
    folder = bench.work / f"{task.name}-student"
    if not folder.exists():
        likewise.distill(bench.model(task), task.train, folder, dev=task.dev, resume=True)
    return folder


def int8(folder: Path) -> Path:
    exported = folder.with_name(f"{folder.name}-int8")
    if not exported.exists():
        likewise.export(folder, exported, int8=True)
    return exported


def _folders(bench: Bench, task: Task) -> dict[str, Path]:
    folders = {"default": bench.model(task), "student": student(bench, task)}
    return folders | {"int8": int8(folders["default"]), "student int8": int8(folders["student"])}


def accuracy(bench: Bench, task: Task) -> dict[str, Any]:
    folders, figures = _folders(bench, task), dict[str, Any]()
    answers = {name: bench.answers(folder, task.test) for name, folder in folders.items()}
    for name, folder in folders.items():
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        figures[name] = {"f1": mean_metrics(answers[name], task.test.labels)["f1"], "megabytes": megabytes}
    for name, original in {"int8": "default", "student int8": "student"}.items():
        figures[name]["decisions_changed"] = (answers[original].verdicts != answers[name].verdicts).mean()
    return figures


def _predict_anew(matcher: Matcher, pairs: list[tuple[str, str]]) -> None:
    """Texts that were read in the last round would be found in a cache."""
    if reader := matcher.scorer.embedder.backend.detail_reader:
        reader.wording.cache_clear()
    matcher.predict(pairs)


def prediction(bench: Bench, task: Task) -> dict[str, Any]:
    """Pairs a second, and the seconds to dedupe."""
    pairs, texts = task.test.texts[:_TIMED_PAIRS], list(dict.fromkeys(task.train.all_texts))[:_DEDUPED]
    folders = _folders(bench, task) | {"no conflicts": bench.model(task, "frozen", conflicts=False, epochs=0)}
    matchers = {name: Matcher.from_pretrained(folder) for name, folder in folders.items()}
    theirs = run_elsewhere(bench.args.peers, "sentence_transformers", backbone=task.backbone, pairs=pairs, texts=texts)
    ours = fastest({name: partial(_predict_anew, matcher, pairs) for name, matcher in matchers.items()}, rounds=3)
    dedupe = fastest({name: partial(matchers[name].dedupe, texts) for name in ("int8", "student int8")}, rounds=1)
    dedupe["peer"] = theirs.pop("mining")
    rates = {
        side: {name: len(pairs) / own for name, own in seconds.items()}
        for side, seconds in (("ours", ours), ("peer", theirs))
    }
    return rates | {"dedupe": dedupe}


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
