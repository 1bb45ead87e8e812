"""`train --start-from`: a model that goes on from another, with heads added for new columns."""

import copy
from collections.abc import Mapping
from typing import Any

from ...errors import LikewiseError
from ...inputs.settings import Settings
from ...kinds.kind import Kind
from ...matcher import Matcher
from ...modeling import ARCHITECTURES
from ...modeling.base import head_settings
from ...scoring.backends.pytorch import TorchBackend
from ...scoring.model import ModelScorer
from ...storage.layouts import MODEL
from ...storage.metrics import Section
from ...storage.outputs import PathLike
from ..privacy import clear_rare_tokens
from ..recipe import SHAPE, Recipe, given_settings

_WEIGHTS_BY_COLUMN = ("classifier.output.", "classifier.probe.linear.", "classifier.conflicts.", "calibration.")


def _kind_of(earlier: Matcher) -> str:
    is_classifier = earlier.scorer.layout is MODEL
    return (
        "a classifier: name it as --backbone, with --architecture cross"
        if is_classifier
        else earlier.scorer.layout.name
    )


def continued_recipe(earlier: Matcher, recipe: Recipe | PathLike, overrides: dict[str, Any]) -> Recipe:
    """The model's own shape, rules and goal, with the recipe's way of training."""
    if earlier.scorer.trainable is None:
        raise LikewiseError(f"--start-from takes a single model, and this is {_kind_of(earlier)}.")
    settings, decision = earlier.scorer.encoder.settings, earlier.scorer.decision
    lineage = (earlier.metrics or {}).get("recipe", {})
    inherited = {
        name: getattr(settings, name)
        for name in Recipe.model_fields
        if name in settings.to_dict() and name in (*SHAPE, "max_tokens", "long_texts")
    }
    inherited |= {name: lineage.get(name) for name in ("backbone", "prompt")} | vars(decision.goal)
    inherited |= {
        "architecture": next(name for name, model in ARCHITECTURES.items() if model.config_class is type(settings)),
        "conflicts": bool(settings.details),
        "max_length": settings.window_length,
        "meaning": lineage.get("meaning", {}),
        "implies": [":".join(rule) for rule in decision.implies],
    }
    given = given_settings(overrides)
    if earlier.is_starter:
        # It has no such layer to keep, and fine-tuning gains from one.
        inherited["co_attention"] = Recipe.load(recipe, **given).model_settings()["co_attention"]
    fixed = (*SHAPE, "max_length", "max_tokens", "long_texts")
    asked = Recipe.load(Recipe.load(recipe).model_copy(update=inherited), **given)
    if changed := [name for name in fixed if getattr(asked, name) != inherited[name]]:
        raise LikewiseError(
            f"--start-from keeps the model's {changed[0]}. Leave that out, or train anew with --backbone."
        )
    return asked


def continued_model(
    earlier: Matcher, kinds: Mapping[str, Kind], implies: list[list[str]], recipe: Recipe
) -> ModelScorer:
    """A copy with all of its weights. `kinds` starts with its own heads."""
    source = earlier.scorer.trainable
    assert source is not None
    training = {name: getattr(recipe, name) for name in ("head_dropout", "dropout_samples", "focal_gamma")}
    settings = source.config.to_dict() | head_settings(kinds) | training | {"implies": implies}
    if earlier.is_starter:
        settings |= {"co_attention": recipe.co_attention, "head_size": Settings.head_size, "starter": False}
    model = type(source)(source.config_class(**settings), copy.deepcopy(source.backbone).cpu()).eval()
    weights = model.state_dict()
    for name, old in source.state_dict().items():
        if earlier.is_starter and name.startswith(("classifier.hidden", "classifier.output")):
            continue
        (weights[name][: len(old)] if name.startswith(_WEIGHTS_BY_COLUMN) else weights[name]).copy_(old)
    model.forget_decision()
    clear_rare_tokens(model)
    return ModelScorer(TorchBackend(model), earlier.scorer.encoder.tokenizer)


def stages_of(earlier: Matcher) -> list[Section]:
    """How the weights were made so far, oldest first."""
    metrics: Any = earlier.metrics or {}
    stage = {name: metrics[name] for name in ("recipe", "training", "train_data", "fingerprint") if name in metrics}
    if "dev" in metrics:
        stage["dev"] = {name: value for name, value in metrics["dev"].items() if name.startswith(("mean_", "pairs"))}
    return [*metrics.get("stages", ()), stage]
