"""Faults that span rows: copies, contradictions, and pairs that stand in both train and dev."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import LikewiseError
from ..kinds.kind import Kind
from ..kinds.yes_no import YesNo
from ..terminal import note
from .pairs import Pairs
from .training_pairs import TrainingPairs

LEAST_OF_A_CLASS = 4

Rule = Sequence[str]


def parse_implies(rules: Sequence[str], heads: Mapping[str, Kind]) -> list[list[str]]:
    """Each "B:A" as [B, A]."""
    parsed = [[name.strip() for name in rule.split(":")] for rule in rules]
    for rule, names in zip(rules, parsed, strict=True):
        if len(names) != 2 or len(set(names) & set(heads)) != 2:
            raise LikewiseError(f"--implies {rule} must name two different heads as B:A. The heads are {list(heads)}.")
        if any(heads[name] != YesNo() for name in names):
            raise LikewiseError(f"--implies {rule} must name yes/no heads.")
    return parsed


def copies(pairs: Pairs, symmetric: bool = True) -> list[list[int]]:
    """The rows of each distinct pair."""
    groups = defaultdict(list)
    for row, key in enumerate(pairs.keys(symmetric)):
        groups[key].append(row)
    return list(groups.values())


@dataclass
class Faults:
    """The rows with each fault, as groups of copies, and `consistent`: each pair once, less the contradicted ones."""

    duplicates: list[list[int]]
    contradictions: list[list[int]]
    against_implies: list[list[int]]
    consistent: Pairs


def find_faults(pairs: Pairs, implies: Sequence[Rule] = (), symmetric: bool = True) -> Faults:
    groups = copies(pairs, symmetric)
    rows, starts = [row for group in groups for row in group], np.cumsum([0, *map(len, groups)])[:-1]
    labels = pairs.labels[rows]
    highest, lowest = np.fmax.reduceat(labels, starts), np.fmin.reduceat(labels, starts)
    firsts = pairs.select([group[0] for group in groups])
    # One pair in two files, each for its own head, is no duplicate.
    repeated = (np.add.reduceat((~np.isnan(labels)).astype(int), starts) > 1).any(1)
    contradicted, broken = (
        (replace(firsts, labels=highest).groups() != replace(firsts, labels=lowest).groups()).any(1),
        np.zeros(len(groups), dtype=bool),
    )
    for narrow, broad in implies:
        broken |= lowest[:, pairs.heads.index(narrow)] > highest[:, pairs.heads.index(broad)]
    merged = replace(firsts, labels=(highest + lowest) / 2)
    faults = ([groups[at] for at in np.flatnonzero(fault)] for fault in (repeated, contradicted, broken))
    return Faults(next(faults), next(faults), next(faults), merged.select(np.flatnonzero(~contradicted & ~broken)))


def findings(pairs: Pairs, found: Faults) -> list[str]:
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


def pairs_to_score(pairs: Pairs, seen: TrainingPairs, implies: Sequence[Rule] = (), symmetric: bool = True) -> Pairs:
    """The pairs that may count towards a score: not `seen` in training, not contradicted, and each once."""
    unseen = pairs.select(np.flatnonzero(~seen.was_trained_on(pairs.texts)))
    if len(unseen) < len(pairs):
        note(f"Pairs that also stand in the training data: {len(pairs) - len(unseen)}. They count towards no score.")
    found = find_faults(unseen, implies, symmetric)
    for finding in findings(unseen, found):
        note(f"{finding} A score counts copies once, and contradictions never.")
    if not found.consistent:
        raise LikewiseError("No pair is left to score. Give pairs that are not in the training data.")
    return found.consistent


def shown_counts(counts: Mapping[str, int]) -> str:
    words = {"positive": "yes", "negative": "no"} if list(counts) == ["positive", "negative"] else {}
    return ", ".join(f"{count:,} {words.get(name, name)}" for name, count in counts.items())


def require_variety(pairs: Pairs, least: int, role: str, heads: Sequence[str] | None = None) -> None:
    """Each head, or each of `heads`, needs `least` labels in each of two classes."""
    for head, counts in pairs.counts().items():
        second_largest = [0, 0, *sorted(counts.values())][-2]
        if second_largest < least and (heads is None or head in heads):
            problem = "only one class" if second_largest == 0 else "too few pairs"
            raise LikewiseError(
                f"The head {head!r} has {problem} in the {role} data: {shown_counts(counts)}. "
                f"Give it at least {least} of each, or choose other columns with --label."
            )
