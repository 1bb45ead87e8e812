"""A headline against an article, cross-validated: windows against truncation."""

import time
import timeit
from typing import Any

import numpy as np

from likewise import Matcher, read_pairs
from likewise.data.pairs import Pairs
from likewise.data.splitting import fold_numbers, hold_out
from likewise.evaluation.metrics import Answers

from .harness import Bench
from .splits import MULTILINGUAL, Task
from .yes_no import mean_metrics, paired_gain

FOLDS = 3
METHODS = ("truncate", "windows")
# The probe's penalty is fixed, so that the methods differ in their reading alone.
PROBE_C = 0.3


def cross_validate(bench: Bench, pairs: Pairs) -> dict[str, Any]:
    folds, answers, figures = fold_numbers(pairs, FOLDS, seed=0), {}, {}
    for method in METHODS:
        probabilities, matches, seconds = np.zeros(pairs.labels.shape), np.zeros(pairs.labels.shape, dtype=bool), 0.0
        for fold in range(FOLDS):
            task, rows = Task(f"long-{fold}", MULTILINGUAL, None, {}), np.flatnonzero(folds == fold)
            task.train, task.dev = hold_out(pairs.select(np.flatnonzero(folds != fold)), seed=0)
            matcher = Matcher.from_pretrained(bench.model(task, method, long_texts=method, probe_c=PROBE_C))
            start = time.process_time()
            result = matcher.predict(pairs.select(rows).texts)
            seconds += time.process_time() - start
            probabilities[rows], matches[rows] = result.probabilities, result.matches
        answers[method] = Answers(probabilities, matches, matches)
        gain = paired_gain([answers[method]], [answers["truncate"]], pairs.labels)
        figures[method] = mean_metrics(answers[method], pairs.labels) | {
            "processor_ms_per_pair": 1000 * seconds / len(pairs),
            "gain": gain,
        }
    return figures


def rules(bench: Bench, pairs: Pairs) -> dict[str, Any]:
    """The competition's limits on size and latency, and how one pair's time grows with its length."""
    matcher = Matcher.from_pretrained(bench.work / "long-0-windows-0")
    ordered = sorted(pairs.texts, key=lambda pair: len(pair[0]) + len(pair[1]))
    headline, article = min(ordered[-1], key=len), max(ordered[-1], key=len)

    def milliseconds(pair: tuple[str, str]) -> float:
        return 1000 * min(timeit.repeat(lambda: matcher.predict([pair]), number=1, repeat=3))

    return {
        "size_mb": matcher.scorer.size() / 1e6,
        "median_pair_ms": milliseconds(ordered[len(ordered) // 2]),
        "ms_by_characters": {length: milliseconds((headline, article[:length])) for length in (500, 1000, 2000, 4000)},
    }


def main() -> None:
    bench = Bench("long_texts", __doc__)
    pairs = read_pairs(bench.data / "sohu2021/short-long.jsonl", positive=">0")
    bench.measure("methods", cross_validate, bench, pairs)
    bench.measure("rules", rules, bench, pairs)


if __name__ == "__main__":
    main()
