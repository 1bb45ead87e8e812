"""The default recipe against `best`, for one seed, and what each keeps of the starter's grasp of near misses."""

from dataclasses import replace
from typing import Any

from sklearn.metrics import roc_auc_score

from likewise import Matcher

from .harness import Bench
from .pair_sets import sample_of
from .splits import Task
from .yes_no import mean_metrics

FEW_PAIRS = 200


def trained(bench: Bench, task: Task, recipe: str) -> dict[str, Any]:
    folder = bench.model(task, f"recipe-{recipe}", recipe=recipe)
    figures = mean_metrics(bench.answers(folder, task.test), task.test.labels)
    matcher = Matcher.from_pretrained(folder)
    for name in ("Breaking NLI", "SugarCrepe++"):
        pairs = sample_of(bench.data, name)
        figures[name] = roc_auc_score(pairs.labels[:, 0], matcher.predict(pairs.texts).probabilities[:, 0])
    return figures


def main() -> None:
    bench = Bench("recipes", __doc__)
    quora = bench.tasks["quora"]
    for task in (quora, replace(quora, name="few", size=FEW_PAIRS), bench.tasks["paws"]):
        for recipe in ("default", "best"):
            bench.measure(f"{task.name}/{recipe}", trained, bench, task, recipe)


if __name__ == "__main__":
    main()
