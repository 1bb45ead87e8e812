"""Our default recipe against the peer's best: the same backbone and pairs, for one epoch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, precision_recall_curve

from likewise import read_pairs
from likewise.data.pairs import Pairs
from likewise.evaluation.metrics import Answers
from likewise.evaluation.thresholds import best_f1_threshold
from likewise.kinds.yes_no import YesNo
from likewise.training.linear import fit_calibration

from . import peer
from .harness import Bench
from .splits import ENGLISH, MULTILINGUAL, Task
from .yes_no import mean_metrics, paired_gain

RATES = (2.5e-5, 5e-5, 1e-4, 2e-4, 4e-4)
FIRST_RATE = 1e-4
FEW_PAIRS = 200
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "cross": {"architecture": "cross"},
    "quick": {"recipe": "quick", "epochs": 0},
}


def peer_folder(bench: Bench, task: Task, recipe: str, rate: float, seed: int, head: str) -> Path:
    folder = bench.work / f"{task.name}-{recipe}-{rate:g}-{seed}-{head}"
    if not folder.exists():
        pairs, scratch = task.train.for_heads([head]), bench.work / "scratch"
        model = peer.train(recipe, task.backbone, pairs, rate, seed, scratch, task.peer_length)
        model.save(str(bench.work / "unfinished"), create_model_card=False)
        (bench.work / "unfinished").rename(folder)
    return folder


def _peer_scores(model: peer.Peer, pairs: Pairs, head: str) -> tuple[np.ndarray, np.ndarray]:
    own = pairs.of_head(head)
    return peer.score(model, own.texts).astype(float), own.labels[:, 0]


def peer_on_dev(bench: Bench, task: Task, recipe: str, rate: float) -> dict[str, float]:
    figures = []
    for head in task.train.heads:
        model = peer.load(recipe, peer_folder(bench, task, recipe, rate, 0, head))
        scores, labels = _peer_scores(model, task.dev, head)
        precision, recall, _ = precision_recall_curve(labels, scores)
        figures.append(
            [np.max(2 * precision * recall / (precision + recall + 1e-9)), average_precision_score(labels, scores)]
        )
    return dict(zip(("f1", "average_precision"), np.mean(figures, axis=0), strict=True))


def best_recipe_and_rate(recipes: Sequence[str], quality: Callable[[str, float], float]) -> tuple[str, float]:
    """The best recipe at the first rate, and then its rate halved or doubled for as long as dev improves."""
    recipe, rate = max(recipes, key=lambda recipe: quality(recipe, FIRST_RATE)), FIRST_RATE
    while True:
        at = RATES.index(rate)
        better = max(RATES[max(0, at - 1) : at + 2], key=lambda rate: quality(recipe, rate))
        if quality(recipe, better) <= quality(recipe, rate):
            return recipe, rate
        rate = better


def choose_peer(bench: Bench, task: Task) -> tuple[str, float]:
    """By the mean of F1 and average precision on dev."""

    def quality(recipe: str, rate: float) -> float:
        key = f"{task.name}/dev/{recipe}/{rate:g}"
        return sum(bench.measure(key, peer_on_dev, bench, task, recipe, rate, needed=True).values())

    return best_recipe_and_rate((peer.CROSS_ENCODER, *peer.BI_ENCODER_LOSSES), quality)


def _peer_answers(bench: Bench, task: Task, recipe: str, rate: float, seed: int) -> Answers:
    probabilities, matches = np.zeros(task.test.labels.shape), np.zeros(task.test.labels.shape, dtype=bool)
    for at, head in enumerate(task.train.heads):
        model = peer.load(recipe, peer_folder(bench, task, recipe, rate, seed, head))
        (dev, labels), (test, _) = (_peer_scores(model, pairs, head) for pairs in (task.dev, task.test))
        if recipe == peer.CROSS_ENCODER:
            dev, test = (logit(scores.clip(1e-7, 1 - 1e-7)) for scores in (dev, test))
        scale, shift = fit_calibration(YesNo(), dev[:, None], YesNo().calibration_targets(labels[:, None]))
        probabilities[~np.isnan(task.test.labels[:, at]), at] = expit(scale * test + shift)
        matches[:, at] = probabilities[:, at] >= best_f1_threshold(expit(scale * dev + shift), labels)
    return Answers(probabilities, matches, matches)


def peer_answers(bench: Bench, task: Task, recipe: str, rate: float, seed: int) -> Answers:
    """On test. The peer has no calibration or threshold of its own, so it gets ours, fitted on the same dev pairs."""
    name = f"peer-{task.name}-{recipe}-{rate:g}-{seed}"
    return bench.kept_answers(name, lambda: _peer_answers(bench, task, recipe, rate, seed))


def against_peer(bench: Bench, task: Task) -> dict[str, Any]:
    recipe, rate = choose_peer(bench, task)
    ours = [bench.answers(bench.model(task, seed=seed), task.test) for seed in task.seeds]
    theirs = [peer_answers(bench, task, recipe, rate, seed) for seed in task.seeds]
    return {
        "pairs": len(task.test),
        "peer_recipe": recipe,
        "peer_rate": rate,
        "ours": [mean_metrics(answers, task.test.labels) for answers in ours],
        "peer": [mean_metrics(answers, task.test.labels) for answers in theirs],
        "gain": paired_gain(ours, theirs, task.test.labels),
    }


def ours_on_test(bench: Bench, task: Task, name: str) -> dict[str, float]:
    return mean_metrics(bench.answers(bench.model(task, name, **VARIANTS[name]), task.test), task.test.labels)


def cut_in_three(task: Task, file: Path, train: int, dev: int, test: int) -> Task:
    """For a set that is one file: so many pairs of each split, in its order."""
    pairs, ends = read_pairs(file), np.cumsum([0, train, dev, test])
    task.train, held_out, tested = (pairs.select(range(len(pairs))[start:end]) for start, end in pairwise(ends))
    task.dev, task.test = held_out.without(task.train), tested.without(task.train)
    return task


def lcqmc_task(bench: Bench) -> Task:
    return cut_in_three(Task("lcqmc", MULTILINGUAL, None, {}), bench.data / "lcqmc/pairs.txt", 4000, 800, 3000)


def compared_tasks(bench: Bench) -> list[Task]:
    """The three sets that the recipes were chosen on, then MRPC, which was left out, and the small case."""
    mrpc = Task("mrpc", ENGLISH, None, {}, seeds=(0,))
    cut_in_three(mrpc, bench.data / "mrpc/msr_paraphrase_train.txt", 2000, 500, 1576)
    return [*bench.tasks.values(), mrpc, replace(bench.tasks["quora"], name="few", size=FEW_PAIRS)]


def main() -> None:
    bench = Bench("accuracy", __doc__)

    def variants(task: Task, *names: str) -> None:
        for name in names:
            bench.measure(f"{task.name}/test/{name}", ours_on_test, bench, task, name)

    for task in compared_tasks(bench):
        bench.measure(f"{task.name}/against peer", against_peer, bench, task)
    quora = bench.tasks["quora"]
    for task in (quora, bench.tasks["paws"]):
        variants(task, "default", "cross")
    plain = replace(quora, name="distilbert", backbone="distilbert/distilbert-base-uncased", size=3000)
    for task in (plain, lcqmc_task(bench)):
        variants(task, "default", "quick")


if __name__ == "__main__":
    main()
