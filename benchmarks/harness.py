"""What the benchmarks share: their command line, results that are saved as they come, and trained models."""

import argparse
import json
import os
import platform
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import likewise
from likewise.data.pairs import Pairs
from likewise.evaluation.evaluating import answer
from likewise.evaluation.metrics import Answers
from likewise.storage.staging import new_file

from . import tables
from .splits import Task, tasks

SEEDS = (0, 1, 2)
# What the switch --avx2 does, in the benchmarks that have it.
AVX2 = "keep the figures apart, as those of a run under hide_avx512.c"


def _rounded(value: Any) -> Any:
    return json.loads(json.dumps(value, default=float), parse_float=lambda text: float(f"{float(text):.6g}"))


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    libraries = {name: version(name) for name in ("torch", "transformers", "sentence-transformers", "onnxruntime")}
    return {"processor": model[1] if model else platform.processor(), "cores": os.cpu_count(), **libraries}


def plain_answers(matcher: likewise.Matcher, pairs: Pairs) -> Answers:
    """With the texts in one order alone."""
    result = matcher.predict(pairs.texts)
    return Answers(result.probabilities, result.matches, result.matches)


class Bench:
    """A figure that is in the results file is not measured again: delete it there to repeat it."""

    def __init__(self, name: str, description: str | None, **switches: str) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="the folder of data sets")
        parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"), help="where models are kept")
        parser.add_argument("--only", default="", help="measure only the figures whose names match this pattern")
        parser.add_argument("--peers", default="python", help="the Python of the environment that holds other tools")
        for switch, meaning in switches.items():
            parser.add_argument(f"--{switch}", action="store_true", help=meaning)
        self.args = parser.parse_args()
        self.data, self.work, self.tasks = self.args.data, self.args.work, tasks(self.args.data)
        self.work.mkdir(parents=True, exist_ok=True)
        name += "".join(f"-{switch}" for switch in switches if vars(self.args)[switch])
        self.file, self.results = tables.RESULTS / f"{name}.json", tables.results(name)
        self.results.setdefault("machine", machine())

    def measure(self, key: str, run: Callable[..., Any], *arguments: Any, needed: bool = False) -> Any:
        """`needed` says that another figure depends on this one, whatever --only says."""
        if key not in self.results and (needed or re.search(self.args.only, key)):
            self.results[key] = _rounded(run(*arguments))
            print(key, self.results[key], flush=True)
            with new_file(self.file.resolve()) as file:
                file.write_text(json.dumps(self.results, indent=1, sort_keys=True) + "\n", encoding="utf-8")
        return self.results.get(key)

    def model(
        self, task: Task, name: str = "default", seed: int = 0, data: Pairs | None = None, **settings: Any
    ) -> Path:
        """The folder of our model after one epoch, trained now unless it is there."""
        folder = self.work / f"{task.name}-{name}-{seed}"
        if not folder.exists():
            defaults: dict[str, Any] = {
                "backbone": task.backbone,
                "epochs": 1,
                "implies": list(task.implies),
                "seed": seed,
            }
            likewise.train(data or task.train, folder, dev=task.dev, resume=True, **defaults | settings)
        return folder

    def kept_answers(self, name: str, make: Callable[[], Answers]) -> Answers:
        file = self.work / "answers" / f"{name}.npy"
        if not file.exists():
            answers = make()
            file.parent.mkdir(exist_ok=True)
            np.save(file, np.array(answers))
        probabilities, matches, swapped = np.load(file)
        return Answers(probabilities, matches == 1, swapped == 1)

    def answers(self, folder: Path, pairs: Pairs, both_orders: bool = False) -> Answers:
        """Of a model whose heads are yes/no."""

        def make() -> Answers:
            matcher = likewise.Matcher.from_pretrained(folder)
            return answer(matcher.scorer, pairs)[0] if both_orders else plain_answers(matcher, pairs)

        return self.kept_answers(f"{folder.name}-{pairs.summary()['fingerprint']}-{both_orders}", make)
