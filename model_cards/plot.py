"""The card's plot: a row for each head, with the panels that its kind gives."""

from pathlib import Path
from typing import Any

import numpy as np


def _label(name: str, otherwise: str) -> str:
    """The bundled font has no Chinese, and would read "$" as mathematics."""
    return name if name.isascii() and name.isprintable() and "$" not in name and len(name) < 30 else otherwise


def _draw_grid(axes: Any, panel: dict[str, Any]) -> None:
    grid, names = np.array(panel["grid"]), [_label(name, f"class {at}") for at, name in enumerate(panel["names"], 1)]
    shares = grid / grid.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=20, ha="right", fontsize=8)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    for (row, column), count in np.ndenumerate(grid) if len(grid) <= 12 else ():
        axes.text(column, row, count, ha="center", va="center", color="white" if shares[row, column] > 0.6 else "black")


def _draw_line(axes: Any, panel: dict[str, Any]) -> None:
    low, high = panel.get("range", (0, 1))
    if panel.get("diagonal"):
        axes.plot([low, high], [low, high], color="lightgray", linestyle="--")
    axes.plot(panel["x"], panel["y"], marker="o" if panel.get("diagonal") else None)
    axes.set(xlim=(low, high + (high - low) / 50), ylim=(low, high + (high - low) / 50))


def plot_panels(plots: dict[str, list[dict[str, Any]]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure, width = Figure(figsize=(8, 3.4 * len(plots)), layout="constrained"), max(map(len, plots.values()))
    for row, (head, panels) in enumerate(plots.items()):
        for column, panel in enumerate(panels):
            axes = figure.add_subplot(len(plots), width, row * width + column + 1)
            (_draw_grid if "grid" in panel else _draw_line)(axes, panel)
            title = f"{panel['title']}: {_label(head, f'head {row + 1}')}"
            axes.set(title=title, xlabel=panel["axes"][0], ylabel=panel["axes"][1])
    figure.savefig(file, dpi=100)
