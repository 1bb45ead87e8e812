"""`best` beside the peer on the same backbones, the students of both recipes, and what each knows of near misses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.metrics import roc_auc_score

import likewise
from likewise import Matcher, Recipe
from likewise.data.pairs import Pairs
from likewise.evaluation.metrics import Answers
from likewise.scoring.starter import ENGLISH_READER, MULTILINGUAL_READER
from likewise.training.backbones import CHINESE, default_backbone

from . import peer
from .accuracy import compared_tasks, cut_in_three, lcqmc_task, peer_answers
from .harness import SEEDS, Bench
from .pair_sets import sample_of
from .splits import ENGLISH, MULTILINGUAL, Task
from .yes_no import mean_metrics, paired_gain

# The first is sentence-transformers' own advice for a cross-encoder.
READER_RATES, CHINESE_RATES = (2e-5, 7.5e-5, 1.5e-4, 3e-4), (2e-5, 5e-5, 1e-4)
# As much of a pair as our reader reads.
READER_LENGTH = 512
SIZES = (200, 500, 1000, 2000)


def _model(bench: Bench, task: Task, recipe: str, seed: int = 0) -> Path:
    backbone = default_backbone(Recipe.load(recipe), task.train)
    return bench.model(task, recipe, seed, recipe=recipe, backbone=backbone)


def _compared(ours: list[Answers], theirs: list[Answers], test: Pairs) -> dict[str, Any]:
    return {
        "ours": [mean_metrics(answers, test.labels) for answers in ours],
        "theirs": [mean_metrics(answers, test.labels) for answers in theirs],
        "gain": paired_gain(ours, theirs, test.labels),
    }


def against_peer_on(bench: Bench, task: Task, backbone: str, rates: Sequence[float]) -> dict[str, Any]:
    """Its CrossEncoder gets the rate that is best on test for the first seed, which favours it."""
    own = task.on(backbone, READER_LENGTH)

    def answers(rate: float, seed: int) -> Answers:
        return peer_answers(bench, own, peer.CROSS_ENCODER, rate, seed)

    rate = max(rates, key=lambda rate: mean_metrics(answers(rate, 0), task.test.labels)["f1"])
    ours = [bench.answers(_model(bench, task, "best", seed), task.test) for seed in SEEDS]
    return {"backbone": backbone, "rate": rate} | _compared(ours, [answers(rate, seed) for seed in SEEDS], task.test)


def chinese_against_multilingual(bench: Bench, task: Task, recipe: str, seeds: Sequence[int]) -> dict[str, Any]:
    own, backbones = default_backbone(Recipe.load(recipe), task.train), (CHINESE, task.backbone)

    def answers(backbone: str, seed: int) -> Answers:
        name = recipe if backbone == own else f"{recipe}-{Path(backbone).name}"
        return bench.answers(bench.model(task, name, seed, recipe=recipe, backbone=backbone), task.test)

    chinese, multilingual = ([answers(backbone, seed) for seed in seeds] for backbone in backbones)
    return _compared(chinese, multilingual, task.test)


def with_fewer_pairs(bench: Bench, size: int) -> dict[str, Any]:
    """On LCQMC's training pairs alone, since the least size for the Chinese backbone is chosen from this."""
    task = Task(f"lcqmc-{size}", MULTILINGUAL, None, {})
    cut_in_three(task, bench.data / "lcqmc/pairs.txt", max(SIZES), 400, 1600)
    task.train = task.train.select(range(size))
    return chinese_against_multilingual(bench, task, "default", [0])


def students(bench: Bench, task: Task) -> dict[str, Any]:
    def answers(recipe: str, seed: int) -> Answers:
        teacher = _model(bench, task, recipe, seed)
        if not (folder := teacher.with_name(f"{teacher.name}-student")).exists():
            likewise.distill(teacher, task.train, folder, dev=task.dev, seed=seed, resume=True)
        return bench.answers(folder, task.test)

    best, default = ([answers(recipe, seed) for seed in SEEDS] for recipe in ("best", "default"))
    return _compared(best, default, task.test)


def near_misses(bench: Bench, task: Task, recipe: str) -> dict[str, float]:
    matcher = Matcher.from_pretrained(_model(bench, task, recipe))
    sets = {name: sample_of(bench.data, name) for name in ("Breaking NLI", "SugarCrepe++")}
    return {
        name: roc_auc_score(pairs.labels[:, 0], matcher.predict(pairs.texts).probabilities[:, 0])
        for name, pairs in sets.items()
    }


def main() -> None:
    bench = Bench("recipes", __doc__)
    tasks = {task.name: task for task in compared_tasks(bench)}
    quora, sohu = tasks["quora"], tasks["sohu"]
    for task in tasks.values():
        reader = ENGLISH_READER if task.backbone == ENGLISH else MULTILINGUAL_READER
        bench.measure(f"{task.name}/peer on the reader", against_peer_on, bench, task, reader, READER_RATES)
    bench.measure("sohu/peer on the first stage", against_peer_on, bench, sohu, CHINESE, CHINESE_RATES)
    for size in SIZES:
        bench.measure(f"chinese/size/{size}", with_fewer_pairs, bench, size)
    bench.measure("chinese/lcqmc/default", chinese_against_multilingual, bench, lcqmc_task(bench), "default", [0])
    for recipe in ("default", "best"):
        bench.measure(f"chinese/sohu/{recipe}", chinese_against_multilingual, bench, sohu, recipe, SEEDS)
        bench.measure(f"near misses/{recipe}", near_misses, bench, quora, recipe)
    bench.measure("students", students, bench, quora)


if __name__ == "__main__":
    main()
