"""Results, on stdout."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..terminal import is_main_process, printable

if TYPE_CHECKING:
    from ..matcher import Matcher


def show(text: str) -> None:
    if is_main_process():
        print(printable(text))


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
    from ..evaluation.metrics import HEAD_METRICS
    from ..model_cards.markdown import interval

    groups = {"all": report} | (report["groups"] if len(report["groups"]) > 1 else {})
    for group, figures in groups.items():
        heads = figures["heads"]
        rows = [[name.replace("_", " "), *(interval(own[name]) for own in heads.values())] for name in HEAD_METRICS]
        show_table([f"{group}: {figures['pairs']:,} pairs", *heads], rows)
        show(f"mean F1 {interval(figures['mean_f1'])}; swap flip rate {interval(figures['flip_rate'])}\n")


def show_gain(gain: dict[str, Any], other: str) -> None:
    from ..model_cards.markdown import interval

    show_table(
        [f"gain over {other}", "mean of heads"], [[name.replace("_", " "), interval(own)] for name, own in gain.items()]
    )


def show_saved(matcher: "Matcher", output: str) -> None:
    metrics = matcher.metrics or {}
    show("Dev metrics, cross-fitted, with 95% intervals:\n")
    show_metrics(metrics["dev"])
    if "gain" in metrics:
        show_gain(metrics["gain"], "the best member")
    show(f"Saved {output}.")
