"""The optimisers, with rates that rise from the encoder's lowest layer to the new head."""

import re
from typing import Any

import torch
from transformers import TrainingArguments

from ...modeling import PairModel
from ..recipe import Recipe

_RATE_AT_WIDTH_384 = 3e-4


def safe_learning_rate(hidden_size: int) -> float:
    """Wider encoders bear less."""
    return _RATE_AT_WIDTH_384 * min(1.0, 384 / hidden_size) ** 2


def _height(path: str, layers: int) -> float:
    """Where a backbone's weight lies, from 0 for the embeddings to 1 for the top layer."""
    layer = re.search(r"\.(\d+)\.", path)
    return (int(layer[1]) + 1) / layers if layer else float("embed" not in path)


def with_rates(optimizer: torch.optim.Optimizer, model: PairModel, recipe: Recipe) -> torch.optim.Optimizer:
    """Split the optimiser's groups by the rates that the recipe names. The others stay as the Trainer set them."""
    paths, named = {id(weight): path for path, weight in model.named_parameters()}, recipe.model_fields_set
    if named.isdisjoint(("head_learning_rate", "bottom_rate")):
        return optimizer

    def rate(weight: torch.Tensor, top: float) -> float:
        path = paths[id(weight)]
        if path.startswith("backbone.") and "bottom_rate" in named:
            return top * recipe.bottom_rate ** (1 - _height(path, model.backbone.config.num_hidden_layers))
        is_pretrained = path.startswith(("backbone.", "classifier.projection."))
        return recipe.head_learning_rate if "head_learning_rate" in named and not is_pretrained else top

    groups, optimizer.param_groups = optimizer.param_groups, []
    for group in groups:
        rates = [rate(weight, group["lr"]) for weight in group["params"]]
        for shared in dict.fromkeys(rates):
            weights = [weight for weight, its in zip(group["params"], rates, strict=True) if its == shared]
            optimizer.add_param_group(group | {"params": weights, "lr": shared})
    return optimizer


def lookahead_inner(arguments: TrainingArguments) -> tuple[type[torch.optim.Optimizer], dict[str, Any]]:
    betas = arguments.adam_beta1, arguments.adam_beta2
    adam = {"lr": arguments.learning_rate, "betas": betas, "eps": arguments.adam_epsilon}
    return torch.optim.RAdam, adam | {"decoupled_weight_decay": True, "foreach": True}


def with_lookahead(optimizer: torch.optim.Optimizer, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimizer != "lookahead":
        return optimizer
    from pytorch_optimizer import Lookahead

    return Lookahead(optimizer, k=5, alpha=0.5)
