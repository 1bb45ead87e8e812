"""The optimisers, with rates that rise from the encoder's lowest layer to the new head."""

import re

import torch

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


def build_optimizer(model: PairModel, recipe: Recipe, top_rate: float, weight_decay: float) -> torch.optim.Optimizer:
    """AdamW, or Lookahead over RAdam. Biases and norms don't decay."""
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for path, weight in model.named_parameters():
        if weight.requires_grad:
            rate = recipe.head_learning_rate
            if path.startswith("backbone."):
                rate = top_rate * recipe.bottom_rate ** (1 - _height(path, model.backbone.config.num_hidden_layers))
            groups.setdefault((rate, weight_decay if weight.ndim > 1 else 0.0), []).append(weight)
    settings = [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()]
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(settings, fused=True)
    from pytorch_optimizer import Lookahead

    return Lookahead(torch.optim.RAdam(settings, decoupled_weight_decay=True, foreach=True), k=5, alpha=0.5)
