"""metrics.json: what was measured of one set of weights, and how they were made."""

import json
from pathlib import Path
from typing import Any, TypedDict

from ..formats import METRICS
from .reading import mismatched

Section = dict[str, Any]


class Metrics(TypedDict, total=False):
    """The keys of the file.

    Attributes:
        fingerprint, thresholds: of the model that was measured.
        dev, dev_data, plots, goal, guarantee: the figures on dev, and what the thresholds were chosen for.
        no_better_than_yes: the heads whose F1 on dev is within the noise of always saying yes.
        dev_labels: "teacher" where dev had no labels of its own.
        curves: format 1's form of `plots`.
        recipe, training, train_data, replay_data, versions, run: how the weights were made.
        stages: the same for each model that these weights went on from, oldest first.
        ensemble, gain, distillation, export: what those commands did.
        showcase: the near misses and the example of a published card.
        inherited: the dev figures are those of the model that this one was exported from.
    """

    fingerprint: str
    thresholds: Section | None
    dev: Section
    dev_data: Section
    plots: Section
    curves: Section
    goal: Section
    guarantee: Section
    no_better_than_yes: list[str]
    dev_labels: str
    recipe: Section
    training: Section
    train_data: Section
    replay_data: Section
    versions: Section
    run: str
    stages: list[Section]
    ensemble: Section
    gain: Section
    distillation: Section
    export: Section
    inherited: bool
    showcase: Section


def _as_panels(curves: Section) -> list[Section]:
    ranking = {"axes": ["recall", "precision"], "x": curves["recall"], "y": curves["precision"]}
    calibration = {
        "axes": ["predicted probability", "observed share"],
        "x": curves["predicted"],
        "y": curves["observed"],
    }
    return [{"title": "Precision and recall", **ranking}, {"title": "Calibration", "diagonal": True, **calibration}]


def read_metrics(folder: Path, fingerprint: str | None, thresholds: Section | None) -> Metrics:
    """Empty for a model that is not calibrated: any file beside it describes other weights."""
    if thresholds is None or not (folder / METRICS).is_file():
        return {}
    metrics: Metrics = json.loads((folder / METRICS).read_bytes())
    if (metrics["fingerprint"], metrics["thresholds"]) != (fingerprint, thresholds):
        raise mismatched(folder, METRICS)
    if "curves" in metrics:
        metrics["plots"] = {head: _as_panels(points) for head, points in metrics.pop("curves").items()}
    return metrics


def write_metrics(folder: Path, metrics: Metrics) -> None:
    (folder / METRICS).write_text(json.dumps(metrics, indent=1, ensure_ascii=False), encoding="utf-8")
