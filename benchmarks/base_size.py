"""The main rows of the two studies, on backbones of the size that they used and on every pair: one seed, one epoch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import likewise
from likewise import Matcher, Recipe
from likewise.evaluation.evaluating import latency
from likewise.training.backbones import CHINESE

from .harness import Bench
from .splits import Task
from .studies import quora_row

_ONE_EPOCH = {"epochs": 1, "checkpoint_steps": 100}


def _settings(recipe: str, **changes: Any) -> dict[str, Any]:
    return Recipe.load(recipe, **_ONE_EPOCH, **changes).model_dump(exclude={"seed", "implies"})


def quora(bench: Bench, name: str) -> dict[str, float]:
    task, paws = replace(bench.tasks["quora"], name="quora-base", size=None), bench.tasks["paws"]
    plain = _settings("quora", swap=False, r_drop=0)
    variants: dict[str, dict[str, Any]] = {
        "additive": plain | {"architecture": "bi", "head": "additive"},
        "cross": plain,
        "replay": _settings("quora") | {"replay": paws.all_training_pairs},
    }
    folder = bench.model(task, name, **variants[name])
    return quora_row(bench.answers(folder, task.test, True), bench.answers(folder, paws.test), task.test, paws.test)


def _sohu_model(bench: Bench, task: Task, name: str) -> Path:
    if name != "vote":
        # Swapping would make two epochs of one.
        return bench.model(task, name, **_settings("sohu", backbone=CHINESE, architecture=name, swap=False))
    if not (folder := bench.work / f"{task.name}-vote").exists():
        likewise.ensemble([_sohu_model(bench, task, each) for each in ("cross", "bi")], task.dev, folder, rule="vote")
    return folder


def sohu(bench: Bench, name: str) -> dict[str, float]:
    task = replace(bench.tasks["sohu"], name="sohu-base", size=None)
    said, figures = bench.answers(_sohu_model(bench, task, name), task.test).verdicts, {}
    for head, labels, matches in zip(task.test.heads, task.test.labels.T, said.T, strict=True):
        given = ~np.isnan(labels)
        figures[head] = 2 * (matches & (labels == 1)).sum() / (matches[given].sum() + labels[given].sum())
    return figures


def sohu_limits(bench: Bench, name: str) -> dict[str, float]:
    task = replace(bench.tasks["sohu"], name="sohu-base", size=None)
    scorer = Matcher.from_pretrained(_sohu_model(bench, task, name)).scorer
    return {"megabytes": scorer.size() / 1e6, "milliseconds": latency(scorer, task.test.texts)}


def main() -> None:
    bench = Bench("base_size", __doc__)
    for name in ("additive", "cross"):
        bench.measure(f"quora/{name}", quora, bench, name)
    for name in ("cross", "bi", "vote"):
        bench.measure(f"sohu/{name}", sohu, bench, name)
    bench.measure("quora/replay", quora, bench, "replay")
    for name in ("cross", "bi", "vote"):
        bench.measure(f"limits/{name}", sohu_limits, bench, name)


if __name__ == "__main__":
    main()
