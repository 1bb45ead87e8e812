"""The arithmetic of a DeBERTa-v3 classifier, which the default readers are, without what a short pair doesn't need.

transformers multiplies every token by all 512 relative positions, and works out every token's last state. Here only
the distances that occur are used, and the last layer runs for the first token alone.
"""

from typing import Any

import torch
from torch import Tensor

from ...modeling.fast_layers import fused_attention, linear


def is_deberta_v3(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and bool(config.relative_attention and getattr(config, "share_att_key", False))
        and getattr(config, "position_buckets", 0) > 0
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


def _position_states(encoder: Any, distances: Tensor) -> Tensor:
    """Distances up to half of the buckets have one each, and longer ones share them on a log scale."""
    buckets, half = encoder.position_buckets, encoder.position_buckets // 2
    spread = torch.tensor((encoder.max_relative_positions - 1) / half).log()
    far = ((distances.abs().clamp(min=half) / half).log() / spread * (half - 1)).ceil() + half
    places = torch.where(distances.abs() <= half, distances, far.long() * distances.sign())
    return encoder.get_rel_embedding()[(places + buckets).clamp(0, 2 * buckets - 1)][None]


def _layer(layer: Any, states: Tensor, asking: Tensor, positions: Tensor, places: Tensor, padding: Tensor) -> Tensor:
    """New states for the `asking` tokens. `places` is (asking, all): each two tokens' row of `positions`."""
    own = layer.attention.self

    def heads(projection: Any, inputs: Tensor) -> Tensor:
        return linear(projection, inputs).unflatten(-1, (own.num_attention_heads, -1)).transpose(-2, -3)

    queries, keys, values = heads(own.query_proj, asking), heads(own.key_proj, states), heads(own.value_proj, states)
    places, scale = places.expand(*keys.shape[:2], -1, -1), (3 * own.attention_head_size) ** -0.5
    to_positions = (queries @ heads(own.key_proj, positions).mT).gather(-1, places)
    from_positions = (keys @ heads(own.query_proj, positions).mT).gather(-1, places.mT).mT
    bias = (to_positions + from_positions) * scale + padding.to(queries.dtype)
    attended = fused_attention(queries, keys, values, bias, scale=scale).transpose(1, 2).flatten(2)
    mixed = layer.attention.output.LayerNorm(linear(layer.attention.output.dense, attended) + asking)
    inner = layer.intermediate.intermediate_act_fn(linear(layer.intermediate.dense, mixed))
    return layer.output.LayerNorm(linear(layer.output.dense, inner) + mixed)


def deberta_logits(model: Any, ids: Tensor, sides: Tensor, mask: Tensor) -> Tensor:
    """As the model gives them in evaluation mode."""
    encoder, length = model.deberta.encoder, ids.shape[1]
    states, tokens = model.deberta.embeddings(ids, sides, mask=mask), torch.arange(length, device=ids.device)
    positions = _position_states(encoder, torch.arange(1 - length, length, device=ids.device))
    places, padding = tokens[:, None] - tokens + length - 1, (mask[:, None, None] - 1) * 1e4
    for layer in encoder.layer[:-1]:
        states = _layer(layer, states, states, positions, places, padding)
    return model.classifier(
        model.pooler(_layer(encoder.layer[-1], states, states[:, :1], positions, places[:1], padding))
    )
