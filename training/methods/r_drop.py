"""Terms added to the model's own loss."""

from typing import Any

from torch import Tensor, nn

from ...modeling.losses import symmetric_kl
from ..recipe import Recipe


def training_loss(model: nn.Module, inputs: dict[str, Any], label_count: Tensor, recipe: Recipe) -> Tensor:
    """This batch's part of the mean loss over a step's `label_count` labels."""
    labels, count = inputs["labels"], label_count.clamp(min=1)
    # R-Drop's two passes are one batch of twice the size: distributed training allows one forward for each backward.
    passes = 2 if recipe.r_drop else 1
    repeated = {name: tensor.repeat(passes, 1) for name, tensor in inputs.items()}
    outputs = model(**repeated, num_items_in_batch=count * passes)
    loss = outputs.loss
    if recipe.r_drop:
        first, second = outputs.logits.chunk(2)
        loss = loss + recipe.r_drop * symmetric_kl(first, second, labels) / count
    return loss
