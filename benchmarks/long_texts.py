"""A headline against an article, cross-validated: windows, against chosen passages and against truncation."""

import re
import time
import timeit
from dataclasses import replace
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
METHODS = ("truncate", "passages", "windows")
# Fine-tuning on whole articles takes long on a CPU, so only the default architecture gets it.
# The probe's penalty is fixed, so that the methods differ in their reading alone.
RECIPES: dict[str, Any] = {"bi": {"probe_c": 0.3}, "cross": {"probe_c": 0.3, "recipe": "quick", "epochs": 0}}


def best_passages_first(pair: tuple[str, str]) -> tuple[str, str]:
    """The long text's sentences, ordered by the character pairs they share with the short text."""
    short, long = sorted(pair, key=len)
    wanted = {short[at : at + 2] for at in range(len(short) - 1)}
    sentences = re.split(r"(?<=[。！？!?\n])", long)
    return short, "".join(sorted(sentences, key=lambda sentence: -sum(gram in sentence for gram in wanted)))


def cross_validate(bench: Bench, pairs: Pairs, architecture: str) -> dict[str, Any]:
    folds, answers, figures = fold_numbers(pairs, FOLDS, seed=0), {}, {}
    for method in METHODS:
        own = replace(pairs, texts=list(map(best_passages_first, pairs.texts))) if method == "passages" else pairs
        probabilities, matches, seconds = np.zeros(pairs.labels.shape), np.zeros(pairs.labels.shape, dtype=bool), 0.0
        for fold in range(FOLDS):
            task, rows = Task(f"long-{fold}", MULTILINGUAL, None, {}), np.flatnonzero(folds == fold)
            task.train, task.dev = hold_out(own.select(np.flatnonzero(folds != fold)), seed=0)
            settings: dict[str, Any] = {
                "architecture": architecture,
                "long_texts": "windows" if method == "windows" else "truncate",
            }
            matcher = Matcher.from_pretrained(
                bench.model(task, f"{architecture}-{method}", **settings, **RECIPES[architecture])
            )
            start = time.process_time()
            result = matcher.predict(own.select(rows).texts)
            seconds += time.process_time() - start
            probabilities[rows], matches[rows] = result.probabilities, result.matches
        answers[method] = Answers(probabilities, matches, matches)
        gain = paired_gain([answers[method]], [answers["truncate"]], pairs.labels)
        figures[method] = mean_metrics(answers[method], pairs.labels) | {
            "processor_ms_per_pair": 1000 * seconds / len(pairs),
            "gain": gain,
        }
    return figures


def rules(bench: Bench, pairs: Pairs, architecture: str) -> dict[str, Any]:
    """The competition's limits on size and latency, and how one pair's time grows with its length."""
    matcher = Matcher.from_pretrained(bench.work / f"long-0-{architecture}-windows-0")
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
    for architecture in RECIPES:
        bench.measure(f"{architecture}/methods", cross_validate, bench, pairs, architecture)
        bench.measure(f"{architecture}/rules", rules, bench, pairs, architecture)


if __name__ == "__main__":
    main()
