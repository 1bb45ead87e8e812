"""Faults that span rows: copies, contradictions, and pairs that stand in both train and dev."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import LikewiseError
from ..terminal import note
from .pairs import Pairs

LEAST_OF_A_CLASS = 4

Rule = Sequence[str]


def parse_implies(rules: Sequence[str], heads: Sequence[str]) -> list[list[str]]:
    """Each "B:A" as [B, A]."""
    parsed = [[name.strip() for name in rule.split(":")] for rule in rules]
    for rule, names in zip(rules, parsed, strict=True):
        if len(names) != 2 or len(set(names) & set(heads)) != 2:
            raise LikewiseError(f"--implies {rule} must name two different heads as B:A. The heads are {list(heads)}.")
    return parsed


def copies(pairs: Pairs, symmetric: bool = True) -> list[list[int]]:
    """The rows of each distinct pair."""
    groups = defaultdict(list)
    for row, key in enumerate(pairs.keys(symmetric)):
        groups[key].append(row)
    return list(groups.values())


@dataclass
class Audit:
    """The rows with each fault, as groups of copies, and `sound`: each pair once, less the contradicted ones."""

    duplicates: list[list[int]]
    contradictions: list[list[int]]
    against_implies: list[list[int]]
    sound: Pairs


def audit(pairs: Pairs, implies: Sequence[Rule] = (), symmetric: bool = True) -> Audit:
    groups = copies(pairs, symmetric)
    rows, starts = [row for group in groups for row in group], np.cumsum([0, *map(len, groups)])[:-1]
    labels = pairs.labels[rows]
    highest, lowest = np.fmax.reduceat(labels, starts), np.fmin.reduceat(labels, starts)
    # One pair in two files, each for its own head, is no duplicate.
    repeated = (np.add.reduceat((~np.isnan(labels)).astype(int), starts) > 1).any(1)
    contradicted, broken = (highest > lowest).any(1), np.zeros(len(groups), dtype=bool)
    for narrow, broad in implies:
        broken |= lowest[:, pairs.heads.index(narrow)] > highest[:, pairs.heads.index(broad)]
    firsts = pairs.select([group[0] for group in groups])
    merged = Pairs(firsts.texts, pairs.heads, highest, firsts.origins)
    faults = ([groups[at] for at in np.flatnonzero(fault)] for fault in (repeated, contradicted, broken))
    return Audit(next(faults), next(faults), next(faults), merged.select(np.flatnonzero(~contradicted & ~broken)))


def findings(pairs: Pairs, found: Audit) -> list[str]:
    kinds = {
        "Duplicate pairs": found.duplicates,
        "Pairs whose copies contradict each other": found.contradictions,
        "Pairs whose labels contradict --implies": found.against_implies,
    }
    return [
        f"{kind}: {len(groups)}, such as {' and '.join(pairs.origins[row] for row in groups[0][:3])}."
        for kind, groups in kinds.items()
        if groups
    ]


def scorable(pairs: Pairs, seen: Pairs | None, implies: Sequence[Rule] = (), symmetric: bool = True) -> Pairs:
    """The pairs that may count towards a score: not `seen` in training, not contradicted, and each once."""
    unseen = pairs if seen is None else pairs.without(seen)
    if len(unseen) < len(pairs):
        note(f"Pairs that also stand in the training data: {len(pairs) - len(unseen)}. They count towards no score.")
    found = audit(unseen, implies, symmetric)
    for finding in findings(unseen, found):
        note(f"{finding} A score counts copies once, and contradictions never.")
    if not found.sound:
        raise LikewiseError("No pair is left to score. Give pairs that are not in the training data.")
    return found.sound


def require_both_classes(pairs: Pairs, least: int, role: str) -> None:
    for head, counts in pairs.counts().items():
        if min(counts.values()) < least:
            problem = "only one class" if min(counts.values()) == 0 else "too few pairs"
            raise LikewiseError(
                f"The head {head!r} has {problem} in the {role} data: {counts['positive']} yes and "
                f"{counts['negative']} no. Give it at least {least} of each, or choose other columns with --label."
            )
