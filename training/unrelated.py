"""Pairs of unrelated texts, for a head whose own labels never show it one.

Where nearly all labels are yes and the few noes look like them, the best fit says yes to anything at all.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.pairs import Pairs, TextPair
from ..evaluation.metrics import Answers, paired_gain
from ..evaluation.thresholds import best_f1_threshold
from ..kinds.kind import heads_of
from ..kinds.yes_no import YesNo

_MOST_PAIRS = 500


def unrelated_pairs(pairs: Sequence[TextPair]) -> list[TextPair]:
    """First texts with the second texts of other pairs."""
    order = np.random.default_rng(0).permutation(len(pairs))[:_MOST_PAIRS].tolist()
    crossed = ((pairs[one][0], pairs[order[at - 1]][1]) for at, one in enumerate(order))
    known = set(pairs)
    return [pair for pair in crossed if pair[0] != pair[1] and pair not in known]


def beats_always_yes(says_yes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the 95% interval of the gain in F1 leaves out zero."""
    ours, always = (Answers(*[each[:, None].astype(float)] * 3) for each in (says_yes, np.ones(len(labels))))
    return paired_gain(heads_of({"": YesNo()}), [ours], [always], labels[:, None])["f1"]["low"] > 0


def needs_unrelated(probabilities: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the labels are mostly yes, and no threshold does better than always saying so. NaN is a blank."""
    given = ~np.isnan(labels)
    probabilities, labels = probabilities[given], labels[given].round()
    if 2 * labels.sum() <= len(labels):
        return False
    return not beats_always_yes(probabilities >= best_f1_threshold(probabilities, labels), labels)


def with_unrelated(dev: Pairs, models: Sequence[np.ndarray]) -> Pairs:
    """Dev, followed by unrelated pairs that are labelled no for each head that needs them in all of the models.

    `models` has each one's probabilities of a match, (pairs, heads).
    """
    needing = [
        kind.tunes_threshold and all(needs_unrelated(model[:, at], dev.labels[:, at]) for model in models)
        for at, kind in enumerate(dev.kinds.values())
    ]
    if not any(needing):
        return dev
    texts = unrelated_pairs(dev.texts)
    labels = np.tile(np.where(needing, 0, np.nan), (len(texts), 1))
    return dev + replace(dev, texts=texts, labels=labels, origins=["unrelated"] * len(texts))
