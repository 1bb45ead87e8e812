"""Search, deduplication and streaming over large collections. Run it on an idle machine."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from likewise import Index, Matcher, read_pairs
from likewise.cli.files import Destination, predict_file
from likewise.evaluation.metrics import Answers
from likewise.search.judging import judge
from likewise.search.store import Store
from likewise.tables.options import ReadOptions
from likewise.tables.writing import write_table

from . import peer
from .harness import Bench
from .speed import int8, load_peer, student
from .splits import Task
from .timing import fastest, in_new_process
from .yes_no import mean_metrics

COLLECTION, QUERIES = 5000, 100


def search(bench: Bench, task: Task) -> dict[str, Any]:
    """The queries are test pairs' first texts; the collection is their partners, filled up with training texts."""
    queries = [first for first, _ in task.test.texts[:QUERIES]]
    texts = [second for _, second in task.test.texts] + [text for pair in task.train.texts for text in pair]
    texts = [text for text in dict.fromkeys(texts) if text not in queries][:COLLECTION]
    Matcher.from_pretrained(bench.model(task)).index(texts).save(bench.work / "scratch/index", overwrite=True)
    index, cross = Index.load(bench.work / "scratch/index"), load_peer(bench, task, peer.CROSS_ENCODER)
    typical = sorted(queries, key=len)[QUERIES // 2]
    runs: dict[str, Any] = {
        "peer": partial(peer.score, cross, [(typical, text) for text in texts]),
        "ours": lambda: [index.search([query]) for query in queries],
    }
    seconds = fastest(runs, rounds=1)
    rows, asked = np.tile(np.arange(len(texts)), QUERIES), np.repeat(np.arange(QUERIES), len(texts))
    scorer = index.matcher.scorer
    exhaustive = judge(scorer, scorer.decision, Store.of(scorer, queries), asked, index.collection.store, rows)
    best = exhaustive.probabilities.mean(1).reshape(QUERIES, -1).argmax(1)

    def found(**options: Any) -> float:
        results = zip(best, index.search(queries, **options), strict=True)
        return float(np.mean([row in [hit.position for hit in hits] for row, hits in results]))

    return {
        "peer_seconds": seconds["peer"],
        "milliseconds": 1000 * seconds["ours"] / QUERIES,
        "ratio": seconds["peer"] * QUERIES / seconds["ours"],
        "best_in_top_ten": found(),
        "with_1000_candidates": found(candidates=1000),
        "bytes_per_text": index.bytes_per_text(),
    }


def dedupe_quality(bench: Bench, task: Task) -> dict[str, float]:
    """On the last head, which for Sohu is the same event."""
    folder, head = bench.model(task), task.train.heads[-1]
    matcher, pairs = Matcher.from_pretrained(folder), task.test.for_heads([head])
    clusters = matcher.dedupe([text for pair in pairs.texts for text in pair], head)
    decisions = {
        "clusters": (clusters[::2] == clusters[1::2])[:, None],
        "direct": matcher.predict(pairs.texts).matches[:, -1:],
    }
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


def dedupe_growth(bench: Bench, task: Task) -> dict[int, Any]:
    texts = _spliced_questions(task, 100_000)
    return {count: in_new_process(partial(_dedupe, bench.model(task), texts[:count])) for count in (10_000, 100_000)}


def _predict(folder: Path, file: Path) -> None:
    predict_file(
        lambda: Matcher.from_pretrained(folder), file, Destination(str(file.with_name("scored.csv"))), ReadOptions()
    )


def _pair_files(bench: Bench, task: Task) -> Iterator[tuple[int, Path]]:
    """Rows drawn from 300 texts, so that the time goes into the stream and not into the encoder."""
    texts, file = _spliced_questions(task, 300), bench.work / "scratch/rows.csv"
    for count in (100_000, 1_000_000):
        rows = np.random.default_rng(0).integers(len(texts), size=(count, 2)).tolist()
        write_table(file, ["text_a", "text_b", "label"], ([texts[a], texts[b], a % 2] for a, b in rows), {})
        yield count, file


def streaming(bench: Bench, task: Task) -> dict[int, Any]:
    folder = int8(student(bench, task))
    return {count: in_new_process(partial(_predict, folder, file)) for count, file in _pair_files(bench, task)}


def reading(bench: Bench, task: Task) -> dict[int, Any]:
    return {count: in_new_process(partial(read_pairs, file)) for count, file in _pair_files(bench, task)}


def main() -> None:
    bench = Bench("scale", __doc__)
    for name in ("quora", "sohu"):
        bench.measure(f"{name}/search", search, bench, bench.tasks[name])
        bench.measure(f"{name}/dedupe", dedupe_quality, bench, bench.tasks[name])
    bench.measure("dedupe growth", dedupe_growth, bench, bench.tasks["quora"])
    bench.measure("streaming", streaming, bench, bench.tasks["quora"])
    bench.measure("reading", reading, bench, bench.tasks["quora"])


if __name__ == "__main__":
    main()
