"""What must stand beside a figure, in the terminal and on the card."""

from collections.abc import Iterator, Mapping
from typing import Any

NO_BETTER_THAN_YES = (
    "on dev it is no better than always saying yes, within the noise. Give it more pairs that are labelled no"
)


def overlap_caveats(report: Mapping[str, Any]) -> Iterator[str]:
    """What the model had already seen of the pairs that it was measured on."""
    seen, pairs = report.get("seen", {}), report["pairs"]
    if seen.get("trained_on"):
        yield f"The teacher trained on {seen['trained_on']:,} of these {pairs:,} pairs, which flatters the figures."
    if seen.get("shared_texts"):
        yield (
            f"{seen['shared_texts']:,} of these {pairs:,} pairs share a text with the training data, which flatters "
            "the figures. Pairs of other texts would give truer ones."
        )
    if seen.get("tuned_on"):
        yield f"{seen['tuned_on']:,} of these {pairs:,} pairs chose the model's thresholds, which flatters the figures."
    if not seen.get("recorded", True):
        yield (
            "This model has no full record of its training pairs, so some of these may be among them. "
            "Name its training files with --exclude."
        )


def goal_caveat(wanted: float, guarantee: Mapping[str, Any]) -> str:
    confidence = f"{guarantee['confidence']:.0%} confidence"
    if guarantee["holds"]:
        return f"a precision of {wanted} holds on fresh pairs like dev's, with {confidence}"
    return (
        f"a precision of {wanted} is not assured: to show it with {confidence} takes about "
        f"{guarantee['more_pairs']:,} more dev pairs, or a better model"
    )
