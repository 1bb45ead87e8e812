"""Search and deduplication over large collections. Run it on an idle machine."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from likewise import Index, Matcher
from likewise.evaluation.metrics import Answers

from .harness import Bench
from .speed import int8, student
from .splits import Task
from .timing import fastest, in_new_process
from .yes_no import mean_metrics

COLLECTION, QUERIES = 5000, 50


def _collection(task: Task) -> tuple[list[str], list[str]]:
    """The queries are test pairs' first texts; the collection is their partners, filled up with training texts."""
    queries = [first for first, _ in task.test.texts[:QUERIES]]
    texts = [second for _, second in task.test.texts] + task.train.all_texts
    return queries, [text for text in dict.fromkeys(texts) if text not in queries][:COLLECTION]


def search_quality(bench: Bench, task: Task) -> dict[str, Any]:
    (queries, texts), matcher = _collection(task), Matcher.from_pretrained(bench.model(task))
    index = matcher.index(texts)
    exhaustive = matcher.predict([(query, text) for text in texts for query in queries]).probabilities
    best = exhaustive.mean(1).reshape(len(texts), QUERIES).argmax(0)
    found = [row in [hit.position for hit in hits] for row, hits in zip(best, index.search(queries), strict=True)]
    return {"best_in_top_ten": np.mean(found), "bytes_per_text": index.bytes_per_text()}


def search_time(bench: Bench, task: Task) -> dict[str, float]:
    """Milliseconds for one query at a time, on a saved index."""
    (queries, texts), figures = _collection(task), {}
    for name, folder in {
        "default": bench.model(task),
        "int8": int8(bench.model(task)),
        "student int8": int8(student(bench, task)),
    }.items():
        Matcher.from_pretrained(folder).index(texts).save(bench.work / "scratch/index", overwrite=True)
        index = Index.load(bench.work / "scratch/index")
        index.search(["The first answer is the slowest"])
        figures[name] = 1000 * median(fastest({query: partial(index.search, [query]) for query in queries}, 1).values())
    return figures


def dedupe_quality(bench: Bench, task: Task) -> dict[str, float]:
    matcher, pairs = Matcher.from_pretrained(int8(bench.model(task))), task.test
    clusters = matcher.dedupe(pairs.all_texts)
    decisions = {"clusters": (clusters[::2] == clusters[1::2])[:, None], "direct": matcher.predict(pairs.texts).matches}
    return {name: mean_metrics(Answers(said * 1.0, said, said), pairs.labels)["f1"] for name, said in decisions.items()}


def _spliced_questions(task: Task, count: int) -> list[str]:
    """Distinct short texts: the start of one real question and the end of another."""
    words = [text.split() for pair in task.all_training_pairs.texts for text in pair]
    generator, texts = np.random.default_rng(0), dict[str, None]()
    while len(texts) < count:
        first, second = (words[at] for at in generator.integers(len(words), size=2))
        texts[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = None
    return list(texts)


def _dedupe(folder: Path, texts: list[str]) -> None:
    Matcher.from_pretrained(folder).dedupe(texts)


def _index(folder: Path, texts: list[str]) -> None:
    Matcher.from_pretrained(folder).index(texts).save(folder.with_name("scratch") / "index", overwrite=True)


def growth(bench: Bench, task: Task, job: Callable[[Path, list[str]], None]) -> dict[int, Any]:
    folder, texts = int8(student(bench, task)), _spliced_questions(task, 100_000)
    return {count: in_new_process(partial(job, folder, texts[:count])) for count in (10_000, 100_000)}


def main() -> None:
    bench = Bench("scale", __doc__)
    for figure in (search_quality, search_time, dedupe_quality):
        bench.measure(figure.__name__, figure, bench, bench.tasks["quora"])
    for name, job in {"index": _index, "dedupe": _dedupe}.items():
        bench.measure(f"growth/{name}", growth, bench, bench.tasks["quora"], job)


if __name__ == "__main__":
    main()
