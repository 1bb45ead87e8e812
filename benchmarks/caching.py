"""`Cache` on users' queries, where a hit on another intent is wrong. Run it on an idle machine."""

import csv
import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np

from likewise import Cache, Matcher
from likewise.caching.guard import evidence, fit_guard
from likewise.search.collection import Entry
from likewise.search.vectors import in_int8, unit

from .harness import Bench
from .serving import started
from .splits import ENGLISH
from .tables import TABLE_SIZES

MAX_ERROR, CACHED, DRAWS = 0.02, 1500, 20
COSINE_CUTS = np.arange(0.8, 1.001, 0.005)
STREAMED, CALLS_TIMED = 3000, 200
_OPENINGS = ("Here is", "This is", "Below is", "Here you have", "We offer", "You can find", "Please see", "See")
_HELP = ("help with", "some help with", "our advice on", "advice about", "guidance on", "information on", "a guide to")

Queries = list[tuple[str, str]]


def _queries(bench: Bench, name: str, split: str) -> Queries:
    with (bench.data / f"intents/{name}-{split}.tsv").open(encoding="utf-8", newline="") as file:
        return [(text, intent) for text, intent in csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)][1:]


def _drawn(intents: np.ndarray, seed: int) -> np.ndarray:
    """The rows to cache, with a fifth of the intents left out."""
    generator, names = np.random.default_rng(seed), np.unique(intents)
    absent = generator.permutation(names)[: len(names) // 5]
    return generator.permutation(np.flatnonzero(~np.isin(intents, absent)))[:CACHED]


def draws(bench: Bench, name: str) -> dict[str, Any]:
    """The guard alone, before near misses are refused, and the best fixed cosine that keeps the bound as often."""
    encoder, splits = Matcher.from_pretrained(ENGLISH, fast=True).scorer.encoder, []
    for split in ("train", "test"):
        texts, labels = zip(*_queries(bench, name, split), strict=True)
        vectors, counts, _ = encoder.embed(texts)
        splits.append((unit(in_int8(vectors[counts.cumsum() - counts])), np.array(labels)))
    (known, intents), (asked, wanted) = splits
    rates, errors = np.zeros((2, DRAWS, 1 + len(COSINE_CUTS)))
    for seed in range(DRAWS):
        rows = _drawn(intents, seed)
        cosines, groups = asked @ known[rows].T, np.unique(intents[rows], return_inverse=True)[1]
        places, guard = np.argsort(-cosines)[:, :40], fit_guard(known[rows], groups, MAX_ERROR)
        inputs = evidence(np.take_along_axis(cosines, places, 1), groups[places])
        ours = guard.logits(inputs) >= guard.threshold if guard else np.zeros(len(asked), dtype=bool)
        hits = np.vstack([ours, cosines.max(1) >= COSINE_CUTS[:, None]])
        rates[seed] = hits.mean(1)
        errors[seed] = (hits & (intents[rows][places[:, 0]] != wanted)).sum(1) / hits.sum(1).clip(1)
    kept = (errors <= MAX_ERROR).sum(0)
    keeps_it_as_often = kept[1:] >= min(int(kept[0]), DRAWS - 1)
    peer = rates.mean(0)[1:][keeps_it_as_often].max(initial=0)
    return {"hits": rates[:, 0].mean(), "wrong": errors[:, 0].mean(), "kept": int(kept[0]), "cosine hits": peer}


def stream(bench: Bench, is_reworded: bool) -> dict[str, float]:
    """From empty, each miss is put. A reworded answer is one of 56 templates around its intent's name."""
    queries, intent_of, hits, wrong = (
        random.Random(0).sample(_queries(bench, "banking77", "train"), STREAMED),
        dict[str, str](),
        0,
        0,
    )
    with TemporaryDirectory() as folder:
        cache = Cache(Path(folder) / "cache", max_error=MAX_ERROR)
        for at, (text, intent) in enumerate(queries):
            if hit := cache.get(text):
                hits, wrong = hits + 1, wrong + (intent_of[hit.answer] != intent)
            else:
                reworded = f"{_OPENINGS[at % len(_OPENINGS)]} {_HELP[at % len(_HELP)]} {intent.replace('_', ' ')}."
                intent_of[answer := reworded if is_reworded else intent] = intent
                cache.put(text, answer)
    return {"hits": hits / STREAMED, "wrong": wrong / max(1, hits)}


def _median_ms(call: Callable[[str], object], texts: list[str]) -> float:
    seconds = []
    for text in texts:
        start = time.perf_counter()
        call(text)
        seconds.append(time.perf_counter() - start)
    return 1000 * median(seconds)


def latency(bench: Bench, count: int) -> dict[str, float]:
    """The rows are Banking77's, copied with noise in their vectors, and written straight into the cache's index."""
    known, asked = _queries(bench, "banking77", "train"), [text for text, _ in _queries(bench, "banking77", "test")]
    generator, groups = np.random.default_rng(0), np.unique([intent for _, intent in known], return_inverse=True)[1]
    with TemporaryDirectory() as folder:
        index, rows = (
            Matcher.from_pretrained(ENGLISH, dtype="int8").index([]),
            generator.integers(len(known), size=count),
        )
        vectors, counts, _ = index.matcher.scorer.encoder.embed([text for text, _ in known])
        noisy = unit(vectors[counts.cumsum() - counts])[rows] + generator.normal(0, 0.02, (count, vectors.shape[1]))
        texts = [f"{known[row][0]} {at}" for at, row in enumerate(rows)]
        fields = ({"answer": known[row][1], "scope": "null", "group": int(groups[row]), "stored": 0} for row in rows)
        entries = [Entry(text, text, own) for text, own in zip(texts, fields, strict=True)]
        index.rows.add(entries, lambda _: [vector.tobytes() for vector in in_int8(noisy)])
        index.save(Path(folder) / "cache")
        cache, sample = Cache(Path(folder) / "cache"), random.Random(0).sample(asked, CALLS_TIMED)
        figures = {"first get": _median_ms(cache.get, asked[:1]), "get": _median_ms(cache.get, sample)}
        with started("likewise", "serve", cache.folder, "--cache", "--port", 0) as (port, _):
            client = httpx.Client(base_url=f"http://127.0.0.1:{port}/cache/", trust_env=False, timeout=60)
            figures["served get"] = _median_ms(lambda text: client.post("get", json={"question": text}), sample)
            figures["served put"] = _median_ms(
                lambda text: client.post("put", json={"question": text, "answer": "a"}), sample
            )
        return figures | {"put": _median_ms(lambda text: cache.put(f"{text} now", "a"), sample)}


def main() -> None:
    bench = Bench("caching", __doc__)
    for count in TABLE_SIZES:
        bench.measure(f"latency/{count}", latency, bench, count)
    for name in ("banking77", "hwu64"):
        bench.measure(name, draws, bench, name)
    for is_reworded in (False, True):
        bench.measure("stream, reworded" if is_reworded else "stream", stream, bench, is_reworded)


if __name__ == "__main__":
    main()
