"""Stratified splits that keep a pair and its copies on one side."""

import numpy as np

from .consistency import copies
from .pairs import Pairs
from .texts import text_key

# A split by text may miss each stratum's share of dev by this factor, either way.
_SLACK = 1.5


def _strata(pairs: Pairs, seed: int) -> list[list[list[int]]]:
    """The groups of copies, shuffled, for each pattern of labels."""
    groups, patterns = copies(pairs), pairs.groups()
    strata: dict[bytes, list[list[int]]] = {}
    for at in np.random.default_rng(seed).permutation(len(groups)):
        strata.setdefault(patterns[groups[at]].max(0, initial=-1).tobytes(), []).append(groups[at])
    return list(strata.values())


def linked_by_text(pairs: Pairs) -> np.ndarray:
    """A number for each pair, which it shares with every pair that a chain of common texts leads to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers: dict[str, int] = {}
    ends = np.array([numbers.setdefault(text_key(text), len(numbers)) for text in pairs.all_texts]).reshape(-1, 2)
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(numbers), len(numbers)))
    return connected_components(graph, directed=False)[1][ends[:, 0]]


def _by_text(pairs: Pairs, strata: list[list[list[int]]], by_pair: np.ndarray, seed: int) -> np.ndarray | None:
    """A dev set like `by_pair` that shares no text with the rest, if the pairs allow one."""
    stratum = np.empty(len(pairs), dtype=int)
    for number, groups in enumerate(strata):
        stratum[[row for group in groups for row in group]] = number
    wanted, taken = np.bincount(stratum[by_pair], minlength=len(strata)), np.zeros(len(strata), dtype=int)
    islands, in_dev = linked_by_text(pairs), np.zeros(len(pairs), dtype=bool)
    members = np.split(islands.argsort(kind="stable"), np.bincount(islands).cumsum()[:-1])
    for island in np.random.default_rng(seed).permutation(len(members)):
        added = np.bincount(stratum[members[island]], minlength=len(strata))
        if ((added > 0) & (taken < wanted)).any() and (taken + added <= np.ceil(_SLACK * wanted - 0.5)).all():
            in_dev[members[island]] = True
            taken += added
    return in_dev if (_SLACK * taken >= wanted).all() else None


def hold_out(pairs: Pairs, seed: int) -> tuple[Pairs, Pairs]:
    """Train and dev, with no text in common if that can be. Dev is a tenth (a fifth up to 200), and at most 5,000."""
    share = min(max(0.1, min(0.2, 200 / len(pairs))), 5000 / len(pairs))
    strata, by_pair = _strata(pairs, seed), np.zeros(len(pairs), dtype=bool)
    for groups in strata:
        for group in groups[: max(round(share * len(groups)), len(groups) > 1)]:
            by_pair[group] = True
    by_text = _by_text(pairs, strata, by_pair, seed)
    in_dev = by_pair if by_text is None else by_text
    return pairs.select(np.flatnonzero(~in_dev)), pairs.select(np.flatnonzero(in_dev))


def fold_numbers(pairs: Pairs, folds: int, seed: int) -> np.ndarray:
    numbers = np.empty(len(pairs), dtype=int)
    for at, group in enumerate(group for groups in _strata(pairs, seed) for group in groups):
        numbers[group] = at % folds
    return numbers
