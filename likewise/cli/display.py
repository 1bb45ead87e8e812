"""Results, on stdout."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..terminal import is_main_process, printable

if TYPE_CHECKING:
    from ..matcher import Matcher


def show(text: str) -> None:
    if is_main_process():
        print(printable(text), flush=True)


def show_json(value: Any) -> None:
    show(json.dumps(value, indent=2))


def show_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(Text(printable(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(quiet=not is_main_process())
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def show_metrics(report: dict[str, Any]) -> None:
    from ..evaluation.caveats import overlap_caveats
    from ..evaluation.metrics import figures_of, interval

    groups = {"all": report} | (report["groups"] if len(report["groups"]) > 1 else {})
    for group, measured in groups.items():
        heads = [figures_of(head) for head in measured["heads"].values()]
        names = dict.fromkeys(name for figures in heads for name in figures)
        rows = [
            [name.replace("_", " "), *(interval(each[name]) if name in each else "" for each in heads)]
            for name in names
        ]
        show_table([f"{group}: {measured['pairs']:,} pairs", *measured["heads"]], rows)
        mean = f"mean F1 {interval(measured['mean_f1'])}; " if "mean_f1" in measured else ""
        show(f"{mean}swap flip rate {interval(measured['flip_rate'])}\n")
    for caveat in overlap_caveats(report):
        show(caveat)


def show_gain(gain: dict[str, Any], other: str) -> None:
    from ..evaluation.metrics import interval

    rows = [[name.replace("_", " "), interval(figure)] for name, figure in gain.items() if name != "score"]
    show_table([f"gain over {other}", "mean of heads"], rows)


def show_mistakes(mistakes: list[dict[str, Any]]) -> None:
    rows = [
        [
            each["text_a"][:80],
            each["text_b"][:80],
            each["head"],
            each["label"],
            f"{each['probability']:.3f}",
            each["reason"],
        ]
        for each in mistakes
    ]
    if rows:
        show_table(["the most confident mistakes", "", "head", "label", "probability", "top reason"], rows)


def show_saved(matcher: Matcher, output: str) -> None:
    metrics: Any = matcher.metrics
    show("Dev metrics, cross-fitted, with 95% intervals:\n")
    show_metrics(metrics["dev"])
    if "gain" in metrics:
        show_gain(metrics["gain"], "the best member")
    for head, thresholds in (matcher.thresholds or {}).items():
        shown = ", ".join(f"{value:.4g} for {group} pairs" for group, value in thresholds.items())
        if not matcher.scorer.decision.kinds[head].class_names:
            show(f"The threshold of {head!r} is {shown}.")
    show(f"Saved {output}.")
