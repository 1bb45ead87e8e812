"""What a model's own measurements say against it."""

from collections.abc import Iterator, Mapping

from ..evaluation.caveats import NO_BETTER_THAN_YES
from ..kinds.kind import Kind
from ..scoring.decision import LENGTH_GROUPS
from ..storage.metrics import Metrics
from .markdown import text


def limitations(metrics: Metrics, kinds: Mapping[str, Kind]) -> Iterator[str]:
    dev = metrics["dev"]
    yield f"The figures come from {dev['pairs']:,} dev pairs and no test set. Other kinds of text were not measured."
    if metrics.get("training", {}).get("epochs_run", 0) > 1:
        yield "The same dev pairs chose the epoch, which flatters the figures a little."
    if "dev_labels" in metrics:
        yield "The dev pairs are model-labelled, by the teacher: the figures show agreement with it, and not accuracy."
    for head, kind in kinds.items():
        remarks = (
            kind.remarks(dev["heads"][head])
            if head in dev["heads"]
            else ["dev has no labels for it, so it was not measured"]
        )
        yield from (f"{text(head)}: {remark}." for remark in remarks)
    yield from (f"{text(head)}: {NO_BETTER_THAN_YES}." for head in metrics.get("no_better_than_yes", ()))
    traps = dev["lookalikes"]
    if traps["labelled_no"]:
        yield (
            f"For texts with nearly the same wording that are labelled no, it said yes {traps['called_yes']} times "
            f"out of {traps['labelled_no']}."
        )
    elif any(kind.tunes_threshold for kind in kinds.values()):
        yield "Dev has no texts with nearly the same wording and another meaning, so those were not measured."
    if unseen := [group for group in LENGTH_GROUPS if group not in dev["groups"]]:
        yield f"Dev has no {' or '.join(unseen)} pairs."
    if dev["flip_rate"]["value"]:
        yield f"The order of the texts matters: {dev['flip_rate']['value']:.3f} of decisions change when they swap."
    if dev["truncated"]:
        yield f"Part of the text was left out in {dev['truncated']:,} dev pairs."
