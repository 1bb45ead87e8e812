"""The docs' plots: gains with their intervals, from the files in results/."""

import json
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from .tables import per_set, study_claims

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


PLOTS = {plot.__name__: plot for plot in (against_peer, claims)}


def draw(plot: Plot, file: Path) -> None:
    """The file's description holds the numbers drawn, for a test to compare: pixels vary with matplotlib's version."""
    figure = Figure(figsize=(8.5, 1 + 0.27 * len(plot.gains)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.8)
    for row, gain in enumerate(plot.gains):
        axes.hlines(row, gain.low, gain.high, color=gain.colour)
        axes.plot(gain.value, row, "o", color=gain.colour, markersize=4)
    axes.set_yticks(range(len(plot.gains)), [gain.title for gain in plot.gains])
    axes.set(xlabel=plot.axis, ylim=(len(plot.gains) - 0.5, -0.5))
    axes.grid(axis="x", color="0.9")
    figure.savefig(file, dpi=100, metadata={"Description": json.dumps(plot)})
