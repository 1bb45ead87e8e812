"""A smaller encoder, cut from a larger one: fewer layers, and fewer neurons in each feed-forward block."""

import copy
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..errors import LikewiseError
from ..modeling.backbone import build_encoder
from ..modeling.packed import is_bert_shaped

# Products are quickest on multiples of this.
_NEURON_STEP = 64


def with_layers(encoder: PreTrainedModel, count: int) -> PreTrainedModel:
    """Evenly spaced ones, from the first to the last: the last gives the states their final form."""
    config, depth = copy.deepcopy(encoder.config), encoder.config.num_hidden_layers
    if not 1 <= count <= depth:
        raise LikewiseError(f"--layers must be from 1 to {depth}, the backbone's own number.")
    kept, config.num_hidden_layers = np.linspace(0, depth - 1, count).astype(int).tolist(), count
    if getattr(config, "layer_types", None):
        config.layer_types = [config.layer_types[at] for at in kept]

    def source_of(name: str) -> str:
        return re.sub(r"(?<![^.])\d+(?=\.)", lambda number: str(kept[int(number[0])]), name, count=1)

    thinned, weights = build_encoder(config), encoder.state_dict()
    thinned.load_state_dict({name: weights[source_of(name)] for name in thinned.state_dict()})
    return thinned


def _keep_neurons(layer: nn.Module, kept: Tensor) -> None:
    widening, narrowing = layer.get_submodule("intermediate.dense"), layer.get_submodule("output.dense")
    assert isinstance(widening, nn.Linear) and isinstance(narrowing, nn.Linear)
    widening.weight, widening.bias = nn.Parameter(widening.weight[kept]), nn.Parameter(widening.bias[kept])
    narrowing.weight = nn.Parameter(narrowing.weight[:, kept].contiguous())
    widening.out_features = narrowing.in_features = len(kept)


@torch.no_grad()
def narrow(encoder: PreTrainedModel, share: float, run: Callable[[], object]) -> None:
    """Keep the `share` of each block's neurons that add most to its output while `run` encodes some texts."""
    config = encoder.config
    if share == 1 or not is_bert_shaped(config):
        return
    count = min(config.intermediate_size, _NEURON_STEP * max(1, round(share * config.intermediate_size / _NEURON_STEP)))
    layers = list(encoder.encoder.layer)
    activity = torch.zeros(len(layers), config.intermediate_size, device=encoder.device)

    def record(depth: int, _: nn.Module, __: object, outputs: Tensor) -> None:
        activity[depth] += outputs.float().square().flatten(0, -2).sum(0)

    with ExitStack() as hooks:
        for depth, layer in enumerate(layers):
            hooks.enter_context(layer.intermediate.intermediate_act_fn.register_forward_hook(partial(record, depth)))
        run()
    for layer, own in zip(layers, activity, strict=True):
        _keep_neurons(layer, (own * layer.output.dense.weight.square().sum(0)).topk(count).indices.sort().values)
    config.intermediate_size = count
