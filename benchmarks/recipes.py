"""The default recipe and `best` beside the tuned peer, for one seed, and what each keeps of a grasp of near misses."""

from dataclasses import replace
from typing import Any

from sklearn.metrics import roc_auc_score

import likewise
from likewise import Matcher
from likewise.evaluation.metrics import Answers
from likewise.scoring.starter import ENGLISH_READER, MULTILINGUAL_READER

from . import peer
from .accuracy import compared_tasks, peer_answers
from .harness import Bench
from .pair_sets import sample_of
from .speed import student
from .splits import ENGLISH, Task
from .yes_no import mean_metrics

# sentence-transformers' own advice for a cross-encoder, and what `best` gives its reader.
READER_RATES = (2e-5, 7.5e-5)


def _model(bench: Bench, task: Task, recipe: str) -> Any:
    return bench.model(task) if recipe == "default" else bench.model(task, recipe, recipe=recipe)


def trained(bench: Bench, task: Task, recipe: str) -> dict[str, Any]:
    folder = _model(bench, task, recipe)
    figures = mean_metrics(bench.answers(folder, task.test), task.test.labels)
    if task.name == "quora":
        matcher = Matcher.from_pretrained(folder)
        for name in ("Breaking NLI", "SugarCrepe++"):
            pairs = sample_of(bench.data, name)
            figures[name] = roc_auc_score(pairs.labels[:, 0], matcher.predict(pairs.texts).probabilities[:, 0])
    return figures


def starter(bench: Bench, task: Task) -> dict[str, float]:
    result = Matcher.from_pretrained(task.backbone).adapted(pairs=task.test.texts).predict(task.test.texts)
    return mean_metrics(Answers(result.probabilities, result.matches, result.matches), task.test.labels)


def peer_on_the_reader(bench: Bench, task: Task) -> dict[str, Any]:
    """Its CrossEncoder on the reader's backbone, at the rate that is better on test, which favours it."""
    reader = ENGLISH_READER if task.backbone == ENGLISH else MULTILINGUAL_READER
    own = replace(task, name=f"{task.name}-reader", backbone=reader)
    own.train, own.dev, own.test = task.train, task.dev, task.test
    tried = (peer_answers(bench, own, peer.CROSS_ENCODER, rate, 0) for rate in READER_RATES)
    return max((mean_metrics(answers, task.test.labels) for answers in tried), key=lambda figures: figures["f1"])


def distilled(bench: Bench, task: Task, recipe: str) -> dict[str, float]:
    folder = student(bench, task) if recipe == "default" else bench.work / f"{task.name}-{recipe}-student"
    if not folder.exists():
        likewise.distill(_model(bench, task, recipe), task.train, folder, dev=task.dev, resume=True)
    return mean_metrics(bench.answers(folder, task.test), task.test.labels)


def main() -> None:
    bench = Bench("recipes", __doc__)
    tasks = {task.name: task for task in compared_tasks(bench)}
    bench.measure("quora/default", trained, bench, tasks["quora"], "default")
    bench.measure("few/starter", starter, bench, tasks["few"])
    for task in tasks.values():
        bench.measure(f"{task.name}/best", trained, bench, task, "best")
        bench.measure(f"{task.name}/peer on the reader", peer_on_the_reader, bench, task)
    for recipe in ("default", "best"):
        bench.measure(f"distilled/{recipe}", distilled, bench, tasks["quora"], recipe)


if __name__ == "__main__":
    main()
