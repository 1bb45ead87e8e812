"""Grades and classes against the peer's best loss, and training further. All on all-MiniLM-L6-v2."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import likewise
from likewise import Matcher, read_pairs
from likewise.arrays import sigmoid
from likewise.data.pairs import Pairs
from likewise.evaluation.metrics import Answers, mean_metrics, paired_gain
from likewise.kinds.kind import heads_of

from . import graded_peer
from .accuracy import best_recipe_and_rate
from .harness import SEEDS, Bench
from .splits import ENGLISH, Task

EPOCHS = 2
FURTHER_PAIRS = 300


def _task(name: str, files: list[Path], **flags: Any) -> Task:
    """The official splits, with every test pair, so that the figures can be set beside others'."""
    task = Task(name, ENGLISH, None, {})
    task.train, dev, test = (read_pairs(file, **flags) for file in files)
    task.dev, task.test = dev.with_heads(task.train.kinds), test.with_heads(task.train.kinds)
    return task


def _peer_answers(bench: Bench, task: Task, head: str, recipe: str, rate: float) -> dict[str, Answers]:
    kind, file = task.train.kinds[head], bench.work / "answers" / f"peer-{task.name}-{head}-{recipe}-{rate:g}.npy"
    if not file.exists():
        labels = task.train.with_heads([head]).labels
        targets = labels if kind.class_names else kind.targets(labels)
        job = graded_peer.Job(ENGLISH, task.train.texts, targets[:, 0], len(kind.class_names), EPOCHS)
        said = graded_peer.train_and_answer(job, recipe, rate, task.dev.texts + task.test.texts, bench.work / "scratch")
        file.parent.mkdir(exist_ok=True)
        np.save(file, said)
    said = np.load(file)[:, None]
    answers = Answers(kind.targets(said.astype(float)) if kind.class_names else said, said, said)
    in_dev = np.arange(len(said)) < len(task.dev)
    return {"dev": answers.select(in_dev), "test": answers.select(~in_dev)}


def _our_answers(folder: Path, pairs: Pairs, head: str) -> Answers:
    scorer = Matcher.from_pretrained(folder).scorer
    probabilities = sigmoid(scorer.score(pairs.texts).logits)[
        :, scorer.decision.outputs[scorer.decision.position(head)].columns
    ]
    verdicts = probabilities.argmax(1)[:, None]
    return Answers(probabilities, verdicts, verdicts)


def _choose_peer(bench: Bench, task: Task, head: str) -> tuple[str, float]:
    kind, dev = task.train.kinds[head], task.dev.with_heads([head])

    def on_dev(recipe: str, rate: float) -> float:
        answers = _peer_answers(bench, task, head, recipe, rate)["dev"]
        return mean_metrics(dev.outputs, answers, dev.labels)[kind.metrics[0]]

    return best_recipe_and_rate(graded_peer.FOR_CLASSES if kind.class_names else graded_peer.FOR_GRADES, on_dev)


def against_peer(bench: Bench, task: Task, head: str, **settings: Any) -> dict[str, Any]:
    kind = task.train.kinds[head]
    heads, metric, test = heads_of({head: kind}), kind.metrics[0], task.test.with_heads([head]).labels
    recipe, rate = bench.measure(f"peer/{task.name}/{head}", _choose_peer, bench, task, head, needed=True)
    theirs = _peer_answers(bench, task, head, recipe, rate)["test"]
    ours = [_our_answers(bench.model(task, seed=seed, epochs=EPOCHS, **settings), task.test, head) for seed in SEEDS]
    return {
        "metric": metric,
        "peer_recipe": recipe,
        "peer_rate": rate,
        "peer": mean_metrics(heads, theirs, test)[metric],
        "ours": [mean_metrics(heads, answers, test) for answers in ours],
        "gain": paired_gain(heads, ours, [theirs], test)[metric],
    }


def further(bench: Bench) -> dict[str, Any]:
    """A Quora model goes on with a few PAWS pairs, and every default."""
    quora, paws = bench.tasks["quora"], bench.tasks["paws"]
    folders = {"before": bench.model(quora), "after": bench.work / "quora-then-paws"}
    if not folders["after"].exists():
        likewise.train(paws.train.select(range(FURTHER_PAIRS)), folders["after"], start_from=folders["before"])
    return {
        when: {
            task.name: mean_metrics(task.test.outputs, bench.answers(folder, task.test), task.test.labels)
            for task in (quora, paws)
        }
        for when, folder in folders.items()
    }


def main() -> None:
    bench = Bench("graded", __doc__)
    sts = _task("stsb", [bench.data / f"stsb/stsb-en-{split}.csv" for split in ("train", "dev", "test")], graded="3")
    files = [bench.data / f"sick/SICK_{split}.txt" for split in ("train", "trial", "test_annotated")]
    sick = _task("sick", files, graded="relatedness_score", classes="entailment_judgment")
    bench.measure("stsb/match", against_peer, bench, sts, "match")
    for head in sick.train.heads:
        bench.measure(f"sick/{head}", partial(against_peer, directional=True), bench, sick, head)
    bench.measure("further", further, bench)


if __name__ == "__main__":
    main()
