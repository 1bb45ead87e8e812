"""Each command and its Python call, on few rows and on many, short and long. Run it on an idle machine.

The model has one layer, so that most of the time is likewise's own and not the encoder's.
"""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import likewise
from likewise import Index, Labeller, Matcher

from .harness import Bench
from .made_up import LONG, SHORT, MadeUp, write_csv
from .speed import int8, student
from .tables import SIZES
from .timing import command_run, fastest


class Job(NamedTuple):
    arguments: list[Any]
    call: Callable[[], object]


def _plain_encoder(model: Path) -> Path:
    """`audit` and `train` take no trained model."""
    folder = model.with_name(f"{model.name}-encoder")
    if not folder.exists():
        scorer = Matcher.from_pretrained(model).scorer.embedder
        assert scorer.trainable
        scorer.trainable.backbone.save_pretrained(folder)
        scorer.tokenizer.save(folder)
    return folder


@cache
def _jobs(bench: Bench, length: str, count: int) -> dict[str, Job]:
    """In Python the model is already loaded. `search` and `remove` use what `index` saved."""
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
    table, saved, index = (["--output", folder / name, "--overwrite"] for name in ("out.csv", "model", "index"))
    answers = folder / "answers.csv"
    shutil.rmtree(saved[1], ignore_errors=True)
    return {
        "check": Job([labelled], lambda: likewise.read_pairs(labelled)),
        "predict": Job([model, labelled, *table], lambda: matcher.predict(pairs)),
        "explain": Job([model, *pairs[1]], lambda: matcher.explain(*pairs[1])),
        "evaluate": Job([model, labelled], lambda: matcher.evaluate(labelled)),
        "audit": Job([labelled, "--backbone", encoder, *table], lambda: likewise.audit(labelled, encoder)),
        "train": Job(
            [labelled, "--backbone", encoder, "--recipe", "quick", *saved],
            lambda: likewise.train(labelled, saved[1], overwrite=True, backbone=encoder, recipe="quick"),
        ),
        "index": Job([model, single, *index], lambda: matcher.index(texts).save(index[1], overwrite=True)),
        "search": Job([index[1], rows[0][0]], lambda: Index.load(index[1], matcher).search([rows[0][0]])),
        "remove": Job([index[1], 0], lambda: Index.load(index[1], matcher, writable=True).remove([1])),
        "dedupe": Job([model, single, *table], lambda: matcher.dedupe(texts)),
        "link": Job([model, left, right, *table], lambda: matcher.link(left, right)),
        "label": Job(
            [model, left, right, "--output", answers], lambda: Labeller(matcher, left, right, output=answers).ask()
        ),
    }


COMMANDS = (
    "check",
    "predict",
    "explain",
    "evaluate",
    "audit",
    "train",
    "index",
    "search",
    "remove",
    "dedupe",
    "link",
    "label",
)


def timed(bench: Bench, name: str, length: str, count: int, interface: str) -> dict[str, float]:
    job = _jobs(bench, length, count)[name]
    return command_run(name, *job.arguments) if interface == "command" else fastest({"seconds": job.call}, rounds=1)


def main() -> None:
    bench = Bench("commands", __doc__)
    for length, counts in SIZES.items():
        for count in counts:
            for name in COMMANDS:
                # The middle size shows the growth, for which one interface is enough.
                for interface in ("command",) if count == counts[1] else ("command", "python"):
                    key = f"{length}/{count}/{name}/{interface}"
                    bench.measure(key, timed, bench, name, length, count, interface)


if __name__ == "__main__":
    main()
