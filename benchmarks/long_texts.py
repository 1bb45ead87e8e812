"""A headline against an article, cross-validated: windows against truncation."""

import time
import timeit
from collections.abc import Iterator
from typing import Any

import numpy as np

from likewise import Matcher, read_pairs
from likewise.data.pairs import Pairs
from likewise.data.splitting import fold_numbers, hold_out
from likewise.evaluation.metrics import Answers

from .harness import Bench, plain_answers
from .splits import MULTILINGUAL, Task
from .yes_no import mean_metrics, paired_gain

FOLDS = 3
# One split of so few pairs moves the gain by 0.01.
SPLITS = range(5)
METHODS = ("truncate", "windows")
# The probe's penalty is fixed, so that the methods differ in their reading alone.
PROBE_C = 0.3


def _folds(bench: Bench, pairs: Pairs, method: str, seed: int) -> Iterator[tuple[Matcher, np.ndarray]]:
    """Each fold's model, and the rows that it has not seen."""
    folds = fold_numbers(pairs, FOLDS, seed=seed)
    for fold in range(FOLDS):
        task = Task(f"long-{fold}", MULTILINGUAL, None, {})
        task.train, task.dev = hold_out(pairs.select(np.flatnonzero(folds != fold)), seed=seed)
        folder = bench.model(task, method, seed, long_texts=method, probe_c=PROBE_C)
        yield Matcher.from_pretrained(folder), np.flatnonzero(folds == fold)


def _answers(bench: Bench, pairs: Pairs, method: str, seed: int) -> Answers:
    def make() -> Answers:
        probabilities, matches = np.zeros(pairs.labels.shape), np.zeros(pairs.labels.shape, dtype=bool)
        for matcher, rows in _folds(bench, pairs, method, seed):
            probabilities[rows], matches[rows], _ = plain_answers(matcher, pairs.select(rows))
        return Answers(probabilities, matches, matches)

    return bench.kept_answers(f"long-{method}-{seed}", make)


def cross_validate(bench: Bench, pairs: Pairs) -> dict[str, Any]:
    answers = {method: [_answers(bench, pairs, method, seed) for seed in SPLITS] for method in METHODS}
    figures = {method: [mean_metrics(each, pairs.labels) for each in answers[method]] for method in METHODS}
    return figures | {"gain": paired_gain(answers["windows"], answers["truncate"], pairs.labels)}


def processor_ms_per_pair(bench: Bench, pairs: Pairs, method: str) -> float:
    seconds = 0.0
    for matcher, rows in _folds(bench, pairs, method, seed=0):
        start = time.process_time()
        matcher.predict(pairs.select(rows).texts)
        seconds += time.process_time() - start
    return 1000 * seconds / len(pairs)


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
    for method in METHODS:
        bench.measure(f"processor ms/{method}", processor_ms_per_pair, bench, pairs, method)
    bench.measure("rules", rules, bench, pairs)


if __name__ == "__main__":
    main()
