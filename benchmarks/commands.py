"""Each command and its Python call, on few rows and on many, short and long. Run it on an idle machine.

The model has one layer, so that most of the time is likewise's own and not the encoder's.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import likewise
from likewise import Matcher

from .harness import Bench
from .made_up import LONG, SHORT, MadeUp, write_csv
from .speed import int8, student
from .tables import SIZES
from .timing import command_run, fastest


class Job(NamedTuple):
    """`call` names the Python call, if the command makes it. One that the command doesn't make is run by itself."""

    arguments: list[Any]
    call: str | Callable[[], object]


def _plain_encoder(model: Path) -> Path:
    """`audit` and `train` take no trained model."""
    folder = model.with_name(f"{model.name}-encoder")
    if not folder.exists():
        scorer = Matcher.from_pretrained(model).scorer.embedder
        assert scorer.trainable
        scorer.trainable.backbone.save_pretrained(folder)
        scorer.tokenizer.save(folder)
    return folder


def _jobs(bench: Bench, length: str, count: int) -> dict[str, Job]:
    """`search` and `remove` use what `index` saved."""
    task, folder = bench.tasks["quora"], bench.work / "scratch" / f"{length}-{count}"
    trained, made_up = student(bench, task, "one-layer"), MadeUp(task, SHORT if length == "short" else LONG)
    model, encoder, rows, texts = int8(trained), _plain_encoder(trained), made_up.pairs(count), made_up.texts(count)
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
        "search": Job([index, rows[0][0]], "likewise.matcher.Index.search"),
        "remove": Job([index, 0], "likewise.matcher.Index.remove"),
        "dedupe": Job([model, single, *to("clusters.csv")], "likewise.matcher.Matcher.clusters"),
        "link": Job([model, left, right, *to("links.csv")], "likewise.matcher.Matcher.links"),
        "label": Job([model, left, right, "--output", folder / "answers.csv"], "likewise.Labeller"),
        "audit": Job(
            [labelled, "--backbone", encoder, *to("suspects.csv")], "likewise.training.workflows.audit.suspects"
        ),
        "train": Job([labelled, "--backbone", encoder, *quick, *to("trained")], "likewise.train"),
        "export": Job([trained, "--int8", *dev, *to("exported")], "likewise.export"),
        "calibrate": Job([model, *dev, *to("calibrated")], "likewise.calibrate"),
        "ensemble": Job([model, folder / "exported", *dev, *to("ensemble")], "likewise.ensemble"),
        "distill": Job([trained, labelled, *quick, "--width", 1, *to("distilled")], "likewise.distill"),
        "adapt": Job([single, "--backbone", encoder, "--batch-size", 128, *to("adapted")], "likewise.adapt"),
    }


def timed(name: str, job: Job) -> dict[str, float]:
    if isinstance(job.call, str):
        return command_run(name, *job.arguments, call=job.call)
    return command_run(name, *job.arguments) | fastest({"call_seconds": job.call}, rounds=1)


def main() -> None:
    bench = Bench("commands", __doc__)
    for length, count in SIZES:
        for name, job in _jobs(bench, length, count).items():
            bench.measure(f"{length}/{count}/{name}", timed, name, job)


if __name__ == "__main__":
    main()
