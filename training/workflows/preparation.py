"""From a run's sources to its train and dev pairs, with every check that can be made before training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ...data.consistency import LEAST_OF_A_CLASS, find_faults, findings, pairs_to_score, parse_implies, require_variety
from ...data.loading import load_pairs, load_parts
from ...data.pairs import Pairs
from ...data.splitting import hold_out
from ...data.training_pairs import TrainingPairs
from ...errors import LikewiseError
from ...kinds.kind import Kind
from ...storage.metrics import Metrics
from ...tables.options import ReadOptions
from ...terminal import note
from ..recipe import Recipe


@dataclass(frozen=True)
class Splits:
    train: Pairs
    dev: Pairs
    replay: Pairs | None
    implies: list[list[str]]

    def summary(self) -> Metrics:
        summary: Metrics = {"train_data": self.train.summary(), "dev_data": self.dev.summary()}
        if self.replay is not None:
            summary["replay_data"] = self.replay.summary()
        return summary


def labelled_heads(pairs: Pairs) -> list[str]:
    return [head for head, column in zip(pairs.heads, pairs.labels.T, strict=True) if not np.isnan(column).all()]


def train_and_dev(
    pairs: Pairs, dev: Any, options: ReadOptions, seed: int, is_labelled: bool = True
) -> tuple[Pairs, Pairs]:
    if dev is not None:
        return pairs, load_pairs(dev, options, pairs.kinds, "required" if is_labelled else "optional")
    train, held_out = hold_out(pairs, seed)
    note(f"Holding out {len(held_out):,} of {len(pairs):,} pairs as dev.")
    return train, held_out


def _training_pairs(data: Any, options: ReadOptions, known: Mapping[str, Kind]) -> Pairs:
    """With the `known` heads of an earlier model first, and any new ones after them."""
    pairs = reduce(Pairs.__add__, (part.named_as(known) for part in load_parts(data, options, known, "required")))
    for head, kind in known.items():
        if type(found := pairs.kinds.get(head)) is type(kind) and kind.joined(found) != kind:
            raise LikewiseError(
                f"The head {head!r} gives {kind.describe()}, and the new labels go beyond that. "
                "Rename their column, to add a head for them."
            )
    return pairs.with_heads({**known, **{head: kind for head, kind in pairs.kinds.items() if head not in known}})


def prepare(
    data: Any,
    dev: Any,
    replay: Any,
    options: ReadOptions,
    recipe: Recipe,
    known: Mapping[str, Kind],
    seen: TrainingPairs,
) -> Splits:
    """`known` has the heads of the model that the run starts from, and `seen` what its weights have seen."""
    pairs = _training_pairs(data, options, known)
    implies = parse_implies(recipe.implies, pairs.kinds)
    if unknown := set(recipe.meaning) - set(pairs.heads):
        raise LikewiseError(f"--meaning names {sorted(unknown)}, and the heads are {pairs.heads}.")
    found = find_faults(pairs, implies, recipe.symmetric)
    for finding in findings(pairs, found):
        note(finding)
    labelled = [head for head in pairs.heads if head not in known or head in labelled_heads(pairs)]
    require_variety(found.consistent, LEAST_OF_A_CLASS, "training", labelled)
    if dev is None and (is_old := seen.was_trained_on(pairs.texts)).any() and not is_old.all():
        train, held_out = train_and_dev(pairs.select(np.flatnonzero(~is_old)), None, options, recipe.seed)
        train = replace(train + pairs.select(np.flatnonzero(is_old)), other_kinds=pairs.kinds)
    else:
        train, held_out = train_and_dev(pairs, dev, options, recipe.seed)
    held_out = pairs_to_score(held_out, seen + TrainingPairs.of(train.texts), implies, recipe.symmetric)
    require_variety(held_out, 1, "dev", labelled)
    second = None if replay is None else load_pairs(replay, options, pairs.kinds).without(held_out)
    return Splits(train, held_out, second, implies)
