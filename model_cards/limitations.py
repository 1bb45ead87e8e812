"""What a model's own measurements say against it."""

from collections.abc import Iterator
from typing import Any

from ..scoring.decision import LENGTH_GROUPS
from .markdown import text

_HIGH_CALIBRATION_ERROR, _FEW_PAIRS = 0.05, 30


def limitations(metrics: dict[str, Any]) -> Iterator[str]:
    dev = metrics["dev"]
    yield (
        f"The figures come from {dev['pairs']:,} dev pairs and no separate test set; the mean F1 may lie anywhere "
        f"from {dev['mean_f1']['low']:.3f} to {dev['mean_f1']['high']:.3f}. Other kinds of text were not measured."
    )
    if metrics.get("training", {}).get("epochs_run", 0) > 1:
        yield "The same dev pairs chose the epoch, which flatters the figures a little."
    if "dev_labels" in metrics:
        yield "The dev pairs are model-labelled, by the teacher: the figures show agreement with it, and not accuracy."
    for head, figures in dev["heads"].items():
        precision, recall, error = (figures[name]["value"] for name in ("precision", "recall", "calibration_error"))
        yield f"{text(head)}: {precision:.3f} of its yes answers are right; it finds {recall:.3f} of the matches."
        if figures["positive"] < _FEW_PAIRS:
            yield f"{text(head)}: dev has only {figures['positive']} matches, so the threshold is rough."
        if error > _HIGH_CALIBRATION_ERROR:
            yield f"{text(head)}: its probabilities are off by {error:.3f} on average."
    traps = dev["lookalikes"]
    if traps["labelled_no"]:
        yield (
            f"For texts with nearly the same wording that are labelled no, it said yes {traps['called_yes']} times "
            f"out of {traps['labelled_no']}."
        )
    else:
        yield "Dev has no texts with nearly the same wording and another meaning, so those were not measured."
    if unseen := [group for group in LENGTH_GROUPS if group not in dev["groups"]]:
        yield f"Dev has no {' or '.join(unseen)} pairs."
    if dev["flip_rate"]["value"]:
        yield f"The order of the texts matters: {dev['flip_rate']['value']:.3f} of decisions change when they swap."
    if dev["truncated"]:
        yield f"Part of the text was left out in {dev['truncated']:,} dev pairs."
