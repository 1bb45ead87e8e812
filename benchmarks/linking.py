"""Linking two tables with no labels and with answers, and `audit`. All on all-MiniLM-L6-v2."""

import random
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import likewise
from likewise import Labeller, Matcher
from likewise.data.pairs import Pairs
from likewise.data.record_sets import read_both
from likewise.tables.options import ReadOptions

from . import peer
from .harness import Bench
from .known_tables import IdPair, Linked, read_rows
from .other_tools import run_elsewhere
from .splits import ENGLISH, Task
from .timing import in_new_process
from .yes_no import mean_metrics

COUNTS, SEEDS, ASKED_AT_ONCE = (0, 10, 25, 50, 100, 200), range(5), 5
FINE_TUNED_ON, FLIPPED = 1400, 0.05


def _found(matcher: Matcher, known: Linked, labels: Path | None = None, many: bool = False) -> set[IdPair]:
    links = matcher.link(known.left, known.right, labels, many=many)
    return set(zip(links["left_id"], links["right_id"], strict=True))


def _ids(labeller: Labeller, rows: np.ndarray) -> list[IdPair]:
    left, right = labeller.tables
    return [(left.ids[first], right.ids[second - len(left)]) for first, second in rows.tolist()]


def _answer(labeller: Labeller, known: Linked, count: int, generator: random.Random, is_chosen: bool) -> None:
    """Until there are `count`. The loop itself has no chance in it, so the seed picks one of its next five pairs."""
    run = labeller.matching
    while len(run.answers) < count:
        if is_chosen:
            pair = generator.choice(labeller.ask(ASKED_AT_ONCE))
        else:
            pair = labeller.question(*_ids(labeller, run.rows_of([generator.randrange(len(run.judge.pairs))]))[0])
        labeller.answer(pair, (pair.left_id, pair.right_id) in known.links)


def curves(known: Linked) -> dict[str, Any]:
    """F1 after each number of answers, for each seed. Random pairs are drawn from the candidates."""
    figures: dict[str, Any] = {"chosen": [], "random": []}
    with TemporaryDirectory() as folder:
        labeller = Labeller(ENGLISH, known.left, known.right, output=Path(folder) / "labels.jsonl")
        for way, runs in figures.items():
            for generator in map(random.Random, SEEDS):
                runs.append([])
                for count in COUNTS:
                    _answer(labeller, known, count, generator, way == "chosen")
                    runs[-1].append(known.f1(set(_ids(labeller, labeller.matching.links()[0]))))
                while labeller.undo():
                    pass
    return figures | {"answers": COUNTS}


def without_labels(known: Linked) -> dict[str, float]:
    starter = Matcher.from_pretrained(ENGLISH)
    thinned = known.thinned(0.8, seed=1)
    return {"thinned": thinned.f1(_found(starter, thinned))}


def fine_tuned(bench: Bench, known: Linked) -> dict[str, float]:
    file, folder = bench.work / "amazon-google-answers.jsonl", bench.work / "amazon-google-tuned"
    labeller = Labeller(ENGLISH, known.left, known.right, output=file, many=True)
    _answer(labeller, known, FINE_TUNED_ON, random.Random(0), is_chosen=True)
    if not folder.exists():
        likewise.train(file, folder, backbone=ENGLISH)
    refitted = known.f1(set(_ids(labeller, labeller.matching.links()[0])))
    return {
        "refitted": refitted,
        "fine-tuned": known.f1(_found(Matcher.from_pretrained(folder), known, file, many=True)),
    }


def labelled_pairs(bench: Bench) -> dict[str, float]:
    """Abt-Buy's official splits as a task of pairs, with each record's fields joined."""
    folder, task = bench.data / "abt-buy", Task("abt-buy", ENGLISH, None, {})
    left, right = read_both(folder / "tableA.csv", folder / "tableB.csv", ReadOptions())

    def split(name: str) -> Pairs:
        rows = [list(row.values()) for row in read_rows(folder / f"{name}.csv")]
        texts = [(left.texts[left.positions[one]], right.texts[right.positions[two]]) for one, two, _ in rows]
        return Pairs(texts, ["match"], np.array([[float(label)] for *_, label in rows]), [name] * len(rows))

    task.train, task.dev, task.test = map(split, ("train", "valid", "test"))
    return mean_metrics(bench.answers(bench.model(task), task.test), task.test.labels)


def _link(left: Any, right: Any) -> None:
    Matcher.from_pretrained(ENGLISH).links(left, right)


def _made_up(known: Linked, count: int) -> list[list[dict[str, str]]]:
    """Names spliced from two real ones, with a model number. The right table has each with its words shuffled."""
    generator, names = random.Random(0), [row["name"].split() for row in known.left]
    words = [
        [*generator.choice(names)[:3], *generator.choice(names)[2:4], f"x{generator.randrange(10**6)}"]
        for _ in range(count)
    ]
    return [
        [{"name": " ".join(each)} for each in side]
        for side in (words, [generator.sample(each, len(each)) for each in words])
    ]


def large(known: Linked, count: int) -> dict[str, float]:
    return in_new_process(partial(_link, *_made_up(known, count)))


def audited(bench: Bench) -> dict[str, float]:
    """The share of true flips among the most suspect labels, of which as many are taken as were flipped."""
    pairs = bench.tasks["quora"].train
    flipped = np.random.default_rng(0).permutation(len(pairs))[: round(FLIPPED * len(pairs))]
    labels = pairs.labels.copy()
    labels[flipped] = 1 - labels[flipped]
    noisy = Pairs(pairs.texts, pairs.heads, labels, list(map(str, range(len(pairs)))))
    cosines = peer.score(peer.load("cosine", ENGLISH), pairs.texts).tolist()
    rankings = {
        "ours": likewise.audit(noisy, ENGLISH)["where"].astype(int).tolist(),
        "cleanlab": run_elsewhere(
            bench.args.peers, "cleanlab_ranking", cosines=cosines, labels=labels[:, 0].astype(int).tolist()
        ),
    }
    return {name: float(np.isin(rows[: len(flipped)], flipped).mean()) for name, rows in rankings.items()}


def main() -> None:
    bench = Bench("linking", __doc__)
    tables = {name: Linked.read(bench.data / name) for name in ("abt-buy", "amazon-google")}
    for name, known in tables.items():
        bench.measure(f"{name}/curves", curves, known)
        bench.measure(f"{name}/no labels", without_labels, known)
        bench.measure(f"{name}/time", in_new_process, partial(_link, known.left, known.right))
        elsewhere = partial(
            run_elsewhere, bench.args.peers, "dedupe_library", folder=str(bench.data / name), answers=100
        )
        bench.measure(f"{name}/dedupe library", elsewhere)
    bench.measure("audit", audited, bench)
    bench.measure("amazon-google/fine-tuned", fine_tuned, bench, tables["amazon-google"])
    bench.measure("abt-buy/pairs", labelled_pairs, bench)
    bench.measure("large", large, tables["abt-buy"], 100_000)


if __name__ == "__main__":
    main()
