"""Training and prediction speed beside the peer, in one run. Run it on an idle machine."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch

import likewise
from likewise import Matcher
from likewise.modeling.kernels import linear
from likewise.training.workflows.train import train

from . import peer
from .accuracy import FIRST_RATE, peer_folder
from .harness import Bench
from .splits import Task
from .timing import fastest, in_new_process
from .yes_no import mean_metrics

PEER_BI = "OnlineContrastiveLoss"
_TIMED_PAIRS = {"quora": 3000, "sohu": 500}


def training(bench: Bench, task: Task) -> dict[str, Any]:
    """Ours includes the probe, calibration, metrics, card and saving; the peer's is loading and training alone."""
    scratch = bench.work / "scratch"
    ours = partial(train, task.train, scratch / "timed", dev=task.dev, backbone=task.backbone, epochs=1, overwrite=True)
    runs = {
        "peer": partial(peer.train, PEER_BI, task.backbone, task.train, FIRST_RATE, 0, scratch),
        "default": ours,
        "fp32": partial(ours, mixed_precision=False),
    }
    figures = {name: in_new_process(run) for name, run in runs.items()}
    return {name: own | {"ratio": figures["peer"]["seconds"] / own["seconds"]} for name, own in figures.items()}


def load_peer(bench: Bench, task: Task, recipe: str) -> peer.Peer:
    """Speed doesn't depend on the weights, so the bi-encoder is the backbone as it comes."""
    if recipe == peer.CROSS_ENCODER:
        return peer.load(recipe, peer_folder(bench, task, recipe, FIRST_RATE, 0, task.train.heads[0]))
    model = peer.load(recipe, task.backbone)
    model.max_seq_length = peer.MAX_LENGTH
    return model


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


def prediction(bench: Bench, task: Task) -> dict[str, Any]:
    """The peer is timed on one head, and ours on all of them. The pairs are spread evenly over the test set."""
    pairs = task.test.texts[:: -(-len(task.test) // _TIMED_PAIRS[task.name])]
    folders = {"default": bench.model(task), "cross": bench.model(task, "cross", architecture="cross")}
    folders |= {
        "int8": int8(folders["default"]),
        "student": student(bench, task),
        "student int8": int8(student(bench, task)),
    }
    matchers = {name: Matcher.from_pretrained(folder) for name, folder in folders.items()}
    runs: dict[str, Any] = {
        recipe: partial(peer.score, load_peer(bench, task, recipe), pairs) for recipe in (peer.CROSS_ENCODER, PEER_BI)
    }
    seconds = fastest(runs | {name: partial(matcher.predict, pairs) for name, matcher in matchers.items()})
    figures: dict[str, Any] = {
        name: {
            "pairs_per_second": len(pairs) / own,
            "over_cross_encoder": seconds[peer.CROSS_ENCODER] / own,
        }
        for name, own in seconds.items()
    }
    for name, folder in folders.items():
        figures[name] |= mean_metrics(bench.answers(folder, task.test), task.test.labels)
    for name, original in {"int8": "default", "student int8": "student"}.items():
        before, after = (bench.answers(folders[each], task.test) for each in (original, name))
        alone = [matchers[name].predict([pair]).probabilities[0] for pair in task.test.texts[:200]]
        figures[name]["decisions_changed"] = (before.verdicts != after.verdicts).mean()
        figures[name]["batch_dependence"] = abs(after.probabilities[:200] - alone).max()
    return figures | {"limit": _share_of_limit(matchers["default"], pairs, seconds["default"])}


@torch.no_grad()
def _share_of_limit(matcher: Matcher, pairs: list[tuple[str, str]], seconds: float) -> dict[str, float]:
    """The encoder's matrix products for these texts, against the best rate of one large fp32 product."""
    scorer, layer, inputs = matcher.scorer.embedder, torch.nn.Linear(2048, 2048), torch.ones(2048, 2048)
    config = scorer.settings.encoder_config
    tokens = sum(len(ids) + 2 for ids in scorer.tokenizer(list({text for pair in pairs for text in pair})))
    weights = config.num_hidden_layers * config.hidden_size * (4 * config.hidden_size + 2 * config.intermediate_size)
    products = fastest({"torch": partial(layer, inputs), "oneDNN": partial(linear, layer, inputs)}, rounds=10)
    limit, reached = 2 * 2048**3 / min(products.values()) / 1e9, 2 * weights * tokens / seconds / 1e9
    return {
        "gflops": limit,
        "torch_gflops": 2 * 2048**3 / products["torch"] / 1e9,
        "reached": reached,
        "share": reached / limit,
    }


def start_up() -> dict[str, float]:
    commands = {"help": ["-m", "likewise", "--help"], "import": ["-c", "import likewise"]}
    run = partial(subprocess.run, check=True, capture_output=True)
    return fastest({name: partial(run, [sys.executable, *command]) for name, command in commands.items()}, rounds=5)


def main() -> None:
    bench = Bench("speed", __doc__)
    bench.measure("start-up", start_up)
    for name in _TIMED_PAIRS:
        bench.measure(f"{name}/prediction", prediction, bench, bench.tasks[name])
    bench.measure("quora/training", training, bench, bench.tasks["quora"])


if __name__ == "__main__":
    main()
