"""Evaluates the two-head Sohu model, publishes it to a stand-in Hub on loopback, and loads it back with AutoModel."""

import json
import os
import subprocess
import sys
from typing import Any

import numpy as np

from likewise import Matcher
from tests.hub import TOKEN, Hub

from .harness import Bench

_LOAD = """
import json, sys
sys.modules["likewise"] = None
from transformers import AutoModel, AutoTokenizer
model, tokenizer = (auto.from_pretrained("me/sohu", trust_remote_code=True) for auto in (AutoModel, AutoTokenizer))
print(model(**tokenizer(*json.load(sys.stdin), padding=True, return_tensors="pt")).logits.sigmoid().tolist())
"""


def round_trip(bench: Bench) -> dict[str, Any]:
    task, hub = bench.tasks["sohu"], Hub()
    folder, pairs = bench.model(task), task.test.texts[:64]
    settings = {
        "HF_ENDPOINT": hub.url,
        "HF_TOKEN": TOKEN,
        "HF_HOME": str(bench.work / "scratch/hub"),
        "HF_HUB_DISABLE_XET": "1",
    }

    def run(*arguments: object, stdin: str = "") -> str:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, env=os.environ | settings, text=True, stdout=subprocess.PIPE, check=True
        ).stdout

    exclusions = [part for file in task.files["train"] for part in ("--exclude", file)]
    report = json.loads(run("-m", "likewise", "evaluate", folder, *task.files["test"], *exclusions, "--json"))
    run("-m", "likewise", "publish", folder, "me/sohu")
    loaded = json.loads(run("-c", _LOAD, stdin=json.dumps(list(zip(*pairs, strict=True)))))
    return {
        "f1": {head: figures["f1"] for head, figures in report["heads"].items()},
        "commits": hub.repos["me/sohu"].commits,
        "largest_difference": np.abs(Matcher.from_pretrained(folder).predict(pairs).probabilities - loaded).max(),
    }


if __name__ == "__main__":
    benchmark = Bench("round_trip", __doc__)
    benchmark.measure("sohu", round_trip, benchmark)
