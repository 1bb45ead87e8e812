"""Each command and its Python call, on few rows and on many, short and long. Run it on an idle machine.

The model is the int8 student. The commands that run on torch take one narrow layer, so that most of the time is
likewise's own and not the encoder's.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from transformers import AutoTokenizer, BertConfig, BertModel, set_seed

import likewise
from likewise import Matcher

from .harness import Bench
from .known_tables import read_rows
from .made_up import LONG, SHORT, MadeUp, made_up_people, write_csv
from .speed import int8, student
from .splits import ENGLISH, Task
from .tables import SIZES, TABLE_SIZES
from .timing import command_run, fastest


class Job(NamedTuple):
    """`call` names the Python call, if the command makes it. One that the command doesn't make is run by itself."""

    arguments: list[Any]
    call: str | Callable[[], object]


def _narrow_encoder(bench: Bench, task: Task) -> Path:
    """With random weights, and the backbone's own vocabulary."""
    if not (folder := bench.work / "narrow-encoder").exists():
        set_seed(0)
        tokenizer = AutoTokenizer.from_pretrained(task.backbone)
        shape = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 128}
        BertModel(BertConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder


def _jobs(bench: Bench, length: str, count: int) -> dict[str, Job]:
    """`search` and `remove` use what `index` saved."""
    task, folder = bench.tasks["quora"], bench.work / "scratch" / f"{length}-{count}"
    model, made_up = int8(student(bench, task)), MadeUp(task, SHORT if length == "short" else LONG)
    encoder, rows, texts = _narrow_encoder(bench, task), made_up.pairs(count), made_up.texts(count)
    narrow = bench.model(task, "narrow", backbone=encoder, recipe="quick", epochs=0)
    pairs, matcher = [row[:2] for row in rows], Matcher.from_pretrained(model)
    labelled = write_csv(folder / "pairs.csv", ["text_a", "text_b", "label"], rows)
    single, left, right = (
        write_csv(folder / f"{name}.csv", ["text"], zip(column))
        for name, column in zip(
            ("texts", "left", "right"), (texts, *zip(*pairs[: count // 2], strict=True)), strict=True
        )
    )

    def to(name: str) -> list[Any]:
        return ["--output", folder / name, "--overwrite"]

    index, quick, dev = folder / "index", ["--recipe", "quick"], ["--dev", labelled]
    return {
        "check": Job([labelled], lambda: likewise.read_pairs(labelled)),
        "predict": Job([model, labelled, *to("scores.csv")], lambda: matcher.predict(pairs)),
        "explain": Job([model, *pairs[1]], "likewise.matcher.Matcher.explain"),
        "evaluate": Job([model, labelled], "likewise.matcher.Matcher.evaluate"),
        "index": Job([model, single, *to("index")], lambda: matcher.index(texts).save(index, overwrite=True)),
        "search": Job([index, rows[0][0]], "likewise.index.Index.search"),
        "remove": Job([index, 0], "likewise.index.Index.remove"),
        "dedupe": Job([model, single, *to("clusters.csv")], lambda: matcher.dedupe(texts)),
        "link": Job([model, left, right, *to("links.csv")], lambda: matcher.links(left, right)),
        "label": Job([model, left, right, "--output", folder / "answers.csv"], "likewise.Labeller"),
        "audit": Job(
            [labelled, "--backbone", encoder, *to("suspects.csv")], "likewise.training.workflows.audit.suspects"
        ),
        "train": Job([labelled, "--backbone", encoder, *quick, *to("trained")], "likewise.train"),
        "export": Job([narrow, "--int8", *dev, *to("exported")], "likewise.export"),
        "calibrate": Job([narrow, *dev, *to("calibrated")], "likewise.calibrate"),
        "ensemble": Job([narrow, folder / "calibrated", *dev, *to("ensemble")], "likewise.ensemble"),
        "distill": Job([narrow, labelled, *quick, "--width", 1, *to("distilled")], "likewise.distill"),
        "adapt": Job([single, "--backbone", encoder, "--batch-size", 128, *to("adapted")], "likewise.adapt"),
    }


def _table_jobs(bench: Bench, count: int) -> dict[str, Job]:
    """On made-up people, with no model. Each job uses what those before it wrote."""
    folder, added = bench.work / "scratch" / f"people-{count}", max(2, count // 100)
    rows, truth = made_up_people(read_rows(bench.data / "tables/people/table.csv"), count + added)
    old, new = (
        write_csv(folder / f"{name}.csv", list(rows[0]), (list(row.values()) for row in part))
        for name, part in {"old": rows[:count], "new": rows[count:]}.items()
    )
    truth_file = write_csv(folder / "truth.csv", ["id", "truth"], enumerate(truth[:count]))
    clusters, saved, matcher = folder / "clusters.csv", folder / "saved", Matcher.from_pretrained(ENGLISH, fast=True)
    to = ["--output", clusters, "--overwrite"]
    return {
        "dedupe --save": Job([old, "--save", saved, *to], lambda: matcher.dedupe(old, save=saved, overwrite=True)),
        "dedupe --add": Job([new, "--against", saved, "--add", *to], ""),
        "dedupe --merged": Job([old, "--merged", folder / "merged.csv", *to], ""),
        "evaluate --truth": Job([clusters, "--truth", truth_file], ""),
        "review": Job([clusters], ""),
    }


def timed(name: str, job: Job) -> dict[str, float]:
    if isinstance(job.call, str):
        return command_run(name.split()[0], *job.arguments, call=job.call)
    return command_run(name.split()[0], *job.arguments) | fastest({"call_seconds": job.call}, rounds=1)


def main() -> None:
    bench = Bench("commands", __doc__)
    for count in TABLE_SIZES:
        for name, job in _table_jobs(bench, count).items():
            bench.measure(f"people/{count}/{name}", timed, name, job)
    for length, count in SIZES if not bench.args.only.startswith("people") else ():
        for name, job in _jobs(bench, length, count).items():
            bench.measure(f"{length}/{count}/{name}", timed, name, job)


if __name__ == "__main__":
    main()
