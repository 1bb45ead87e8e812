"""Search and deduplication over large collections. Run it on an idle machine."""

from functools import partial
from operator import methodcaller
from statistics import median
from typing import Any

import numpy as np
import pandas

from likewise import Index, Matcher
from likewise.evaluation.metrics import Answers

from .harness import Bench
from .made_up import MadeUp, write_csv
from .other_tools import run_elsewhere
from .speed import anew, folders_of
from .splits import Task
from .timing import command_run, fastest
from .yes_no import mean_metrics

COLLECTION, QUERIES, DEDUPED = 5000, 50, 10_000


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
    for name in ("default", "int8", "student int8"):
        folder = folders_of(bench, task)[name]
        Matcher.from_pretrained(folder).index(texts).save(bench.work / "scratch/index", overwrite=True)
        index = Index.load(bench.work / "scratch/index")
        index.search(["The first answer is the slowest"])
        figures[name] = 1000 * median(fastest({query: partial(index.search, [query]) for query in queries}, 1).values())
    return figures


def _f1(said: np.ndarray, task: Task) -> float:
    column = said.reshape(-1, 1)
    return mean_metrics(Answers(column * 1.0, column, column), task.test.labels)["f1"]


def dedupe(bench: Bench, task: Task) -> dict[str, Any]:
    """Seconds for training texts, and the F1 with which the test pairs share a cluster."""
    texts, figures = list(dict.fromkeys(task.train.all_texts))[:DEDUPED], {}
    job = {"texts": texts, "dev": task.dev.all_texts, "labels": task.dev.labels[:, 0].tolist()}
    for tool in ("paraphrase_mining", "semhash"):
        figures[tool] = run_elsewhere(bench.args.peers, tool, backbone=task.backbone, test=task.test.all_texts, **job)
    figures["semhash"]["f1"] = _f1(np.array(figures["semhash"].pop("together")), task)
    for name, quick in (("int8", False), ("student int8", False), ("student int8", True), ("one-layer int8", True)):
        matcher = Matcher.from_pretrained(folders_of(bench, task)[name])
        clusters = matcher.dedupe(task.test.all_texts, quick=quick)
        timed = partial(anew, matcher, methodcaller("dedupe", texts, quick=quick))
        figures[name + ", quick" * quick] = fastest({"seconds": timed}) | {
            "f1": _f1(clusters[::2] == clusters[1::2], task)
        }
    return figures


def growth(bench: Bench, task: Task, job: str, count: int) -> dict[str, float]:
    """For `dedupe`, also the share of the planted copies that join their originals."""
    texts = MadeUp(task, run=1).texts(count)
    output = bench.work / "scratch" / f"grown-{count}{'.csv' * (job == 'dedupe')}"
    file = write_csv(bench.work / f"scratch/texts-{count}.csv", ["text"], zip(texts))
    model = folders_of(bench, task)["student int8"]
    figures = command_run(job, model, file, "--output", output, "--overwrite")
    if job == "dedupe":
        clusters = pandas.read_csv(output)["cluster"].to_numpy()
        figures["copies_found"] = (clusters[8::10] == clusters[9::10]).mean()
    return figures


def main() -> None:
    bench = Bench("scale", __doc__)
    quora = bench.tasks["quora"]
    for task in (quora, bench.tasks["sohu"]):
        bench.measure(f"{task.name}/search quality", search_quality, bench, task)
    for figure in (search_time, dedupe):
        bench.measure(figure.__name__, figure, bench, quora)
    for job in ("index", "dedupe"):
        for count in (100_000, 1_000_000):
            bench.measure(f"growth/{job}/{count}", growth, bench, quora, job, count)


if __name__ == "__main__":
    main()
