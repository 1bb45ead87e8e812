"""Stratified splits that keep a pair and its copies on one side."""

import numpy as np

from .audit import copies
from .pairs import Pairs


def _strata(pairs: Pairs, seed: int) -> list[list[list[int]]]:
    """The groups of copies, shuffled, for each pattern of labels."""
    groups = copies(pairs)
    patterns = np.nan_to_num(pairs.labels, nan=-1).round()
    strata: dict[bytes, list[list[int]]] = {}
    for at in np.random.default_rng(seed).permutation(len(groups)):
        strata.setdefault(patterns[groups[at]].max(0).tobytes(), []).append(groups[at])
    return list(strata.values())


def hold_out(pairs: Pairs, seed: int) -> tuple[Pairs, Pairs]:
    """Train and dev. Dev is a tenth, but a fifth up to 200 pairs, and at most 5,000."""
    share = min(max(0.1, min(0.2, 200 / len(pairs))), 5000 / len(pairs))
    in_dev = np.zeros(len(pairs), dtype=bool)
    for groups in _strata(pairs, seed):
        for group in groups[: max(round(share * len(groups)), len(groups) > 1)]:
            in_dev[group] = True
    return pairs.select(np.flatnonzero(~in_dev)), pairs.select(np.flatnonzero(in_dev))


def fold_numbers(pairs: Pairs, folds: int, seed: int) -> np.ndarray:
    numbers = np.empty(len(pairs), dtype=int)
    for at, group in enumerate(group for groups in _strata(pairs, seed) for group in groups):
        numbers[group] = at % folds
    return numbers
