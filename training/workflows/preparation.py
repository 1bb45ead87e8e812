"""From a run's sources to its train and dev pairs, with every check that can be made before training."""

from dataclasses import dataclass, fields
from typing import Any

from ...data.audit import LEAST_OF_A_CLASS, audit, findings, parse_implies, require_both_classes, scorable
from ...data.loading import load_pairs
from ...data.pairs import Pairs
from ...data.splitting import hold_out
from ...errors import LikewiseError
from ...tables.options import ReadOptions
from ...terminal import note
from ..recipe import Recipe


def split_settings(settings: dict[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """The keywords that say how to read, and the rest, which overrule the recipe."""
    names = {field.name for field in fields(ReadOptions)}
    reading = ReadOptions(**{name: value for name, value in settings.items() if name in names})
    return reading, {name: value for name, value in settings.items() if name not in names}


@dataclass(frozen=True)
class Splits:
    train: Pairs
    dev: Pairs
    replay: Pairs | None
    implies: list[list[str]]

    def summary(self) -> dict[str, Any]:
        parts = {"train_data": self.train, "dev_data": self.dev, "replay_data": self.replay}
        return {name: pairs.summary() for name, pairs in parts.items() if pairs is not None}


def prepare(data: Any, dev: Any, replay: Any, options: ReadOptions, recipe: Recipe) -> Splits:
    train = load_pairs(data, options)
    implies = parse_implies(recipe.implies, train.heads)
    if unknown := set(recipe.meaning) - set(train.heads):
        raise LikewiseError(f"--meaning names {sorted(unknown)}, and the heads are {train.heads}.")
    found = audit(train, implies, recipe.symmetric)
    for finding in findings(train, found):
        note(finding)
    require_both_classes(found.sound, LEAST_OF_A_CLASS, "training")
    if dev is None:
        train, held_out = hold_out(train, recipe.seed)
        note(f"Holding out {len(held_out):,} of {len(train) + len(held_out):,} pairs as dev.")
    else:
        held_out = load_pairs(dev, options, train.heads)
    held_out = scorable(held_out, train, implies, recipe.symmetric)
    require_both_classes(held_out, 1, "dev")
    second = None if replay is None else load_pairs(replay, options, train.heads).without(held_out)
    return Splits(train, held_out, second, implies)
