"""`dedupe` and `link` on other people's tables, by the command and with its defaults, beside a baseline and Splink."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

from likewise import Labeller, Matcher
from likewise.kinds.metrics import calibration_bins, calibration_error

from .harness import Bench
from .known_tables import Clustered, Linked, Rows, read_rows
from .made_up import write_csv
from .splits import ENGLISH
from .tables import RECORD_TABLES
from .timing import fastest

BESIDE_SPLINK = ("people", "febrl4", "childcare")
SPLINK_CUTS = (0.5, 0.01, 0.03, 0.1, 0.2, 0.35, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
BASELINE_CUTS = np.arange(0.05, 1, 0.05).tolist()
ANSWERS, BATCHES = 100, 5


def _folder(bench: Bench, name: str) -> Path:
    return bench.data / name if (bench.data / name).exists() else bench.data / "tables" / name


def _known(folder: Path) -> Clustered | Linked:
    return (Clustered if (folder / "table.csv").exists() else Linked).read(folder)


def _inputs(bench: Bench, name: str) -> Path:
    """A folder of the tables, without their truth."""
    known, folder = _known(_folder(bench, name)), bench.work / "scratch/records" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    sides = {"table": known.rows} if isinstance(known, Clustered) else {"tableA": known.left, "tableB": known.right}
    for stem, rows in sides.items():
        write_csv(folder / f"{stem}.csv", list(rows[0]), (list(row.values()) for row in rows))
    return folder


def _run(*command: object) -> None:
    subprocess.run([*map(str, command)], check=True, capture_output=True)


def _ours(folder: Path) -> Rows:
    files = sorted(folder.glob("table*.csv"))
    job = "dedupe" if len(files) == 1 else "link"
    _run(sys.executable, "-m", "likewise", job, *files, "--output", folder / "ours.csv", "--overwrite")
    return read_rows(folder / "ours.csv")


def ours(bench: Bench, name: str) -> float:
    known, rows = _known(_folder(bench, name)), _ours(_inputs(bench, name))
    if isinstance(known, Clustered):
        return known.f1([row["cluster"] for row in rows])
    return known.f1({(row["left_id"], row["right_id"]) for row in rows})


def baseline(bench: Bench, name: str) -> list[float]:
    """F1 at each cut of the TF-IDF cosine of whole records: connected components, or mutually closest records."""
    known = _known(_folder(bench, name))
    rows = known.rows if isinstance(known, Clustered) else known.left + known.right
    texts = [" ".join([*row.values()][1:]) for row in rows]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True).fit_transform(texts)
    if isinstance(known, Clustered):
        cosines = vectors @ vectors.T
        return [known.f1(connected_components(cosines >= cut)[1].tolist()) for cut in BASELINE_CUTS]
    cosines = (vectors[: len(known.left)] @ vectors[len(known.left) :].T).toarray()
    best_of_right = cosines.argmax(0)
    mutual = [(first, second) for first, second in enumerate(cosines.argmax(1)) if best_of_right[second] == first]
    links = {(known.left[first]["id"], known.right[second]["id"]): cosines[first, second] for first, second in mutual}
    return [known.f1({link for link, cosine in links.items() if cosine >= cut}) for cut in BASELINE_CUTS]


def splink(bench: Bench, name: str) -> dict[str, Any]:
    """Its F1 at 0.5 and at its best threshold in hindsight, and both tools' seconds from command to result."""
    known, folder = _known(_folder(bench, name)), _inputs(bench, name)
    theirs = partial(_run, bench.args.peers, "-m", "benchmarks.splink_peer", folder, folder / "splink.json")
    seconds = fastest({"ours": partial(_ours, folder), "splink": theirs}, rounds=3)
    theirs(*SPLINK_CUTS)
    results = json.loads((folder / "splink.json").read_bytes())
    scores = [known.f1(each) if isinstance(known, Clustered) else known.f1({*map(tuple, each)}) for each in results]
    return {"f1": scores[0], "best f1": max(scores), "seconds": seconds}


def after_answers(bench: Bench, name: str) -> float:
    table, file = Clustered.read(_folder(bench, name)), bench.work / f"scratch/{name}-answers.csv"
    file.unlink(missing_ok=True)
    labeller = Labeller(ENGLISH, table.rows, output=file)
    truth = {row["id"]: cluster for row, cluster in zip(table.rows, table.truth, strict=True)}
    for _ in range(ANSWERS):
        for pair in labeller.ask(1):
            labeller.answer(pair, truth[pair.left_id] == truth[pair.right_id])
    return table.f1(Matcher.from_pretrained(ENGLISH).dedupe(table.rows, labels=file).tolist())


def in_batches(bench: Bench, name: str) -> float:
    """The shuffled rows come in five files, of which the first is saved and the others are added."""
    table, folder = Clustered.read(_folder(bench, name)), _inputs(bench, name)
    order, numbers, merges = np.random.default_rng(0).permutation(len(table.rows)), dict[str, str](), dict[str, str]()
    for at, rows in enumerate(np.array_split(order, BATCHES)):
        file = write_csv(folder / "batch.csv", list(table.rows[0]), (list(table.rows[row].values()) for row in rows))
        keeping = ("--against", folder / "known", "--add") if at else ("--save", folder / "known")
        _run(sys.executable, "-m", "likewise", "dedupe", file, *keeping, "--output", folder / f"{at}.csv")
        for row in read_rows(folder / f"{at}.csv"):
            numbers[row["id"]] = row["cluster"]
            merges |= dict.fromkeys(row.get("merges", "").split(), row["cluster"])
    while any(number in merges for number in numbers.values()):
        numbers = {given: merges.get(number, number) for given, number in numbers.items()}
    return table.f1([numbers[row["id"]] for row in table.rows])


def calibration(bench: Bench, name: str) -> float:
    """The expected calibration error of the links that are made, over ten bins."""
    tables = Linked.read(_folder(bench, name))
    links = Matcher.from_pretrained(ENGLISH, dtype="int8").link(tables.left, tables.right)
    is_right = [link in tables.links for link in zip(links["left_id"], links["right_id"], strict=True)]
    said = links["probability"].to_numpy()
    return calibration_error(calibration_bins(said), said - is_right, np.ones(len(said)))


def main() -> None:
    bench = Bench("records", __doc__)
    for name in RECORD_TABLES:
        for figure in (ours, baseline, splink)[: 2 + (name in BESIDE_SPLINK)]:
            bench.measure(f"{name}/{figure.__name__}", figure, bench, name)
        if (_folder(bench, name) / "matches.csv").exists():
            bench.measure(f"{name}/calibration", calibration, bench, name)
    for name in ("people", "childcare"):
        bench.measure(f"{name}/batches", in_batches, bench, name)
    bench.measure("people/answers", after_answers, bench, "people")


if __name__ == "__main__":
    main()
