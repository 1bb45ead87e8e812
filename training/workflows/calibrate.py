"""`calibrate`: a model's calibration, thresholds and card, set anew."""

import copy
from dataclasses import replace
from typing import Any

from ...data.consistency import require_variety
from ...errors import LikewiseError
from ...matcher import Matcher, as_matcher
from ...model_cards.card import save_with_card
from ...storage.outputs import PathLike, folder_output
from ...tables.options import ReadOptions
from ..deciding import decide_on_dev
from ..privacy import clear_rare_tokens
from ..recipe import Recipe
from .preparation import labelled_heads

# What was measured on another dev set, or says that the weights are a finished run's.
_OUTDATED = ("dev_labels", "gain", "inherited", "run")


def calibrate(
    model: Matcher | PathLike,
    dev: Any,
    output: PathLike,
    *,
    precision: float | None = None,
    threshold: float | None = None,
    best_f1: bool = False,
    exclude: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Matcher:
    """Set calibration, thresholds, metrics and card anew: after further training, or for a new goal.

    Args:
        model: a model, an ensemble or an export.
        dev: labelled pairs. Those that the model trained on are left out.
        output: the folder to write, which may be the model's own.
        precision, threshold, best_f1: a new goal for the thresholds. Without one, the model keeps its goal.
        exclude: more pairs to leave out.
        overwrite: replace what stands at `output`.
        options: the reading flags.
    """
    asked, reading, matcher = (
        Recipe.load(precision=precision, threshold=threshold).goal,
        ReadOptions.of(options),
        as_matcher(model),
    )
    if asked and best_f1:
        raise LikewiseError("Give only one of --precision, --threshold and --best-f1.")
    scorer = matcher.scorer
    with folder_output(output, [scorer.layout], overwrite, [dev, exclude]) as claimed:
        pairs, seen = matcher.unseen_pairs(dev, exclude, reading)
        require_variety(pairs, 1, "dev", labelled_heads(pairs) if matcher.thresholds else None)
        if scorer.trainable:
            clear_rare_tokens(scorer.trainable)
        aim = replace(scorer.decision, goal=asked if asked or best_f1 else scorer.decision.goal)
        history: Any = {
            key: value for key, value in copy.deepcopy(matcher.metrics or {}).items() if key not in _OUTDATED
        }
        history.get("recipe", {}).update(vars(aim.goal) if "recipe" in history else {})
        matcher.metrics = history | decide_on_dev(scorer, pairs, aim, seen)
        matcher.seen = replace(seen, complete=matcher.seen.complete).tuned_on(pairs.texts)
        save_with_card(matcher, claimed)
    return matcher
