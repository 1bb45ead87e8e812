"""Runs a BERT-shaped encoder's own layers on rows laid end to end, so that padding costs nothing."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PretrainedConfig, PreTrainedModel
from transformers.models.bert.modeling_bert import BertLayer, BertOutput, BertSelfAttention

from .fast_layers import dropout, fused_attention, linear

MASKED = -1e4


def is_bert_shaped(config: PretrainedConfig) -> bool:
    return config.model_type in ("bert", "roberta", "xlm-roberta") and not config.is_decoder


def first_position(config: PretrainedConfig) -> int:
    """RoBERTa's family numbers its positions from after the padding id."""
    return config.pad_token_id + 1 if config.model_type in ("roberta", "xlm-roberta", "camembert", "mpnet") else 0


def longest_row(config: PretrainedConfig) -> int:
    return config.max_position_embeddings - first_position(config)


class Packing(NamedTuple):
    """Moves tokens between one flat row and the grid, (rows, longest), that attention needs."""

    filled: Tensor
    to_grid: Tensor
    to_flat: Tensor

    @classmethod
    def of(cls, filled: Tensor) -> "Packing":
        to_flat = filled.flatten().nonzero()[:, 0]
        # oneDNN compiles a kernel for each new shape, so the flat row grows to a round size.
        to_flat = nn.functional.pad(to_flat, (0, -len(to_flat) % 32))
        return cls(filled, filled.flatten().cumsum(0) - 1, to_flat)

    def spread(self, flat: Tensor) -> Tensor:
        return flat[0].index_select(0, self.to_grid).unflatten(0, self.filled.shape)

    def pack(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self.to_flat)[None]


def _attend(attention: BertSelfAttention, states: Tensor, bias: Tensor | None, packing: Packing | None) -> Tensor:
    projected = [linear(attention.get_submodule(name), states) for name in ("query", "key", "value")]
    grids = [packing.spread(flat) for flat in projected] if packing else projected
    query, key, value = (grid.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2) for grid in grids)
    # CUDA's fused attention fails when the bias alone needs a gradient, as the gates of a frozen encoder do.
    only_bias_learns = bias is not None and bias.requires_grad and not query.requires_grad
    if not (states.is_cpu or only_bias_learns):
        rate = attention.dropout.p * attention.training
        context = fused_attention(query, key, value, bias if bias is None else bias.to(query.dtype), rate)
    else:
        with torch.autocast(states.device.type, enabled=False):
            scores = (query.to(states.dtype) * query.shape[-1] ** -0.5) @ key.to(states.dtype).mT
            weights = (scores if bias is None else scores.add_(bias)).softmax(-1)
            context = dropout(attention.dropout, weights) @ value.to(states.dtype)
    context = context.transpose(1, 2).flatten(2)
    return packing.pack(context) if packing else context


def _add_and_norm(block: BertOutput, inputs: Tensor, residual: Tensor) -> Tensor:
    return block.LayerNorm(residual + dropout(block.dropout, linear(block.dense, inputs)))


def _run_layer(layer: BertLayer, states: Tensor, bias: Tensor | None, packing: Packing | None) -> Tensor:
    states = _add_and_norm(layer.attention.output, _attend(layer.attention.self, states, bias, packing), states)
    widened = layer.intermediate.intermediate_act_fn(linear(layer.intermediate.dense, states))
    return _add_and_norm(layer.output, widened, states)


def run_bert_layers(
    encoder: PreTrainedModel, ids: Tensor, sides: Tensor, packing: Packing | None = None, gates: Tensor | None = None
) -> Tensor:
    """The last hidden states, flat if a packing is given.

    `ids` and `sides` (0 for the first text, 1 for the second) are grids. With `gates`, (layers, attention heads),
    the second text's positions restart at zero, and each gate is added to the attention scores across the texts.
    """
    positions = torch.ones_like(ids).cumsum(1) - 1
    if gates is not None:
        positions = torch.where(sides == 1, sides.cumsum(1) - 1, positions)
        across = (sides[:, None, :, None] != sides[:, None, None, :]).to(gates.dtype)
    inputs = {
        "input_ids": ids,
        "token_type_ids": sides.clamp(max=encoder.config.type_vocab_size - 1),
        "position_ids": positions + first_position(encoder.config),
    }
    padding = None
    if packing:
        inputs = {name: packing.pack(grid) for name, grid in inputs.items()}
        padding = ~packing.filled[:, None, None] * MASKED
    states = encoder.embeddings(**inputs)
    for depth, layer in enumerate(encoder.encoder.layer):
        bias = padding
        if gates is not None:
            bias = across * gates[depth, :, None, None] + (0 if padding is None else padding)
        recompute = layer.gradient_checkpointing and layer.training
        run = partial(checkpoint, _run_layer, use_reentrant=False) if recompute else _run_layer
        states = run(layer, states, bias, packing)
    return states
