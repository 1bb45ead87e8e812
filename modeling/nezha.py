"""NEZHA (Wei and others, arXiv 1909.00204): BERT with fixed sinusoidal relative positions in keys and values."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import BertConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, MaskedLMOutput
from transformers.models.bert.modeling_bert import BertIntermediate, BertOnlyMLMHead, BertOutput, BertSelfOutput


class NezhaConfig(BertConfig):
    model_type = "nezha"

    def __init__(self, vocab_size: int = 21128, max_relative_position: int = 64, **settings: Any) -> None:
        super().__init__(vocab_size=vocab_size, **settings)
        self.max_relative_position = max_relative_position


def relative_positions(length: int, width: int, reach: int, device: torch.device) -> Tensor:
    """(query, key, width): sines and cosines, interleaved, of each distance clipped to `reach`."""
    frequencies = 10000.0 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(2 * reach + 1, device=device)[:, None] * frequencies
    table = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    places = torch.arange(length, device=device)
    return table[(places[None, :] - places[:, None]).clamp(-reach, reach) + reach]


class NezhaSelfAttention(nn.Module):
    def __init__(self, config: NezhaConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.query = nn.Linear(config.hidden_size, config.hidden_size)
        self.key = nn.Linear(config.hidden_size, config.hidden_size)
        self.value = nn.Linear(config.hidden_size, config.hidden_size)
        self.dropout = nn.Dropout(config.attention_probs_dropout_prob)

    def forward(self, states: Tensor, padding: Tensor, positions: Tensor) -> Tensor:
        query, key, value = (
            project(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        scores = query @ key.mT + torch.einsum("bhqd,qkd->bhqk", query, positions)
        scores = (scores * query.shape[-1] ** -0.5).masked_fill(padding, torch.finfo(scores.dtype).min)
        weights = self.dropout(scores.softmax(-1))
        context = weights @ value + torch.einsum("bhqk,qkd->bhqd", weights, positions)
        return context.transpose(1, 2).flatten(2)


class NezhaLayer(nn.Module):
    def __init__(self, config: NezhaConfig) -> None:
        super().__init__()
        self.attention = nn.ModuleDict({"self": NezhaSelfAttention(config), "output": BertSelfOutput(config)})
        self.intermediate = BertIntermediate(config)
        self.output = BertOutput(config)

    def forward(self, states: Tensor, padding: Tensor, positions: Tensor) -> Tensor:
        states = self.attention["output"](self.attention["self"](states, padding, positions), states)
        return self.output(self.intermediate(states), states)


class NezhaEmbeddings(nn.Module):
    def __init__(self, config: NezhaConfig) -> None:
        super().__init__()
        self.word_embeddings = nn.Embedding(config.vocab_size, config.hidden_size, config.pad_token_id)
        self.token_type_embeddings = nn.Embedding(config.type_vocab_size, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, ids: Tensor, segments: Tensor) -> Tensor:
        return self.dropout(self.LayerNorm(self.word_embeddings(ids) + self.token_type_embeddings(segments)))


class NezhaPreTrainedModel(PreTrainedModel):
    config_class = NezhaConfig
    base_model_prefix = "nezha"


class NezhaModel(NezhaPreTrainedModel):
    def __init__(self, config: NezhaConfig) -> None:
        super().__init__(config)
        self.embeddings = NezhaEmbeddings(config)
        self.encoder = nn.Module()
        self.encoder.layer = nn.ModuleList(NezhaLayer(config) for _ in range(config.num_hidden_layers))
        self.post_init()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.word_embeddings

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, token_type_ids: Tensor | None = None
    ) -> BaseModelOutput:
        config = self.config
        states = self.embeddings(input_ids, torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids)
        padding = (torch.ones_like(input_ids) if attention_mask is None else attention_mask)[:, None, None] == 0
        width = config.hidden_size // config.num_attention_heads
        positions = relative_positions(input_ids.shape[1], width, config.max_relative_position, states.device)
        for layer in self.encoder.get_submodule("layer").children():
            states = layer(states, padding, positions.to(states.dtype))
        return BaseModelOutput(last_hidden_state=states)


class NezhaForMaskedLM(NezhaPreTrainedModel):
    _tied_weights_keys: ClassVar[dict[str, str]] = {
        "cls.predictions.decoder.weight": "nezha.embeddings.word_embeddings.weight",
        "cls.predictions.decoder.bias": "cls.predictions.bias",
    }

    def __init__(self, config: NezhaConfig) -> None:
        super().__init__(config)
        self.nezha = NezhaModel(config)
        self.cls = BertOnlyMLMHead(config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self.cls.predictions:
            nn.init.zeros_(module.get_parameter("bias"))

    def get_output_embeddings(self) -> nn.Linear:
        return self.cls.predictions.decoder

    def forward(self, input_ids: Tensor, **inputs: Any) -> MaskedLMOutput:
        return MaskedLMOutput(logits=self.cls(self.nezha(input_ids, **inputs).last_hidden_state))
