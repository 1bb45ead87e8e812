"""The docs' plots, from the files in results/."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from .tables import TABLE_PAIRS, per_set, results, study_claims

_COLOURS = {"holds": "tab:green", "doesn't": "tab:red"}


class Gain(NamedTuple):
    title: str
    value: float
    low: float
    high: float
    colour: str


class Plot(NamedTuple):
    axis: str
    gains: list[Gain]


def against_peer() -> Plot:
    metrics = {"f1": ("F1", "tab:blue"), "average_precision": ("average precision", "tab:gray")}
    gains = [
        Gain(f"{title}, {name}", **own["gain"][metric], colour=colour)
        for title, own in per_set("accuracy", "against peer")
        for metric, (name, colour) in metrics.items()
    ]
    return Plot("likewise less the tuned peer, with its 95% interval", gains)


def claims() -> Plot:
    gains = [
        Gain(f"{study}: {claim}", **own["gain"], colour=_COLOURS.get(own["verdict"], "tab:gray"))
        for study, claim, own in study_claims()
    ]
    return Plot("gain, with its 95% interval\ngreen: holds; red: doesn't; grey: can't tell", gains)


class Curves(NamedTuple):
    """For each pair of tables and each way to choose pairs: the F1 of each seed after each number of `answers`."""

    tables: dict[str, dict[str, Any]]


def answers() -> Curves:
    found = results("linking")
    return Curves({title: found[f"{key}/curves"] for key, title in TABLE_PAIRS.items() if f"{key}/curves" in found})


PLOTS: dict[str, Callable[[], Plot | Curves]] = {plot.__name__: plot for plot in (against_peer, claims, answers)}


def _gains(plot: Plot) -> Figure:
    figure = Figure(figsize=(8.5, 1 + 0.27 * len(plot.gains)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.8)
    for row, gain in enumerate(plot.gains):
        axes.hlines(row, gain.low, gain.high, color=gain.colour)
        axes.plot(gain.value, row, "o", color=gain.colour, markersize=4)
    axes.set_yticks(range(len(plot.gains)), [gain.title for gain in plot.gains])
    axes.set(xlabel=plot.axis, ylim=(len(plot.gains) - 0.5, -0.5))
    axes.grid(axis="x", color="0.9")
    return figure


def _curves(plot: Curves) -> Figure:
    figure = Figure(figsize=(8.5, 3), layout="constrained")
    for at, (title, own) in enumerate(plot.tables.items(), 1):
        axes = figure.add_subplot(1, len(plot.tables), at, title=title, xlabel="answers", ylabel="F1")
        for way, colour in (("chosen", "tab:blue"), ("random", "tab:gray")):
            axes.plot(own["answers"], np.mean(own[way], 0), "o-", color=colour, markersize=3, label=f"{way} pairs")
            axes.fill_between(own["answers"], np.min(own[way], 0), np.max(own[way], 0), color=colour, alpha=0.15)
        axes.legend()
    return figure


def draw(plot: Plot | Curves, file: Path) -> None:
    """The file's description holds the numbers drawn, for a test to compare: pixels vary with matplotlib's version."""
    figure = _curves(plot) if isinstance(plot, Curves) else _gains(plot)
    figure.savefig(file, dpi=100, metadata={"Description": json.dumps(plot)})
