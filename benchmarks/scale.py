"""Search and deduplication over large collections. Run it on an idle machine."""

import json
import subprocess
import time
from functools import partial
from operator import methodcaller
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas

from likewise import Index, Matcher
from likewise.evaluation.metrics import Answers
from likewise.matcher import matcher_for

from .harness import AVX2, Bench
from .known_tables import Clustered, pair_count, read_rows
from .made_up import MadeUp, made_up_people, write_csv
from .other_tools import run_elsewhere
from .speed import anew, folder_of
from .splits import Task
from .timing import command_run, fastest
from .yes_no import mean_metrics

COLLECTION, QUERIES, DEDUPED, ADDED = 5000, 50, 10_000, 1000
_HIGHER_CUTS = ("0.9", "0.99", "0.999")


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
        folder = folder_of(bench, task, name)
        Matcher.from_pretrained(folder).index(texts).save(bench.work / "scratch/index", overwrite=True)
        index = Index.load(bench.work / "scratch/index")
        index.search(["The first answer is the slowest"])
        figures[name] = 1000 * median(fastest({query: partial(index.search, [query]) for query in queries}, 1).values())
    return figures


def _f1(said: np.ndarray, task: Task) -> float:
    column = said.reshape(-1, 1)
    return mean_metrics(Answers(column * 1.0, column, column), task.test.labels)["f1"]


def _deduped_texts(task: Task) -> list[str]:
    return list(dict.fromkeys(task.train.all_texts))[:DEDUPED]


def dedupe(bench: Bench, task: Task) -> dict[str, Any]:
    """The F1 with which the test pairs share a cluster, and then, with the model warm, seconds for training texts."""
    texts = _deduped_texts(task)
    matchers = {
        "starter, fast": matcher_for(None, texts, fast=True),
        "starter, float32": Matcher.from_pretrained(task.backbone).without_reader(),
        "starter": matcher_for(None, texts),
        **{name: Matcher.from_pretrained(folder_of(bench, task, name)) for name in ("int8", "student int8")},
    }
    mining = run_elsewhere(bench.args.peers, "paraphrase_mining", backbone=task.backbone, texts=texts)
    figures = {"paraphrase_mining": mining}
    for name, quick in (*((name, False) for name in matchers), ("student int8", True)):
        clusters = matchers[name].dedupe(task.test.all_texts, quick=quick)
        timed = fastest({"seconds": partial(anew, matchers[name], methodcaller("dedupe", texts, quick=quick))}, 1)
        figures[name + ", quick" * quick] = {"f1": _f1(clusters[::2] == clusters[1::2], task)} | timed
    return figures


def semhash(bench: Bench, task: Task) -> dict[str, float]:
    texts, labels = _deduped_texts(task), task.dev.labels[:, 0].tolist()
    job = {"texts": texts, "dev": task.dev.all_texts, "labels": labels, "test": task.test.all_texts}
    found = run_elsewhere(bench.args.peers, "semhash", backbone=task.backbone, **job)
    return {"seconds": found["seconds"], "f1": _f1(np.array(found["together"]), task)}


def growth(bench: Bench, task: Task, job: str, count: int) -> dict[str, float]:
    """For `dedupe`, also the share of the planted copies that join their originals."""
    texts = MadeUp(task, run=1).texts(count)
    output = bench.work / "scratch" / f"grown-{count}{'.csv' * (job == 'dedupe')}"
    file = write_csv(bench.work / f"scratch/texts-{count}.csv", ["text"], zip(texts))
    model = folder_of(bench, task, "student int8")
    figures = command_run(job, model, file, "--output", output, "--overwrite")
    if job == "dedupe":
        clusters = pandas.read_csv(output)["cluster"].to_numpy()
        figures["copies_found"] = (clusters[8::10] == clusters[9::10]).mean()
    return figures


def _people(bench: Bench, count: int) -> tuple[Clustered, Path]:
    rows, truth = made_up_people(read_rows(bench.data / "tables/people/table.csv"), count)
    file = write_csv(bench.work / "scratch/many-people/table.csv", list(rows[0]), (list(row.values()) for row in rows))
    return Clustered([], list(map(str, truth))), file


def people(bench: Bench, count: int) -> dict[str, Any]:
    known, file = _people(bench, count)
    output, start = file.with_name("clusters.csv"), time.perf_counter()
    found = file.with_name("splink.json")
    command = [bench.args.peers, "-m", "benchmarks.splink_peer", file.parent, found]
    theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    theirs |= {"seconds": time.perf_counter() - start, "f1": known.f1(json.loads(found.read_bytes())[0])}
    subprocess.run([*command, *_HIGHER_CUTS], check=True, stdout=subprocess.DEVNULL)
    theirs["best f1"] = max(theirs["f1"], *map(known.f1, json.loads(found.read_bytes())))
    ours = command_run("dedupe", file, "--output", output, "--overwrite")
    return {"likewise": ours | {"f1": known.f1(pandas.read_csv(output)["cluster"].tolist())}, "Splink": theirs}


def adding(bench: Bench, count: int) -> dict[str, float]:
    """A batch of people is added to so many saved ones. F1 is of the pairs that have a new row."""
    known, file = _people(bench, count + ADDED)
    table, saved = pandas.read_csv(file, dtype=str), file.with_name("saved")
    figures, numbers = {}, []
    for rows, flags in ((table[:count], ["--save", saved]), (table[count:], ["--against", saved, "--add"])):
        rows.to_csv(file, index=False)
        figures = command_run("dedupe", file, *flags, "--output", file.with_name("clusters.csv"), "--overwrite")
        numbers += pandas.read_csv(file.with_name("clusters.csv"))["cluster"].tolist()
    labellings = numbers, known.truth, list(zip(numbers, known.truth, strict=True))
    said, true, both = (pair_count(each) - pair_count(each[:count]) for each in labellings)
    return figures | {"f1": 2 * both / (said + true)}


def main() -> None:
    bench = Bench("scale", __doc__, avx2=AVX2)
    quora = bench.tasks["quora"]
    for task in (quora, bench.tasks["sohu"]):
        bench.measure(f"{task.name}/search quality", search_quality, bench, task)
    for figure in (search_time, dedupe, semhash):
        bench.measure(figure.__name__, figure, bench, quora)
    for count in (10_000, 100_000):
        bench.measure(f"adding/{count}", adding, bench, count)
    for count in (100_000, 1_000_000):
        bench.measure(f"people/{count}", people, bench, count)
    for job in ("index", "dedupe"):
        for count in (100_000, 1_000_000):
            bench.measure(f"growth/{job}/{count}", growth, bench, quora, job, count)


if __name__ == "__main__":
    main()
