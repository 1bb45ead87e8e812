"""`train`: from labelled pairs to a saved, calibrated model with its card."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from transformers import set_seed

from ...data.splitting import fold_numbers
from ...errors import LikewiseError
from ...matcher import Matcher
from ...model_cards.card import save_with_card
from ...modeling import ARCHITECTURES
from ...scoring.backends.pytorch import TorchScorer
from ...storage.outputs import PathLike, check_folder
from ...terminal import note
from ..backbones import opening_backbone, require_readable
from ..fitting import fit
from ..methods.augmentation import augment
from ..recipe import Recipe
from .calibrate import decide_on_dev
from .ensemble import combine
from .preparation import Splits, prepare, split_settings
from .workspace import workspace


def train_one(splits: Splits, recipe: Recipe, folder: Path, allow_pickle: bool = False) -> Matcher:
    set_seed(recipe.seed)
    with opening_backbone(recipe.backbone) as name:
        model, tokenizer = ARCHITECTURES[recipe.architecture].from_backbone(
            name, splits.train.heads, allow_pickle=allow_pickle, implies=splits.implies, **recipe.model_settings()
        )
    require_readable(tokenizer, [text for pair in splits.train.texts for text in pair], name)
    scorer = TorchScorer(model, tokenizer)
    facts = fit(scorer, augment(splits.train, splits.replay, recipe, splits.implies), splits.dev, recipe, folder)
    measured = decide_on_dev(scorer, splits.dev, recipe.goal)
    return Matcher(scorer, {"recipe": recipe.published(), "training": facts, **splits.summary(), **measured})


def _train_members(
    splits: Splits, recipe: Recipe, seeds: Sequence[int], folds: int | None, folder: Path, allow_pickle: bool
) -> Matcher:
    """One member for each seed and fold, all judged on the same dev pairs, as one ensemble."""
    parts = [splits.train]
    if folds:
        numbers = fold_numbers(splits.train, folds, recipe.seed)
        parts = [splits.train.select(np.flatnonzero(numbers != fold)) for fold in range(folds)]
    members = []
    for number, (seed, part) in enumerate((seed, part) for seed in seeds for part in parts):
        note(f"Member {number + 1} of {len(seeds) * len(parts)}")
        saved, own = folder / f"member-{number}", recipe.model_copy(update={"seed": seed})
        if saved.exists():
            members.append(Matcher.from_pretrained(saved))
        else:
            members.append(train_one(replace(splits, train=part), own, folder / f"run-{number}", allow_pickle))
            save_with_card(members[-1], saved)
    matcher = combine(members, splits.dev, "mean", recipe.goal, search=False)
    matcher.metrics = {"recipe": recipe.published(), **splits.summary(), **(matcher.metrics or {})}
    return matcher


def _finished(output: PathLike, run: str) -> bool:
    metrics = Path(output) / "metrics.json"
    return metrics.is_file() and json.loads(metrics.read_bytes()).get("run") == run


def train(
    data: Any,
    output: PathLike,
    *,
    dev: Any = None,
    recipe: Recipe | PathLike = "default",
    replay: Any = None,
    seeds: Sequence[int] | None = None,
    folds: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    allow_pickle: bool = False,
    **settings: Any,
) -> Matcher:
    """Train on files, a Hub data set, a Dataset or a DataFrame, and save the model in the folder `output`.

    `settings` are the recipe's fields, such as `backbone` or `epochs`, and the reading flags, such as `positive`.
    With `seeds` or `folds`, the result is an ensemble of one model for each.
    """
    options, overrides = split_settings(settings)
    recipe = Recipe.load(recipe, **overrides)
    if folds is not None and folds < 2:
        raise LikewiseError("--folds must be at least 2.")
    if not resume:
        check_folder(output, overwrite)
    splits = prepare(data, dev, replay, options, recipe)
    run = (
        recipe.model_dump(exclude={"checkpoint_steps"}) | splits.summary() | {"seeds": [*(seeds or ())], "folds": folds}
    )
    run_id = hashlib.sha256(json.dumps(run).encode()).hexdigest()[:16]
    with workspace(output, run, resume, overwrite) as folder:
        if resume and _finished(output, run_id):
            note(f"{output} is already finished.")
            return Matcher.from_pretrained(output)
        check_folder(output, overwrite)
        if seeds or folds:
            matcher = _train_members(splits, recipe, seeds or [recipe.seed], folds, folder, allow_pickle)
        else:
            matcher = train_one(splits, recipe, folder, allow_pickle)
        matcher.metrics = {**(matcher.metrics or {}), "run": run_id}
        save_with_card(matcher, output, overwrite)
    return matcher
