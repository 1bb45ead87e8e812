"""The card's precision-recall and calibration plot."""

from pathlib import Path


def plot_curves(curves: dict[str, dict[str, list[float]]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    ranking, calibration = figure.subplots(1, 2)
    calibration.plot([0, 1], [0, 1], color="lightgray", linestyle="--")
    for number, (head, points) in enumerate(curves.items(), 1):
        # The bundled font has no Chinese, and would read "$" as mathematics.
        name = head if head.isascii() and head.replace("_", "").isalnum() and head[0] != "_" else f"head {number}"
        ranking.plot(points["recall"], points["precision"], label=name)
        calibration.plot(points["predicted"], points["observed"], marker="o")
    limits = {"xlim": (0, 1.02), "ylim": (0, 1.02)}
    ranking.set(title="Precision and recall", xlabel="recall", ylabel="precision", **limits)
    calibration.set(title="Calibration", xlabel="predicted probability", ylabel="share labelled yes", **limits)
    ranking.legend(loc="lower left")
    figure.savefig(file, dpi=100)
