"""Methods that change the training pairs. They run after the split, so nothing derived from dev enters training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...data.pairs import Pairs
from ...errors import LikewiseError
from ...terminal import note
from ..recipe import Recipe


def with_swaps(pairs: Pairs) -> Pairs:
    return pairs + replace(pairs, texts=[(second, first) for first, second in pairs.texts])


def cross_labelled(pairs: Pairs, implies: Sequence[Sequence[str]]) -> Pairs:
    """Where B implies A: yes for B fills a blank A with yes, and no for A fills a blank B with no."""
    labels = pairs.labels.copy()
    for rule in [*implies] * len(implies):
        narrow, broad = (labels[:, pairs.heads.index(head)] for head in rule)
        broad[np.isnan(broad) & (narrow == 1)] = 1
        narrow[np.isnan(narrow) & (broad == 0)] = 0
    return replace(pairs, labels=labels)


def with_replay(pairs: Pairs, replay: Pairs, share: float, seed: int) -> Pairs:
    """Add pairs of a second set until they are `share` of the whole. A small set is repeated."""
    if not replay:
        raise LikewiseError("Every --replay pair also stands in dev. Give other pairs to replay.")
    count = round(len(pairs) * share / (1 - share))
    return pairs + replay.select(np.resize(np.random.default_rng(seed).permutation(len(replay)), count))


def augment(pairs: Pairs, replay: Pairs | None, recipe: Recipe, implies: Sequence[Sequence[str]]) -> Pairs:
    if replay is not None:
        pairs = with_replay(pairs, replay, recipe.replay_share, recipe.seed)
    if recipe.cross_label:
        if not implies:
            note("Cross-labelling has nothing to follow. To use it, pass --implies B:A.")
        pairs = cross_labelled(pairs, implies)
    return with_swaps(pairs) if recipe.swap else pairs
